package render_test

import (
	"html"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/kdoctor/kdoctor/render"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/report/reporttest"
)

const longCommand = "printf '[%s]' --bootstrap-server kafka-1.example:9092 --group 'it'\\''s  ``` <b>' --reset-offsets --topic orders:3 --to-offset 121 --execute"

// withCommand is a report in which a cause and its symptom end a fix of that many steps with the command.
func withCommand(steps int) *report.Report {
	g := reporttest.Blocked("g")
	for i := range 2 {
		g.Findings[i].Fix = []string{"Stop the group.", "Run this: " + longCommand}[2-steps:]
		g.Findings[i].Commands = []string{longCommand}
	}
	return reporttest.Of(g)
}

func TestACommandHasALineOfItsOwn(t *testing.T) {
	quoted := regexp.QuoteMeta(longCommand)
	for format, pattern := range map[render.Format]string{
		render.Text:     "Run this:\n +" + quoted + "\n",
		render.Markdown: "Run this:\n+ *````sh\n *" + quoted + "\n *````\n",
		render.HTML:     "Run this:(</p>)?<pre><code>" + regexp.QuoteMeta(html.EscapeString(longCommand)) + "</code></pre>",
	} {
		for steps := 1; steps <= 2; steps++ {
			text := write(t, format, withCommand(steps), render.Options{Width: 40, Verbose: true})
			if got := len(regexp.MustCompile(pattern).FindAllString(text, -1)); got != 2 {
				t.Errorf("%s has the command %d times, want 2:\n%s", format, got, text)
			}
		}
	}
}

func TestOtherPeoplesTextIsNeverShownAsACommand(t *testing.T) {
	r := withCommand(1)
	r.Groups[0].Findings[0].Fix = []string{"Restart pod:\nkafka-topics --delete", "Restart pod: kafka-topics --delete"}
	if text := write(t, render.Text, r, render.Options{}); regexp.MustCompile(`(?m)^ *kafka-topics`).MatchString(text) {
		t.Error(text)
	}
}

func TestACommandOnANarrowScreenCanBePasted(t *testing.T) {
	shell, err := exec.LookPath("sh")
	if err != nil {
		t.Skip("needs sh")
	}
	want, _ := exec.Command(shell, "-c", longCommand).Output()
	for _, width := range []int{40, 80, 200} {
		screen := strings.Join(render.Live(render.View{Report: withCommand(1)}, render.Options{Width: width}, 200), "\n")
		pasted := regexp.MustCompile(`(?s) *printf .*?--execute\n`).FindString(screen)
		if got, err := exec.Command(shell, "-c", pasted).Output(); err != nil || len(got) == 0 || string(got) != string(want) {
			t.Errorf("at %d columns the shell prints %q (%v), want %q:\n%s", width, got, err, want, screen)
		}
	}
}
