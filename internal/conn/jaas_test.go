package conn

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestParseJAASEntry(t *testing.T) {
	for text, want := range map[string]map[string]string{
		`a.B required;`:                           {},
		`a.B REQUIRED a = "1" b='2' c=true ;`:     {"a": "1", "b": "2", "c": "true"},
		`a.B required a="1"b="2";`:                {"a": "1", "b": "2"},
		`a.B required a="x;y//z='" b='"';`:        {"a": "x;y//z='", "b": `"`},
		`a.B required a="\"\\\t\101\q";`:          {"a": "\"\\\tAq"},
		"/* 1 */ a.B required // 2\n a=\"\";// 3": {"a": ""},
	} {
		module, got, err := parseJAASEntry(text)
		if diff := cmp.Diff(want, got); err != nil || module != "a.B" || diff != "" {
			t.Errorf("%s: module %q, error %v\n%s", text, module, err, diff)
		}
	}
	for text, want := range map[string]string{
		`"a.B required;"`:                    "whole value in quotes",
		`a.B password="` + secret + `";`:     "lacks the word required",
		`a.B required p="` + secret + `;`:    "not closed",
		`a.B required p="a"` + secret + `";`: "right after a closing quote",
		`a.B required p=a ` + secret + `;`:   "no name= at option 2",
		`a.B required p=;`:                   "without a value",
		`a.B required; c.D required;`:        "only one login module",
	} {
		_, _, err := parseJAASEntry(text)
		expect(t, err, want)
	}
}

func TestJAASFileFromKafkaOpts(t *testing.T) {
	t.Setenv("KAFKA_OPTS", "-Xmx1g -Djava.security.auth.login.config="+writeFile(t, "jaas.conf", `
		Client { a.DigestLoginModule required username="zk" password="zk"; };
		KafkaClient { a.PlainLoginModule required
			username="ann" password="pw"; };`))
	if diff := cmp.Diff([]string{"ann", "pw"}, sentLogin(t, must(resolveFile(t, plainLogin)))); diff != "" {
		t.Error(diff)
	}
	_, _, err := parseJAASFile("KafkaServer { a.B required; };")
	expect(t, err, "without a KafkaClient section")
}

// FuzzJAAS holds that any text ends in a result or in an error that does not
// quote it, and that any value survives quoting.
func FuzzJAAS(f *testing.F) {
	f.Add(`a.B required a="1" b='\101' c=d; // e`)
	f.Add(`KafkaClient { a.B required /* c */ a="\"" ; };`)
	f.Add(`A { } B { a required`)
	f.Fuzz(func(t *testing.T, text string) {
		marked := strings.ReplaceAll(text, "a", secret)
		for _, parse := range []func(string) (string, map[string]string, error){parseJAASEntry, parseJAASFile} {
			if _, _, err := parse(marked); err != nil && strings.Contains(err.Error(), secret) {
				t.Errorf("the error quotes its input: %v", err)
			}
		}
		quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text)
		if _, options, err := parseJAASEntry(`a.B required p="` + quoted + `";`); err != nil || options["p"] != text {
			t.Errorf("read %q as %q, error %v", text, options["p"], err)
		}
	})
}
