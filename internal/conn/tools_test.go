package conn

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestForTools(t *testing.T) {
	const (
		protocol = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n"
		jaas     = `sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username="u" password="hunter2";`
	)
	t.Chdir(t.TempDir())
	for name, c := range map[string]struct {
		file                       string
		overrides                  []string
		secured, usable, setsGroup bool
	}{
		"no login":            {file: "client.id=x", usable: true},
		"Java's names":        {file: protocol + jaas, overrides: []string{"client.id=x"}, secured: true, usable: true},
		"with a group":        {file: protocol + jaas + "\ngroup.id=g", secured: true, usable: true, setsGroup: true},
		"librdkafka's names":  {file: protocol + "sasl.username=u\nsasl.password=hunter2", secured: true},
		"another spelling":    {file: strings.Replace(protocol, "security.protocol", "SECURITY_PROTOCOL", 1) + jaas, secured: true},
		"the login beside it": {file: protocol, overrides: []string{jaas}, secured: true},
	} {
		if err := os.WriteFile("client.properties", []byte("bootstrap.servers=a,b:1\n"+c.file), 0o600); err != nil {
			t.Fatal(err)
		}
		target, err := Resolve(Settings{File: "client.properties", Overrides: c.overrides})
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		got := target.ForTools()
		if got.Secured != c.secured || filepath.IsAbs(got.Properties) != c.usable || got.SetsGroup != c.setsGroup ||
			strings.Join(got.Bootstrap, ",") != "a:9092,b:1" || strings.Contains(fmt.Sprint(got), "hunter2") {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestToolsAreNamedAsTheyAreInstalled(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the scripts are for Unix")
	}
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	for _, name := range []string{"other", "kafka-consumer-groups.sh", "kafka-consumer-groups"} {
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o700); err != nil {
			t.Fatal(err)
		}
		if got := new(Target).ForTools().Scripts; got != strings.HasSuffix(name, ".sh") {
			t.Errorf("after installing %s, Scripts is %v", name, got)
		}
	}
}
