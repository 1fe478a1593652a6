package clientconf

import (
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/snapshot"
)

// view is the entries that apply to one application, in rising precedence. It is what
// the framework mappings read.
type view struct {
	*reader
	sources application
	entries []*entry
	// byName finds what a placeholder can refer to, by squashed key.
	byName map[string][]*entry
	// claimed holds the entries that a mapping has accounted for.
	claimed map[*entry]bool
	// unread is what the sources refer to and was not given.
	unread []unread

	active []string
	// applies caches which profile expressions hold.
	applies map[string]bool
	// narrowed caches only, and withBrokers the blocks that say where Kafka is.
	narrowed    map[*source]*view
	withBrokers map[string]bool
}

// viewSteps is what indexing and searching one entry costs, in units of maxSteps, and keySteps what it costs to work out whose setting one is.
const viewSteps, keySteps = 30, 700

func (r *reader) newView(app application, profiles []string) *view {
	v := r.emptyView(profiles)
	for _, s := range app {
		v.index(v.enter(s), s.lookupOnly)
	}
	return v.withImports().withoutUnset()
}

func (r *reader) emptyView(profiles []string) *view {
	return &view{reader: r, active: profiles, byName: map[string][]*entry{}, claimed: map[*entry]bool{}, applies: map[string]bool{"": true}, narrowed: map[*source]*view{}}
}

// enter adds a source, and gives those of its entries that apply, in rising precedence.
func (v *view) enter(s *source) []*entry {
	if !v.spend(viewSteps * (len(s.entries) + 1)) {
		return nil
	}
	v.sources, v.unread = append(v.sources, s), append(v.unread, s.unread...)
	entries := slices.DeleteFunc(slices.Clone(s.entries), func(e *entry) bool {
		if _, known := v.applies[e.when]; !known {
			v.applies[e.when] = len(v.active) > 0 && matchesProfiles(e.when, v.active)
		}
		return !v.applies[e.when]
	})
	// In one source, a key behind %profile or -D wins wherever it stands.
	slices.SortStableFunc(entries, func(a, b *entry) int { return boolRank(a.lead != "") - boolRank(b.lead != "") })
	return entries
}

// index lays entries over those that the view has.
func (v *view) index(entries []*entry, lookupOnly bool) {
	for _, e := range entries {
		name := strings.Join(e.words, "")
		v.byName[name] = append(v.byName[name], e)
	}
	if !lookupOnly {
		v.entries = append(v.entries, entries...)
	}
}

// match is an entry and the part of its key after a prefix.
type match struct {
	*entry
	rest []string
}

// key gives the rest of the key, with dots.
func (m match) key() string { return strings.Join(m.rest, ".") }

// under gives the entries whose key starts with prefix, in any spelling of the prefix.
func (v *view) under(prefix string) []match {
	if !v.spend(len(v.entries)) {
		return nil
	}
	words := squashKey(prefix)
	var matches []match
	for _, e := range v.entries {
		if rest, ok := e.after(words); ok {
			matches = append(matches, match{e, rest})
		}
	}
	return matches
}

func (v *view) has(prefix string) bool { return len(v.under(prefix)) > 0 }

// get gives the entry that wins for the first of the keys that is set, or nil.
func (v *view) get(keys ...string) *entry {
	for _, key := range keys {
		for _, m := range slices.Backward(v.under(key)) {
			if len(m.rest) == 0 {
				return m.entry
			}
		}
	}
	return nil
}

// beside gives the entry of the first of the names that is set behind a prefix, in any
// spelling of either, or nil.
func (v *view) beside(prefix []string, names ...string) *entry {
	start := squash(dotted(prefix...))
	for _, name := range names {
		if found := v.byName[start+squash(name)]; v.spend(comparisonSteps) && len(found) > 0 {
			return found[len(found)-1]
		}
	}
	return nil
}

// text gives the value for the first of the keys that is set; empty if none or unresolved.
func (v *view) text(keys ...string) string {
	e := v.get(keys...)
	if e == nil {
		return ""
	}
	return tidy(v.expand(e, true).text)
}

// claim keeps everything under a prefix from being read as a section of its own.
func (v *view) claim(prefix string) {
	for _, m := range v.under(prefix) {
		v.claimed[m.entry] = true
	}
}

// names lists the keys directly under a prefix, such as the bindings or channels. In a
// variable, a name reaches up to one of the words with which its attributes start.
func (v *view) names(prefix string, attributes ...string) []string {
	var names, seen []string
	// Each name is then looked up among all entries, many times over.
	const lookups = 5
	for _, m := range v.under(prefix) {
		end := 1
		if m.variable && len(m.rest) > 1 {
			whole := squash(m.key())
			if slices.ContainsFunc(seen, func(name string) bool { return strings.HasPrefix(whole, name) }) {
				continue
			}
			end = 1 + slices.IndexFunc(m.rest[1:], func(word string) bool { return slices.Contains(attributes, word) })
		}
		if end == 0 || end >= len(m.rest) || !v.spend(len(seen)) || !v.afford(lookups*len(seen)*len(v.entries)) {
			continue
		}
		if name := strings.Join(m.rest[:end], "-"); !slices.Contains(seen, squash(name)) {
			names, seen = append(names, name), append(seen, squash(name))
		}
	}
	return names
}

// only narrows the view to one source. Placeholders still resolve from all of them.
func (v *view) only(s *source) *view {
	if v.narrowed[s] == nil {
		narrow := *v
		narrow.entries, narrow.narrowed = nil, map[*source]*view{}
		if v.spend(len(v.entries)) {
			narrow.entries = slices.DeleteFunc(slices.Clone(v.entries), func(e *entry) bool { return e.source != s })
		}
		v.narrowed[s] = &narrow
	}
	return v.narrowed[s]
}

// within narrows the view to the entries under a prefix, so that each further lookup there searches only those.
func (v *view) within(prefix string) *view {
	narrow := *v
	narrow.entries, narrow.narrowed = nil, map[*source]*view{}
	for _, m := range v.under(prefix) {
		narrow.entries = append(narrow.entries, m.entry)
	}
	return &narrow
}

// layer gives the position of an entry's source, so that a later file can win over an earlier.
func (v *view) layer(e *entry) int { return slices.Index(v.sources, e.source) }

// consumers runs every mapping over an application.
func (r *reader) consumers(app application) []snapshot.ConsumerConfig {
	v := r.activate(app)
	found := slices.Concat(v.connect(), v.spring(), v.quarkus(), v.micronaut(), v.akka(), v.products(), v.streams())
	found = v.fold(found, v.sections())
	if r.err != nil {
		return nil
	}
	v.noteInProducers(found)

	var configs []snapshot.ConsumerConfig
	for _, c := range found {
		for _, missing := range v.unread {
			if c.Unread = append(c.Unread, missing.name); !missing.secret {
				c.MayOverride = append(c.MayOverride, missing.name)
			}
		}
		r.spend(len(v.unread))
		c.SharedBy = v.sharingInstanceID(c)
		configs = append(configs, c.finish())
	}
	return configs
}
