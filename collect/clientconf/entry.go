package clientconf

import (
	"strings"

	"github.com/kdoctor/kdoctor/snapshot"
)

// source is a file, a file inside a manifest, or the variables of a container.
type source struct {
	// name is the file's own name, which for an embedded file is its key.
	name    string
	format  format
	entries []*entry
	// onDisk says that name is a path, so that there may be other files beside it.
	onDisk bool
	// variables says that it is an environment, which overrides every file.
	variables bool
	// lookupOnly says that it fills placeholders and configures nothing itself.
	lookupOnly bool
	// in is the bundle that holds it, if any.
	in *bundle
	// imported says that another source pulls it in, so that it is no application of its own.
	imported bool
	// unread is what it refers to and was not given.
	unread []unread
	// replicas is set on a container's own variables, if several copies of it run.
	replicas *snapshot.Replicas
}

// unread is a source of settings that was not given.
type unread struct {
	name string
	// secret says that it is a Kubernetes Secret, whose values stay unknown even if it is given.
	secret bool
}

// entry is one key and its value, in the form that all formats share.
type entry struct {
	// path is the whole key as written, cut at dots, or for a variable at underscores.
	path []string
	// words is path without case, dashes and underscores, for relaxed comparison.
	words []string
	// block counts the elements of path that the line is nested under.
	block  int
	value  string
	place  snapshot.Place
	source *source
	// heldAt is where the value stands, if this entry only points to it.
	heldAt *snapshot.Place

	// variable says that path comes from NAME_WITH_UNDERSCORES, where a dot and a dash look alike.
	variable bool
	// flat says that the key cannot be nested, although the file is YAML or JSON.
	flat bool
	// list says that the value was a sequence, now joined by commas.
	list bool
	// lead is what stands before the key on its line, such as "-D" or "%prod.".
	lead string
	// document tells the documents of one file apart.
	document int
	// when is the profile expression under which the entry applies; empty for always.
	when string
	// needs names a variable without which the entry does not apply.
	needs string
	// opaque names where the value comes from, if the files do not hold it.
	opaque string
	// misread says why Java would not see this entry, and remedy what to do about it.
	misread, remedy string
}

func (e *entry) setPath(path []string) {
	e.path = path
	e.words = make([]string, len(path))
	for i, element := range path {
		e.words[i] = squash(element)
	}
}

// splitKey cuts a key at dots, at Spring's brackets, at Quarkus's quotes and at .NET's colons.
func splitKey(key string) []string {
	return strings.FieldsFunc(key, func(r rune) bool { return r == '.' || r == '[' || r == ']' || r == '"' || r == ':' })
}

// squash reduces a name to what is the same in all its spellings.
func squash(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '_' || r == '.' {
			return -1
		}
		return r
	}, strings.ToLower(name))
}

// squashKey cuts a key into elements that can be compared with an entry's words.
func squashKey(key string) []string {
	words := splitKey(key)
	for i, word := range words {
		words[i] = squash(word)
	}
	return words
}

// newVariable makes the entry of an environment variable. Spring and Quarkus also take
// dotted names from the environment, and .NET nests by double underscores.
func newVariable(value string, place snapshot.Place) *entry {
	e := &entry{value: value, place: place, flat: true}
	switch name := place.Key; {
	case strings.Contains(name, "__"):
		e.setPath(splitKey(strings.ReplaceAll(name, "__", ".")))
	case strings.ContainsAny(name, ".:"):
		e.setPath(splitKey(name))
	default:
		e.variable = true
		e.setPath(splitKey(strings.ReplaceAll(strings.ToLower(name), "_", ".")))
	}
	return e
}

// after gives the rest of the key if it starts with prefix, whose elements are squashed.
// A variable may spread one element over several words, as GROUP_ID does with group-id.
func (e *entry) after(prefix []string) ([]string, bool) {
	next := 0
	for _, want := range prefix {
		for want != "" {
			if next == len(e.words) {
				return nil, false
			}
			rest, ok := strings.CutPrefix(want, e.words[next])
			if !ok || (rest != "" && !e.variable) {
				return nil, false
			}
			want = rest
			next++
		}
	}
	return e.path[next:], true
}

// home says how the file of this entry would spell a Kafka key that belongs in block,
// behind prefix.
func (e *entry) home(block, prefix string) snapshot.Home {
	home := snapshot.Home{File: e.place.File, Syntax: e.place.Syntax}
	home.Quoted = e.flat && e.place.Quoted
	whole := strings.TrimPrefix(block+"."+prefix, ".")
	switch {
	case e.variable:
		home.Prefix = strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(whole))
		home.Naming = snapshot.NamingUpper
	case e.flat || e.place.Syntax == snapshot.SyntaxProperties:
		home.Prefix = e.lead + whole
	default:
		home.Under, home.Prefix = strings.TrimSuffix(e.lead+block, "."), prefix
	}
	return home
}

// dotted joins the non-empty parts of a key.
func dotted(parts ...string) string {
	return strings.Join(splitKey(strings.Join(parts, ".")), ".")
}
