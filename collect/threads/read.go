// Package threads reads the thread dumps of a JVM, of Go and of py-spy, alone or within a log.
//
// A parser for each runtime turns lines into stacks. One summary for all of them then works out whose code
// each thread is in and what it waits for. Arguments, locals and the lines around a dump are never kept.
package threads

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/files/inputfile"
	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// mostBytes has room for the log around a dump.
	mostBytes = 512 << 20
	// longestLine is far longer than a frame, for the sake of that log.
	longestLine = 16 << 20
	// mostThreads and mostDumps are for one file, and bound memory and the snapshot.
	mostThreads = 200_000
	mostDumps   = 100
)

// Dump is a dump, and the text that may say whose it is.
type Dump struct {
	snapshot.Dump
	// label is the name of its file, and what a log put before its lines.
	label string
}

// Read reads every dump in the files. The path "-" is standard input.
func Read(ctx context.Context, paths []string, stdin io.Reader) (all []Dump, err error) {
	for i, path := range paths {
		if slices.Contains(paths[:i], path) {
			continue
		}
		dumps, err := readPath(ctx, path, stdin)
		if err != nil {
			return nil, fmt.Errorf("cannot read the thread dump %s: %w", inputfile.Name(path), err)
		}
		all = append(all, dumps...)
	}
	return all, nil
}

func readPath(ctx context.Context, path string, stdin io.Reader) ([]Dump, error) {
	file, err := inputfile.Open(ctx, path, stdin, mostBytes)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	dumps, err := Parse(inputfile.Name(path), file)
	for i := range dumps {
		dumps[i].Saved = snapshot.Stamp(file.Modified.UnixMilli())
	}
	return dumps, err
}

// Parse reads the dumps in a text, which has the given file name.
func Parse(name string, text io.Reader) ([]Dump, error) {
	lines := bufio.NewScanner(text)
	lines.Buffer(make([]byte, bufio.MaxScanTokenSize), longestLine)
	lines.Split(anyLineEnd)
	f := &finder{}
	for lines.Scan() {
		if f.read(plain(lines.Text())); f.threads() > mostThreads || len(f.found) > mostDumps {
			return nil, fmt.Errorf("it has more than %d dumps or %d threads; cut out the ones that matter", mostDumps, mostThreads)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, errNoDump
	case errors.Is(err, io.ErrUnexpectedEOF), err == nil && !f.end():
		return nil, errCutShort
	case err != nil:
		return nil, err
	case len(f.found) == 0 && f.instead != nil:
		return nil, f.instead
	case len(f.found) == 0:
		return nil, errNoDump
	}
	for i := range f.found {
		f.found[i].File, f.found[i].label = name, filepath.Base(name)+" "+f.found[i].label
	}
	// A log may also have the stack of a panic, and one jcmd dumps every JVM that it finds.
	if telling := slices.DeleteFunc(slices.Clone(f.found), func(d Dump) bool { return !d.HasConsumer() }); len(telling) > 0 {
		return telling, nil
	}
	return f.found, nil
}

// anyLineEnd splits at LF, at CRLF and at a lone CR.
func anyLineEnd(data []byte, atEnd bool) (int, []byte, error) {
	advance, line, err := bufio.ScanLines(data, atEnd)
	if advance == 0 {
		line = data
	}
	if cr := bytes.IndexByte(bytes.TrimRight(line, "\r"), '\r'); cr >= 0 {
		return cr + 1, line[:cr], nil
	} else if advance == 0 {
		return 0, nil, err
	}
	return advance, line, err
}

var errNoDump = errors.New("it has no thread dump; give that of a JVM (jcmd PID Thread.print -l), of Go (/debug/pprof/goroutine?debug=2) or of py-spy dump")

// AddTo puts dumps into a snapshot that has its pods, and ties each to the members that its label names.
func AddTo(snap *snapshot.Snapshot, dumps []Dump) {
	snap.Dumps = make([]snapshot.Dump, len(dumps))
	for i, d := range dumps {
		for j := range snap.Groups {
			d.Members = append(d.Members, membersNamedIn(d.label, &snap.Groups[j])...)
		}
		slices.Sort(d.Members)
		d.Members = slices.Compact(d.Members)
		snap.Dumps[i] = d.Dump
	}
}

func membersNamedIn(label string, g *snapshot.Group) (ids []string) {
	for _, pod := range g.Pods {
		if names(label, pod.Name) {
			ids = append(ids, pod.Members...)
		}
	}
	// A client id names a process only if it is no library's default, and is used on one host.
	var byClientID []*snapshot.Member
	look := func(members []snapshot.Member) {
		for i := range members {
			if m := &members[i]; names(label, m.Host) {
				ids = append(ids, m.ID)
			} else if names(label, m.ClientID) && strings.ContainsAny(m.ClientID, "0123456789") {
				byClientID = append(byClientID, m)
			}
		}
	}
	for _, view := range g.Views {
		look(view.Members)
	}
	for _, generation := range g.History.Generations {
		look(generation.Members)
	}
	if len(ids) == 0 && !slices.ContainsFunc(byClientID, func(m *snapshot.Member) bool { return m.Host != byClientID[0].Host }) {
		for _, m := range byClientID {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

var endsInWord, startsInWord = regexp.MustCompile(`[[:alnum:]]$`), regexp.MustCompile(`^[[:alnum:]]`)

// names reports whether a label has a name as whole words: orders-1 is not in orders-12.txt.
func names(label, name string) bool {
	before, after, found := strings.Cut(label, name)
	return found && name != "" && !endsInWord.MatchString(before) && !startsInWord.MatchString(after)
}
