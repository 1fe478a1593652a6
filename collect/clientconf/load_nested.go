package clientconf

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/collect/clientconf/nested"
	"github.com/kdoctor/kdoctor/files/inputfile"
	"github.com/kdoctor/kdoctor/snapshot"
)

// mentionsSetting finds a consumer setting in text that is not parsed.
var mentionsSetting = regexp.MustCompile(`(?i)group[._-]?id|consumer[._-]?group|(session[._-]?timeout|heartbeat[._-]?interval)[._-]?ms|` +
	`max[._-]?poll|auto[._-]?offset|assignment[._-]?strategy|kafka[._-]?(consumer|clients)|kafka\s*\{`)

// loadNested loads TOML, HOCON, a Logstash pipeline or Python settings.
func (r *reader) loadNested(doc document, into *source) {
	var (
		entries []nested.Entry
		gaps    []nested.Gap
		problem *nested.Error
		syntax  snapshot.Syntax
	)
	switch doc.format {
	case formatTOML:
		syntax = snapshot.SyntaxTOML
		entries, problem = nested.TOML(doc.text)
	case formatHOCON:
		syntax = snapshot.SyntaxHOCON
		entries, gaps, problem = nested.HOCON(doc.text, func(from, include string) (string, string, bool) { return r.include(doc, from, include) })
	case formatLogstash:
		syntax = snapshot.SyntaxLogstash
		entries, problem = nested.Logstash(doc.text)
	default:
		syntax = snapshot.SyntaxCode
		entries, problem = nested.Python(doc.text, mentionsSetting.MatchString)
	}
	// within gives the document that a line is counted in.
	within := func(included string) document {
		if included == "" {
			return doc
		}
		return document{file: included}
	}
	if problem != nil {
		in := within(problem.File)
		r.fail("%s:%d: cannot be read as %s: %s%s", in.file, in.line(problem.Line), doc.format, problem.Reason, likelyCause(doc.text))
		return
	}

	for _, parsed := range entries {
		if r.err != nil || len(strings.Join(parsed.Path, ".")) > maxKeyBytes {
			continue
		}
		in := within(parsed.File)
		e := &entry{value: parsed.Value, list: parsed.List, needs: parsed.Needs, place: in.place(parsed.Line, parsed.Key, syntax)}
		e.place.Continued, e.place.Shared = in.line(parsed.LastLine)-e.place.Line, parsed.Shared || in.oneLine
		e.place.Quoted = parsed.Quoted
		if parsed.Computed {
			e.opaque = "Python code"
		}
		e.block = len(splitKey(strings.Join(parsed.Path[:parsed.Block], ".")))
		e.setPath(splitKey(strings.Join(parsed.Path, ".")))
		r.add(into, e)
	}
	for _, gap := range gaps {
		at := within(gap.File).place(gap.Line, "", syntax).Position()
		switch {
		case gap.Include != "":
			into.unread = append(into.unread, unread{name: fmt.Sprintf("the include of %s at %s", describePath(gap.Include), at)})
		// The blocks that Akka's own jars define hold its defaults.
		case !akkaBlock.MatchString(gap.Object) && kafkaWords.MatchString(strings.ToLower(gap.Object+strings.Join(gap.Path, "."))):
			into.unread = append(into.unread, unread{name: fmt.Sprintf("the block %s that %s inherits", describePath(gap.Object), at)})
		}
	}
}

// include reads the file that a HOCON include names: one at or below the directory of the
// including file, or else a given file of that name.
func (r *reader) include(doc document, from, include string) (name, text string, found bool) {
	names := []string{strings.TrimPrefix(include, "/")}
	if filepath.Ext(include) == "" {
		names = []string{names[0] + ".conf", names[0] + ".json"}
	}
	for _, name := range names {
		path := filepath.Join(filepath.Dir(cmp.Or(from, doc.file)), name)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && filepath.IsLocal(name) && doc.embedding == 0 && doc.file != stdinName {
			_, data, err := readFile(path, strings.NewReader(""))
			if err != nil {
				r.fail("%w", err)
			}
			return r.included(path, data)
		}
		if at := slices.IndexFunc(r.given, func(file *givenFile) bool { return filepath.Base(file.name) == filepath.Base(name) }); at >= 0 {
			return r.included(r.given[at].name, r.given[at].data)
		}
	}
	return "", "", false
}

// included notes that a file is part of another, so that it is no application of its own.
func (r *reader) included(name string, data []byte) (string, string, bool) {
	for _, file := range r.given {
		if filepath.Clean(file.name) == filepath.Clean(name) {
			name, file.included = file.name, true
		}
	}
	return name, inputfile.Decode(data), r.spend(len(data))
}

// withoutUnset drops the entries that apply only with a variable which the files do not give.
func (v *view) withoutUnset() *view {
	for _, e := range slices.Clone(v.entries) {
		if e.needs == "" {
			continue
		}
		if x := (expander{view: v, open: []*entry{e}}); x.lookup(e.needs) == nil && v.spend(len(v.entries)) {
			name, isIt := strings.Join(e.words, ""), func(other *entry) bool { return other == e }
			v.entries, v.byName[name] = slices.DeleteFunc(v.entries, isIt), slices.DeleteFunc(v.byName[name], isIt)
		}
	}
	return v
}
