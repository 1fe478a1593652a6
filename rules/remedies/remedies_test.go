package remedies_test

import (
	"go/format"
	"slices"
	"strings"
	"testing"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/rules/remedies"
)

func TestEveryRuleHasCodeInEveryStack(t *testing.T) {
	for _, rule := range remedies.Rules() {
		for _, stack := range remedies.Stacks() {
			remedy, ok := remedies.For(rule, stack)
			if !ok || len(remedy.Files) == 0 {
				t.Errorf("%s has no code in %s", rule, stack)
			}
			for _, file := range remedy.Files {
				if !strings.HasSuffix(file.Text, "\n") || strings.Contains(file.Text, " \n") {
					t.Errorf("%s for %s is empty, or has line ends that printing would change", file.Name, rule)
				}
				if formatted, err := format.Source([]byte(file.Text)); stack == remedies.Go && string(formatted) != file.Text {
					t.Errorf("%s for %s is not formatted Go: %v", file.Name, rule, err)
				}
			}
		}
	}
}

func TestCommandsFitTheClient(t *testing.T) {
	for name, stacks := range map[string][]string{
		"":           {"spring", "java", "confluent-kafka", "go"},
		"java:2.5.0": {"spring", "java"},
		"spring":     {"spring"},
		"librdkafka": {"confluent-kafka"},
		"sarama":     {"go"},
		"connect":    nil,
		"kafkajs":    nil,
	} {
		client, err := clients.Parse(name)
		if err != nil {
			t.Fatal(err)
		}
		var want []string
		for _, stack := range stacks {
			want = append(want, "kdoctor explain partition/stuck --client "+stack)
		}
		if got := remedies.Commands("partition/stuck", client); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", name, got, want)
		}
	}
	if got := remedies.Commands("lag/growing", clients.Client{}); got != nil {
		t.Errorf("a rule without a remedy has the commands %q", got)
	}
}

func TestParseStack(t *testing.T) {
	for text, want := range map[string]remedies.Stack{
		"spring": remedies.Spring, "Spring-Boot": remedies.Spring, "streams": "", "java": remedies.Java, "java:2.5.0": remedies.Java,
		"confluent-kafka": remedies.Python, "librdkafka:2.3": remedies.Python, "python": remedies.Python,
		"go": remedies.Go, "ordered": remedies.Go, "franz-go": remedies.Go, "kafka-go": remedies.Go, "kafkajs": "",
	} {
		if got, err := remedies.ParseStack(text); got != want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
	for _, text := range []string{"", "cobol", "sarama:new", "java:"} {
		if got, err := remedies.ParseStack(text); err == nil {
			t.Errorf("%q was read as %q", text, got)
		}
	}
}
