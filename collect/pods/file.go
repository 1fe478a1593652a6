package pods

import (
	"context"
	"io"
	"os"
	"slices"
	"sync/atomic"

	"github.com/kdoctor/kdoctor/files/inputfile"
	"github.com/kdoctor/kdoctor/snapshot"
)

// File is the pods of a file, as it was last read. Any goroutine may call AddTo, and one Refresh.
type File struct {
	path   string
	latest atomic.Pointer[list]
	// seen is the file as it was before the last attempt to read it, and err that attempt's failure.
	seen os.FileInfo
	err  error
}

// Read reads a list of pods, or a single one. The path "-" is standard input.
func Read(ctx context.Context, path string, stdin io.Reader) (*File, error) {
	f := &File{path: path}
	f.seen, _ = os.Stat(path) // reading it fails too, and says why
	first, err := readList(ctx, path, stdin)
	if err != nil {
		return nil, err
	}
	f.latest.Store(first)
	return f, nil
}

// Refresh reads the file again if it has changed. The error says why the last list is still
// in use, as it is while a file is being written. A stream never changes.
func (f *File) Refresh(ctx context.Context) error {
	if f.path == inputfile.Stdin || f.seen == nil || !f.seen.Mode().IsRegular() {
		return nil
	}
	now, err := os.Stat(f.path)
	if err != nil {
		return unreadable(f.path, inputfile.WithoutPath(err))
	}
	if now.Mode().IsRegular() && (!now.ModTime().Equal(f.seen.ModTime()) || now.Size() != f.seen.Size()) {
		var next *list
		if next, f.err = readList(ctx, f.path, nil); f.err == nil {
			f.latest.Store(next.after(f.latest.Load()))
		}
		f.seen = now
	}
	return f.err
}

// AddTo gives each of a snapshot's groups the pods of its members. It leaves the groups
// that the snapshot had as they were, since a collector still owns them.
func (f *File) AddTo(snap *snapshot.Snapshot) {
	l := f.latest.Load()
	snap.PodList, snap.Groups = l.about, slices.Clone(snap.Groups)
	for i := range snap.Groups {
		snap.Groups[i].Pods = l.podsOf(&snap.Groups[i])
	}
}
