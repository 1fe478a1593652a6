package clientconf

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/jsonc"
	"go.yaml.in/yaml/v3"
)

// syntaxProblem is a parser's complaint, without any text of the file.
type syntaxProblem struct {
	line   int
	reason string
}

var (
	templateAction = regexp.MustCompile(`\{\{-?\s*(\.|\$|if |range |with |include |toYaml )`)
	// Maven replaces @name@ before Spring sees the file. As it stands it is not YAML.
	mavenToken = regexp.MustCompile(`([:-] +)(@[\w.-]+@[^\s"]*)[ \t\r]*( #.*)?$`)
	// YAML takes a no-break space for text, and so silently reads another tree.
	hardSpace     = regexp.MustCompile(`^ *(\x{a0}[ \x{a0}]*(- )?[\w.-]+:|(- )?[a-z][\w.-]*:\x{a0})`)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)'`)
	yamlError     = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)
)

// parseYAML hands over each document as it is read, until use has had enough.
func parseYAML(text string, use func(root *yaml.Node) bool) *syntaxProblem {
	// The patterns are slow, so they see only the lines that could match.
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if strings.Contains(line, "\u00a0") && hardSpace.MatchString(line) {
			return &syntaxProblem{i + 1, "a no-break space, as copied from a web page, stands where YAML needs a plain one"}
		}
		if strings.Contains(line, " @") {
			lines[i] = mavenToken.ReplaceAllString(line, `$1"$2"`)
		}
	}
	decoder := yaml.NewDecoder(strings.NewReader(strings.Join(lines, "\n")))
	for {
		var root yaml.Node
		err := decoder.Decode(&root)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			problem := &syntaxProblem{line: 1, reason: "it cannot be parsed"}
			if match := yamlError.FindStringSubmatch(err.Error()); match != nil {
				line, _ := strconv.Atoi(match[1])
				problem.line, problem.reason = max(line, 1), match[2]
			}
			// This message quotes the value, and passwords do start with a star.
			if match := unknownAnchor.FindStringSubmatch(problem.reason); match != nil {
				before, _, _ := strings.Cut(text, "*"+match[1])
				problem.line = strings.Count(before, "\n") + 1
				problem.reason = "a value starts with * but names no anchor; put it in quotes"
			}
			if strings.Contains(problem.reason, "cannot start any token") {
				problem.reason += " (a tab in the indentation, or a value that needs quotes)"
			}
			return problem
		}
		if len(root.Content) > 0 && !use(root.Content[0]) {
			return nil
		}
	}
}

func parseJSON(text string, use func(root *yaml.Node) bool) *syntaxProblem {
	text = string(jsonc.ToJSON([]byte(text))) // .NET allows comments and trailing commas
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	open := []*yaml.Node{{}}
	line, counted := 1, int64(0)
	for nodes := 0; ; {
		token, err := decoder.Token()
		line += strings.Count(text[counted:decoder.InputOffset()], "\n")
		counted = decoder.InputOffset()
		switch {
		// Past the limit, checkSize will refuse what there is by now.
		case errors.Is(err, io.EOF) && len(open) == 1, nodes > maxNodes:
			for _, root := range open[0].Content {
				if !use(root) {
					break
				}
			}
			return nil
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return &syntaxProblem{line, "it ends before its brackets are closed"}
		case err != nil:
			return &syntaxProblem{line, "an unexpected character; look for a missing comma or quote"}
		case len(open) > maxNesting+1:
			return &syntaxProblem{line, fmt.Sprintf("nested more than %d levels deep", maxNesting)}
		case token == json.Delim('}'), token == json.Delim(']'):
			open = open[:len(open)-1]
			continue
		}
		node := &yaml.Node{Kind: yaml.ScalarNode, Line: line, Style: yaml.DoubleQuotedStyle}
		nodes++
		parent := open[len(open)-1]
		parent.Content = append(parent.Content, node)
		switch token {
		case json.Delim('{'):
			node.Kind, open = yaml.MappingNode, append(open, node)
		case json.Delim('['):
			node.Kind, open = yaml.SequenceNode, append(open, node)
		case nil:
			node.Tag = nullTag
		default:
			if node.Value = fmt.Sprint(token); token != node.Value {
				node.Style = 0 // a number or a boolean
			}
		}
	}
}

// likelyCause names what most often keeps a text from parsing, as the end of an error.
func likelyCause(text string) string {
	switch {
	case templateAction.MatchString(text):
		return "; it looks like a template, so render it first, as in: helm template . | kdoctor check --consumer-config -"
	case strings.HasPrefix(strings.TrimSpace(text), "```"):
		return "; remove the Markdown fence around it"
	case strings.Contains(text, "\u00a0="), strings.Contains(text, "=\u00a0"):
		return "; it has a no-break space beside an equals sign, as copied from a web page"
	}
	return ""
}
