package clientconf

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kdoctor/kdoctor/snapshot"
)

// loadTrees loads YAML or JSON. Both become yaml.Nodes, which keep their lines.
func (r *reader) loadTrees(doc document, into *source) {
	parse, syntax := parseYAML, snapshot.SyntaxYAML
	if doc.format == formatJSON {
		parse, syntax = parseJSON, snapshot.SyntaxJSON
	}
	// One line of YAML can open any number of blocks.
	if opened := strings.Count(doc.text, "- - ") + strings.Count(doc.text, "[") + strings.Count(doc.text, "{"); opened > maxMarks {
		r.fail("%s: more than %d lists and blocks, the limit for a config file", doc.file, maxMarks)
		return
	}
	t := tree{reader: r, doc: doc, syntax: syntax, lines: strings.Split(doc.text, "\n")}
	problem := parse(doc.text, func(root *yaml.Node) bool {
		if t.checkSize(root, 0, false); r.err != nil {
			return false
		}
		if stem, _ := splitProfile(doc.name); stem == stemSpring && field(root, "spring").Kind != 0 {
			t.refuseRepeatedKeys(root)
		}
		t.loadRoot(root, into)
		return r.err == nil
	})
	if problem != nil {
		r.fail("%s:%d: not valid %s: %s%s", doc.file, doc.line(problem.line), doc.format, problem.reason, likelyCause(doc.text))
	}
}

const nullTag, mergeTag = "!!null", "!!merge"

// tree walks the nodes of one document.
type tree struct {
	*reader
	doc    document
	syntax snapshot.Syntax
	lines  []string
	// filledBy holds, for the values that are one parameter of a template, where that is set.
	filledBy map[*yaml.Node]*snapshot.Place
}

// variablePlace is placeOf for the value of a variable, which manifests take only as a string.
func (t tree) variablePlace(key *yaml.Node) snapshot.Place {
	place := t.placeOf(key)
	place.Quoted = true
	return place
}

// placeOf gives the place of a key whose value is a leaf. The parser does not say where
// a value ends, but in YAML it takes the lines that are indented further than its key.
func (t tree) placeOf(key *yaml.Node) snapshot.Place {
	place := t.doc.place(key.Line, key.Value, t.syntax)
	// A key after a brace shares its line with the rest of a flow mapping.
	if key.Line > 0 && key.Line <= len(t.lines) {
		line := t.lines[key.Line-1]
		before, _, _ := strings.Cut(line[:min(len(line), maxKeyBytes)], key.Value)
		place.Shared = t.doc.oneLine || strings.Contains(before, "{")
	}
	for at := key.Line; key.Column > 0 && at < len(t.lines) && t.spend(len(t.lines[at])+1); at++ {
		text := strings.TrimLeft(t.lines[at], blanks)
		if text == "" || text[0] == '#' {
			continue
		}
		if len(t.lines[at])-len(text) < key.Column {
			break
		}
		place.Continued = t.doc.line(at+1) - place.Line
	}
	return place
}

// checkSize holds a tree to the limits with its aliases expanded, so that no later walk has to.
func (t tree) checkSize(node *yaml.Node, depth int, aliased bool) {
	if t.nodes++; aliased {
		t.aliased++
	}
	switch {
	case t.err != nil:
	case depth > maxNesting:
		t.fail("%s:%d: nested more than %d levels deep", t.doc.file, t.doc.line(node.Line), maxNesting)
	case t.aliased > maxAliasedNodes:
		t.fail("%s: its YAML aliases expand to more than %d nodes", t.doc.file, maxAliasedNodes)
	case t.nodes > maxNodes:
		t.fail("%s: more than %d values, the limit for one run", t.doc.file, maxNodes)
	case node.Kind == yaml.AliasNode:
		t.checkSize(node.Alias, depth+1, true)
	default:
		for _, child := range node.Content {
			t.checkSize(child, depth+1, aliased)
		}
	}
}

// refuseRepeatedKeys does as Spring Boot does, where other readers of YAML take the last.
func (t tree) refuseRepeatedKeys(node *yaml.Node) {
	seen := map[string]int{}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && child.Tag != mergeTag {
			if first, repeated := seen[child.Value]; repeated {
				t.fail("%s:%d: the key of line %d is given again, so Spring Boot would not start", t.doc.file, t.doc.line(child.Line), t.doc.line(first))
			}
			seen[child.Value] = child.Line
		}
		t.refuseRepeatedKeys(child)
	}
}

// resolved follows an alias. A missing node becomes an empty one, so that lookups can be chained.
func resolved(node *yaml.Node) *yaml.Node {
	switch {
	case node == nil:
		return &yaml.Node{}
	case node.Kind == yaml.AliasNode:
		return node.Alias
	}
	return node
}

// pairs yields the keys and values of a mapping. Those merged in by << come first, as the
// mapping's own override them.
func pairs(node *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	if node.Kind != yaml.MappingNode || !slices.ContainsFunc(node.Content, func(child *yaml.Node) bool { return resolved(child).Tag == mergeTag }) {
		return func(yield func(key, value *yaml.Node) bool) {
			for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content) && yield(resolved(node.Content[i]), resolved(node.Content[i+1])); {
				i += 2
			}
		}
	}
	var merged, own [][2]*yaml.Node
	for i := 0; i+1 < len(node.Content); i += 2 {
		key, value := resolved(node.Content[i]), resolved(node.Content[i+1])
		if key.Tag != mergeTag {
			own = append(own, [2]*yaml.Node{key, value})
			continue
		}
		for _, mapping := range slices.Backward(items(value)) {
			for key, value := range pairs(mapping) {
				merged = append(merged, [2]*yaml.Node{key, value})
			}
		}
	}
	// A merge is shallow: a key that is given again loses its whole block.
	all := slices.Concat(merged, own)
	last := map[string]int{}
	for i := 0; i < len(all); i++ {
		last[all[i][0].Value] = i
	}
	return func(yield func(key, value *yaml.Node) bool) {
		for i, pair := range all {
			if (i >= len(merged) || last[pair[0].Value] == i) && !yield(pair[0], pair[1]) {
				return
			}
		}
	}
}

// items gives the elements of a sequence, or a lone value as its only element.
func items(node *yaml.Node) []*yaml.Node {
	switch node.Kind {
	case 0:
		return nil
	case yaml.SequenceNode:
		elements := make([]*yaml.Node, len(node.Content))
		for i, element := range node.Content {
			elements[i] = resolved(element)
		}
		return elements
	default:
	}
	return []*yaml.Node{node}
}

// field descends through mappings.
func field(node *yaml.Node, names ...string) *yaml.Node {
	for _, name := range names {
		var found *yaml.Node
		for key, value := range pairs(node) {
			if key.Value == name {
				found = value
			}
		}
		node = resolved(found)
	}
	return node
}

// scalar gives the text of a value as YAML means it.
func scalar(node *yaml.Node) string {
	switch node.Tag {
	case nullTag:
		return ""
	case "!!int":
		return strings.ReplaceAll(node.Value, "_", "")
	}
	return node.Value
}

// flatten adds the leaves under a key as entries. An entry's line is that of its key.
func (t tree) flatten(block []string, key, node *yaml.Node, into *source) {
	path := slices.Concat(block, splitKey(key.Value))
	if key.Tag == nullTag { // Quarkus writes ~ for the value of a key that also has children.
		path = block
	}
	if t.err != nil || len(strings.Join(path, ".")) > maxKeyBytes {
		return
	}
	e := &entry{value: scalar(node), block: len(block)}
	lastLine := key.Line // a list need not be indented
	isScalar := func(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode }
	switch elements := items(node); {
	case isTemplate(node):
		e.opaque = "a template expression"
	case node.Kind == yaml.MappingNode:
		for key, value := range pairs(node) {
			if !isEnvironment(path, key.Value, value) && !isExtension(path, key.Value) {
				t.flatten(path, key, value, into)
			}
		}
		return
	case node.Kind == yaml.SequenceNode && !slices.ContainsFunc(elements, isScalar):
		for i, element := range elements {
			t.flatten(path, &yaml.Node{Value: strconv.Itoa(i), Line: element.Line}, element, into)
		}
		return
	case node.Kind == yaml.SequenceNode:
		values := make([]string, len(elements))
		for i, element := range elements {
			values[i] = scalar(element)
			lastLine = element.Line
		}
		e.value, e.list = strings.Join(values, ","), true
	}
	e.place = t.placeOf(key)
	e.place.Quoted = t.syntax == snapshot.SyntaxYAML && node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0
	e.place.Bare = t.syntax == snapshot.SyntaxJSON && node.Style == 0
	e.place.Continued = max(e.place.Continued, t.doc.line(lastLine)-e.place.Line)
	e.setPath(path)
	t.add(into, e)
}

// isTemplate recognises {{ name }}, which YAML reads as a mapping that is the key of another.
func isTemplate(node *yaml.Node) bool {
	return node.Kind == yaml.MappingNode && len(node.Content) > 0 && node.Content[0].Kind == yaml.MappingNode
}
