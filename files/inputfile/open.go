package inputfile

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Name is what a message calls the file at a path.
func Name(path string) string {
	if path == Stdin {
		return "(standard input)"
	}
	return path
}

// File is the text of a file or a stream, unzipped and in UTF-8.
type File struct {
	io.Reader
	io.Closer
	// Modified is zero for a stream.
	Modified time.Time
}

// Open opens a file, or standard input. Reading fails past limit bytes, and for a stream once the context ends.
func Open(ctx context.Context, path string, stdin io.Reader, limit int64) (*File, error) {
	file, source := &File{Closer: io.NopCloser(nil)}, stdin
	if path != Stdin {
		opened, err := os.Open(path)
		if err != nil {
			return nil, WithoutPath(err)
		}
		file.Closer, source = opened, opened
		if file.Modified, err = inspect(opened, limit); err != nil {
			file.Close()
			return nil, WithoutPath(err)
		}
	}
	if file.Modified.IsZero() {
		source = Interruptible(ctx, source)
	}
	const buffer = 64 << 10
	content, _, err := Gunzip(bufio.NewReaderSize(source, buffer))
	if err != nil {
		file.Close()
		return nil, WithoutPath(err)
	}
	file.Reader = Text(&bounded{content: content, limit: limit})
	return file, nil
}

func inspect(file *os.File, limit int64) (modified time.Time, err error) {
	switch info, err := file.Stat(); {
	case err != nil:
		return modified, err
	case info.IsDir():
		return modified, errors.New("it is a directory")
	case !info.Mode().IsRegular():
		return modified, nil
	case info.Size() > limit:
		return modified, tooLarge(limit)
	default:
		return info.ModTime(), nil
	}
}

func tooLarge(limit int64) error { return fmt.Errorf("it is larger than %d MiB", limit>>20) }

type bounded struct {
	content     io.Reader
	read, limit int64
}

func (b *bounded) Read(into []byte) (int, error) {
	n, err := b.content.Read(into)
	if b.read += int64(n); b.read > b.limit {
		return 0, tooLarge(b.limit)
	}
	return n, err
}
