// Package inputfile reads the files that a user names. Its errors leave out the
// path, so that the caller can word it, or withhold it.
package inputfile

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns the bytes of a file that has at most limit of them.
func Read(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, WithoutPath(err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("it is larger than %d MiB", limit>>20)
	}
	return data, WithoutPath(err)
}

// Text drops a byte order mark, and converts UTF-16 that has one to UTF-8.
func Text(r io.Reader) io.Reader { return &text{source: bufio.NewReader(r)} }

// text passes large reads straight on where there is nothing to convert. A transformer would copy them in pieces of 4 KiB.
type text struct {
	source  *bufio.Reader
	content io.Reader
}

func (t *text) Read(into []byte) (int, error) {
	if t.content == nil {
		const lowestMarkByte = 0xef
		first, err := t.source.Peek(1)
		if err != nil {
			return 0, err
		}
		if t.content = t.source; first[0] >= lowestMarkByte {
			t.content = transform.NewReader(t.source, unicode.BOMOverride(transform.Nop))
		}
	}
	return t.content.Read(into)
}

// Decode is Text for what has been read already. It replaces what is not UTF-8,
// which a YAML parser refuses even in a comment.
func Decode(data []byte) string {
	text, _ := io.ReadAll(Text(bytes.NewReader(data))) // neither memory nor the conversion fails
	return strings.ToValidUTF8(string(text), "\uFFFD")
}

// Gunzip undoes gzip, whatever the file is called, and passes other content on.
func Gunzip(r *bufio.Reader) (content io.Reader, zipped bool, err error) {
	const magic = "\x1f\x8b"
	head, err := r.Peek(len(magic))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, false, err
	}
	if string(head) != magic {
		return r, false, nil
	}
	content, err = gzip.NewReader(r)
	return content, true, err
}

// Interruptible reads a terminal or a pipe, whose own Read outlasts a cancelled context.
func Interruptible(ctx context.Context, r io.Reader) io.ReadCloser {
	piped, w := io.Pipe()
	stop := context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		defer stop()
		_, err := io.Copy(w, r)
		w.CloseWithError(err)
	}()
	return piped
}

// WithoutPath gives the cause of an error of package os.
func WithoutPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}
