package clientconf

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/collect/clientconf/properties"
	"github.com/kdoctor/kdoctor/files/inputfile"
	"github.com/kdoctor/kdoctor/snapshot"
)

const stdinName = "(standard input)"

// readFile reads a file, or stdin for "-", up to maxFileBytes.
func readFile(path string, stdin io.Reader) (name string, data []byte, err error) {
	name, input := stdinName, stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", nil, unreadable(path, err)
		}
		defer file.Close()
		name, input = path, file
	}
	if data, err = io.ReadAll(io.LimitReader(input, maxFileBytes+1)); err != nil {
		return "", nil, unreadable(name, err)
	}
	if len(data) > maxFileBytes {
		return "", nil, fmt.Errorf("%s is larger than %d MiB, the limit for a config file", name, maxFileBytes>>20)
	}
	return name, data, nil
}

func unreadable(name string, err error) error {
	return fmt.Errorf("cannot read the consumer config %s: %w", name, inputfile.WithoutPath(err))
}

// document is text to be parsed, and where it stands.
type document struct {
	// name is the document's own name, and file that of the file that holds it.
	name, file string
	text       string
	format     format
	// linesBefore counts the lines of the file above an embedded text.
	linesBefore int
	// oneLine says that the text is escaped or encoded, so that all of it stands on one line.
	oneLine bool
	// embedding counts the documents around this one.
	embedding int
}

// line turns a line of the text into a line of the file.
func (d document) line(inText int) int {
	if d.oneLine {
		inText = 1
	}
	return d.linesBefore + inText
}

func (d document) place(line int, key string, syntax snapshot.Syntax) snapshot.Place {
	return snapshot.Place{File: d.file, Line: d.line(line), Key: key, Syntax: syntax}
}

// loadGiven loads a file that the user named.
func (r *reader) loadGiven(file *givenFile) {
	entries, bundles := r.entries, len(r.bundles)
	file.source = r.loadBytes(file.name, file.data, formatUnknown)
	file.keys, file.bundles = r.entries-entries, slices.Clone(r.bundles[bundles:])
	r.files = append(r.files, file.source)
}

// loadCompanion loads a file that a framework would read beside a given one. It is nil
// if there is no such file.
func (r *reader) loadCompanion(path string, format format) *source {
	if loaded, ok := r.companion[path]; ok {
		return loaded
	}
	r.companion[path] = nil
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	_, data, err := readFile(path, strings.NewReader(""))
	if err != nil {
		r.fail("%w", err)
		return nil
	}
	r.companion[path] = r.loadBytes(path, data, format)
	return r.companion[path]
}

func (r *reader) loadBytes(name string, data []byte, format format) *source {
	text := inputfile.Decode(data)
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	if strings.ContainsRune(text, 0) {
		r.fail("%s is not text, or is UTF-16 without a byte order mark: save it as UTF-8", name)
	}
	loaded := r.load(document{name: name, file: name, text: text, format: format})
	loaded.onDisk = name != stdinName

	// Java reads a properties file byte by byte, whatever mark it starts with.
	for _, e := range loaded.entries {
		switch {
		case e.place.Syntax != snapshot.SyntaxProperties || e.flat:
		case bytes.HasPrefix(data, []byte("\xff\xfe")), bytes.HasPrefix(data, []byte("\xfe\xff")):
			e.misread = "the file is saved as UTF-16, in which the client recognises no key"
			e.remedy = "Save the file as UTF-8 without a byte order mark."
		case bytes.HasPrefix(data, []byte("\xef\xbb\xbf")) && e.place.Line == 1:
			e.misread = "the file starts with a byte order mark, which the client takes for part of the first key"
			e.remedy = "Save the file as UTF-8 without a byte order mark, or start it with a comment line."
		}
	}
	return loaded
}

// load parses a document. The containers and bundles of a manifest go to the reader.
func (r *reader) load(doc document) *source {
	loaded := &source{name: doc.name}
	if doc.embedding > maxEmbedding {
		r.fail("%s:%d: files are embedded in files more than %d deep", doc.file, doc.line(1), maxEmbedding)
	}
	// Parsers hold a whole document in memory, so the other limits would come too late for it.
	if strings.Count(doc.text, "\n")+strings.Count(doc.text, ",") > maxMarks {
		r.fail("%s: more than %d lines and commas, the limit for a config file", doc.file, maxMarks)
	}
	// Each connector costs a pass over the keys of all, so a file of far too many need not be parsed.
	if connectors := strings.Count(doc.text, connectorClass); !r.afford(connectors * connectors) {
		return loaded
	}
	if doc.format == formatUnknown {
		doc.format = formatOfName(doc.name)
	}
	if doc.format == formatUnknown {
		doc.format = formatOfText(doc.text)
	}
	switch loaded.format = doc.format; doc.format {
	case formatEnv:
		r.loadEnv(doc, loaded)
	case formatYAML, formatJSON:
		r.loadTrees(doc, loaded)
	case formatTOML, formatHOCON, formatLogstash, formatPython:
		r.loadNested(doc, loaded)
	case formatProperties:
		r.loadProperties(doc, loaded)
	default:
		r.fail("%s is %s, which kdoctor does not read: give the consumer's settings in a properties file", doc.name, doc.format)
	}
	return loaded
}

// add appends an entry to a source, within the limit for the run.
func (r *reader) add(to *source, e *entry) {
	if r.entries++; r.entries > maxEntries {
		r.fail("%s: more than %d keys, the limit for one run", e.place.File, maxEntries)
	}
	if r.keyParts += len(e.path); r.keyParts > maxKeyParts {
		r.fail("%s: its keys have more than %d parts in all, the limit for one run", e.place.File, maxKeyParts)
	}
	if r.err != nil {
		return
	}
	// HOCON's parser knows which lines are shared, and repeats the lines of an inherited block.
	if n := len(to.entries); n > 0 && e.place.Syntax != snapshot.SyntaxHOCON && to.entries[n-1].place.Line == e.place.Line && to.entries[n-1].place.File == e.place.File {
		to.entries[n-1].place.Shared, e.place.Shared = true, true
	}
	e.source = to
	to.entries = append(to.entries, e)
}

func (r *reader) loadEnv(doc document, into *source) {
	scanned, err := properties.ParseEnv(doc.text)
	if err != nil {
		r.fail("%s: %w", doc.name, err)
	}
	into.variables = true
	for _, line := range scanned {
		if r.err != nil {
			return
		}
		r.addVariable(doc, into, newVariable(line.Value, doc.place(line.Line, line.Key, snapshot.SyntaxProperties)))
	}
}

var (
	sectionHeader     = regexp.MustCompile(`^\[([^\]]*)\]$`)
	documentSeparator = regexp.MustCompile(`^[#!]---\s*$`)
)

// loadProperties also takes INI, which is properties with sections.
func (r *reader) loadProperties(doc document, into *source) {
	// Only Java reads escapes, so a malformed one is most likely a path in another client's file.
	scanned, _ := properties.Parse(doc.text)

	var separators []int
	for i, line := range strings.Split(doc.text, "\n") {
		if documentSeparator.MatchString(line) {
			separators = append(separators, i+1)
		}
	}

	section, start := "", 0
	for _, line := range scanned {
		if r.err != nil {
			return
		}
		for len(separators) > 0 && separators[0] < line.Line {
			r.markProfiles(into.entries[start:])
			separators, start = separators[1:], len(into.entries)
		}
		// A blank in a header looks like the separator after a key.
		if header := sectionHeader.FindStringSubmatch(strings.TrimSpace(line.Key + " " + line.Value)); header != nil {
			section = strings.Join(strings.Fields(header[1]), ".")
		} else if len(line.Key)+len(section) <= maxKeyBytes {
			block := splitKey(section)
			e := &entry{value: line.Value, block: len(block), place: doc.place(line.Line, line.Key, snapshot.SyntaxProperties)}
			e.place.Continued = doc.line(line.Line+line.Continued) - e.place.Line
			e.setPath(slices.Concat(block, splitKey(line.Key)))
			r.add(into, e)
		}
	}
	r.markProfiles(into.entries[start:])
}

// maxKeyBytes is a length beyond which a key cannot be a setting, and is passed over.
const maxKeyBytes = 512
