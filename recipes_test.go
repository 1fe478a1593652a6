package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestRecipes runs every kdoctor command in docs/gate.md, on a config that may
// ship and then on one that cannot start. What helm would render is a file here.
func TestRecipes(t *testing.T) {
	page, err := os.ReadFile(filepath.Join("docs", "gate.md"))
	if err != nil {
		t.Fatal(err)
	}
	commands := regexp.MustCompile(`(?m)kdoctor check -[^'\r\n]*`).FindAllString(string(page), -1)
	if len(commands) == 0 {
		t.Fatal("the page has no commands")
	}
	script := "cluster\nenv KDOCTOR_BOOTSTRAP_SERVER=$BROKER\nenv KDOCTOR_WINDOW=0\nproduce orders 10\nconsume billing orders stay\n"
	for _, command := range commands {
		script += "stdin application.yml\nexits 0 " + command + "\n"
	}
	script += "exists kdoctor.xml kdoctor.html\ncp broken.yml application.yml\n"
	for _, command := range commands {
		if strings.Contains(command, "--consumer-config") {
			script += "stdin application.yml\nexits 1 " + command + "\n"
		}
	}
	const config = "spring.kafka.consumer:\n  group-id: billing\n" +
		"  properties.partition.assignment.strategy: org.apache.kafka.clients.consumer.CooperativeStickyAssignor\n"
	script += "-- application.yml --\n" + config + "-- broken.yml --\n" + config + "  heartbeat-interval: 1m\n"

	file := filepath.Join(t.TempDir(), "recipes.txtar")
	if err := os.WriteFile(file, []byte(script), 0o600); err != nil {
		t.Fatal(err)
	}
	params := scriptParams(t)
	params.Files = []string{file}
	testscript.Run(t, params)
}
