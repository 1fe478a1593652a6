// Package pods reads the output of `kubectl get pods -o json`, and works out which pod runs each member.
package pods

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/kdoctor/kdoctor/files/inputfile"
	"github.com/kdoctor/kdoctor/snapshot"
)

const (
	// mostBytes has room for 50,000 pods of 20 KiB each.
	mostBytes = 1 << 30
	// mostPods is as many as Kubernetes supports in one cluster.
	mostPods = 150_000
	wanted   = "give the output of kubectl get pods -o json"
)

func unreadable(path string, cause error) error {
	return fmt.Errorf("cannot read the pods in %s: %w", inputfile.Name(path), cause)
}

func readList(ctx context.Context, path string, stdin io.Reader) (*list, error) {
	file, err := inputfile.Open(ctx, path, stdin, mostBytes)
	if err != nil {
		return nil, unreadable(path, err)
	}
	defer file.Close()
	pods, err := decode(bufio.NewReader(file))
	if err != nil {
		return nil, unreadable(path, err)
	}
	taken := file.Modified
	if taken.IsZero() {
		taken = time.Now()
	}
	return newList(snapshot.PodList{File: inputfile.Name(path), Taken: stamp(taken), Count: len(pods)}, pods), nil
}

// decode also takes several lists in a row, as a loop over namespaces writes them.
func decode(text *bufio.Reader) (pods []*pod, err error) {
	const enough = 512
	head, err := text.Peek(enough)
	switch head = bytes.TrimSpace(head); {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case len(head) == 0:
		return nil, errors.New("it is empty; " + wanted)
	case head[0] != '{':
		return nil, errors.New("it is not a JSON object; " + wanted)
	}
	decoder := jsontext.NewDecoder(text, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for {
		var document apiObject
		if err := json.UnmarshalDecode(decoder, &document); errors.Is(err, io.EOF) {
			return distinct(pods)
		} else if err != nil {
			return nil, explain(err)
		}
		items := document.Items
		if document.Kind != "List" && document.Kind != "PodList" {
			items = []apiObject{document}
		}
		for i := range items {
			// The API server leaves the kind out of a PodList's items, and "kubectl get all" has other kinds.
			if item := &items[i]; (item.Kind == "Pod" || document.Kind == "PodList") && item.Metadata.Name != "" {
				pods = append(pods, item.pod())
			}
		}
		if len(pods) > mostPods {
			return nil, fmt.Errorf("it has more than %d pods; list one namespace", mostPods)
		}
	}
}

// distinct drops the earlier entries of a pod that is listed twice.
func distinct(listed []*pod) (pods []*pod, err error) {
	at := make(map[identity]int, len(listed))
	for _, p := range listed {
		if i, twice := at[p.identity()]; twice {
			pods[i] = p
		} else {
			at[p.identity()], pods = len(pods), append(pods, p)
		}
	}
	if len(pods) == 0 {
		return nil, errors.New("it lists no pod; " + wanted + ", with -n NAMESPACE or -A")
	}
	return pods, nil
}

// explain words a decoder's error without any of the file's text, which may be a secret.
func explain(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("it is cut short")
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("it is not JSON at byte %d; %s", syntax.ByteOffset, wanted)
	}
	if meaning, ok := errors.AsType[*json.SemanticError](err); ok {
		// Only the fields that are used can fail so, and their names are Kubernetes' own.
		return fmt.Errorf("%s does not have the type or form that Kubernetes gives it; %s", cmp.Or(string(meaning.JSONPointer), "a value"), wanted)
	}
	return err
}
