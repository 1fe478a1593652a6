package checks

import (
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"

	"github.com/kdoctor/kdoctor/rules"
)

// maxPolicy is room for thousands of waivers.
const maxPolicy = 1 << 20

// ReadPolicy reads a policy file. It refuses whatever it does not know, since
// a typo would otherwise change what a gate lets through.
func ReadPolicy(path string, now time.Time) (*Policy, error) {
	text, err := readText(path, maxPolicy)
	if err != nil {
		return nil, fmt.Errorf("cannot read the policy %s: %w", path, err)
	}
	p := &Policy{Thresholds: rules.DefaultThresholds(), path: path, read: now}
	documents := yaml.NewDecoder(strings.NewReader(strings.ReplaceAll(text, "\u00a0", " ")))
	for {
		var document yaml.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return p, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s is not valid YAML: %s%s", path, strings.TrimPrefix(err.Error(), "yaml: "), syntaxHint(text))
		}
		if err := p.readDocument(document.Content[0]); err != nil {
			return nil, fmt.Errorf("%s:%w", path, err)
		}
	}
}

// syntaxHint names the two slips for which YAML's own message is no help.
func syntaxHint(text string) string {
	switch {
	case strings.Contains(text, "\n\t"):
		return "; indent with blanks, not tabs"
	case strings.Contains(text, ": *"):
		return `; a glob that starts with * needs quotes, as in "*"`
	}
	return ""
}

func (p *Policy) readDocument(root *yaml.Node) error {
	return eachKey(root, []string{"thresholds", "waivers", "groups"}, func(key string, value *yaml.Node) error {
		switch {
		case isNull(value):
			return nil
		case key == "thresholds":
			return readThresholds(value, &p.Thresholds)
		case key == "groups":
			return readList(value, `groups is a list: start each one with "- group: "`, &p.expectations, readExpectation)
		}
		return readList(value, `waivers is a list: start each one with "- rule: "`, &p.waivers, readWaiver)
	})
}

func readList[T any](node *yaml.Node, ifNoList string, into *[]T, read func(*yaml.Node) (T, error)) error {
	if node.Kind != yaml.SequenceNode {
		return errorAt(node, "%s", ifNoList)
	}
	for _, entry := range node.Content {
		item, err := read(entry)
		if err != nil {
			return err
		}
		*into = append(*into, item)
	}
	return nil
}

func parseDuration(key, text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("%s must be a duration such as 90s or 5m, not %q", key, text)
	}
	return d, nil
}

func readThresholds(node *yaml.Node, into *rules.Thresholds) error {
	fields := reflect.ValueOf(into).Elem()
	var names []string
	for i := range fields.NumField() {
		names = append(names, fields.Type().Field(i).Tag.Get("yaml"))
	}
	return eachKey(node, names, func(key string, value *yaml.Node) error {
		text := strings.ToLower(strings.ReplaceAll(value.Value, " ", ""))
		var ok bool
		var want string
		switch field := fields.Field(slices.Index(names, key)).Addr().Interface().(type) {
		case *time.Duration:
			var err error
			if *field, err = parseDuration(key, value.Value); err != nil {
				return errorAt(value, "%w", err)
			}
			return nil
		case *int:
			n, err := strconv.Atoi(text)
			*field, ok, want = n, err == nil && n > 0, "a whole number above 0"
		case *float64:
			x, err := strconv.ParseFloat(text, 64)
			*field, ok, want = x, err == nil && x >= 1 && !math.IsInf(x, 0), "a number of 1 or more, such as 1.5"
			if strings.HasSuffix(key, "_share") {
				ok, want = err == nil && x > 0 && x <= 1, "a fraction above 0 and up to 1, such as 0.5"
			}
		}
		if !ok {
			return errorAt(value, "%s must be %s, not %q", key, want, value.Value)
		}
		return nil
	})
}

func readWaiver(node *yaml.Node) (waiver, error) {
	w := waiver{line: node.Line}
	err := eachValue(node, []string{"rule", "group", "topic", "partition", "key", "reason", "expires"}, w.set)
	switch {
	case err != nil:
	case w.rule == "":
		err = errorAt(node, "the waiver names no rule")
	case w.reason == "":
		err = errorAt(node, "the waiver for %s needs a reason", w.rule)
	case w.partition != nil && w.topic == nil:
		err = errorAt(node, "the waiver for %s has a partition, so it needs a topic", w.rule)
	}
	return w, err
}

func (w *waiver) set(key, text string) error {
	switch key {
	case "rule":
		matched, err := MatchRules([]string{text})
		for _, rule := range matched {
			w.ids = append(w.ids, rule.ID)
		}
		w.rule = strings.ToLower(text)
		return err
	case "group":
		w.group = Glob(text)
	case "topic":
		w.topic = Glob(text)
	case "partition":
		n, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return fmt.Errorf("partition must be a number, not %q", text)
		}
		w.partition = new(int32(n))
	case "key":
		w.key = text
	case "reason":
		w.reason = strings.Join(strings.Fields(text), " ")
	case "expires":
		w.expires = text
		if day, err := time.Parse("2006-1-2", strings.ReplaceAll(text, "/", "-")); err == nil {
			w.until = day.AddDate(0, 0, 1)
		} else if w.until, err = time.Parse(time.RFC3339, text); err != nil {
			return fmt.Errorf("expires must be a date as year-month-day, such as 2030-12-31, not %q", text)
		}
	}
	return nil
}

// eachValue visits a mapping in which each key has one value that is not empty.
func eachValue(node *yaml.Node, known []string, visit func(key, text string) error) error {
	return eachKey(node, known, func(key string, value *yaml.Node) error {
		text := strings.TrimSpace(value.Value)
		if value.Kind != yaml.ScalarNode {
			return errorAt(value, "%s takes one value; write an entry for each", key)
		} else if text == "" || isNull(value) {
			return errorAt(value, "%s is empty", key) // left out, it would match everything
		}
		if err := visit(key, text); err != nil {
			return errorAt(value, "%w", err)
		}
		return nil
	})
}

// eachKey visits a mapping whose keys must be among the known ones, each once.
// Letter case and the choice of - or _ are free.
func eachKey(node *yaml.Node, known []string, visit func(key string, value *yaml.Node) error) error {
	if node = resolved(node); isNull(node) {
		return nil
	} else if node.Kind != yaml.MappingNode {
		return errorAt(node, `expected "key: value" lines here, with the keys %s`, strings.Join(known, ", "))
	}
	lines := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := strings.ReplaceAll(strings.ToLower(pair[0].Value), "-", "_")
		if !slices.Contains(known, key) {
			nearest := slices.MinFunc(known, func(a, b string) int {
				return levenshtein.ComputeDistance(key, a) - levenshtein.ComputeDistance(key, b)
			})
			return errorAt(pair[0], "unknown key %q; did you mean %s? (the keys here are %s)", pair[0].Value, nearest, strings.Join(known, ", "))
		}
		if lines[key] != 0 {
			return errorAt(pair[0], "%s is already set on line %d", key, lines[key])
		}
		lines[key] = pair[0].Line
		if err := visit(key, resolved(pair[1])); err != nil {
			return err
		}
	}
	return nil
}

// resolved follows an alias. The file is read to a fixed depth, so aliases cannot multiply.
func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func errorAt(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%d: %w", node.Line, fmt.Errorf(format, args...))
}
