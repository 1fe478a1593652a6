package collect

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/kdoctor/kdoctor/snapshot"
)

// Load would hide it if pieces failed, by reading the file whole.
func TestWhatEncodeWritesIsDecodedInPieces(t *testing.T) {
	want := &snapshot.Snapshot{Version: snapshot.Version, Started: 1, Taken: 2, Topics: []snapshot.Topic{{Name: "a"}, {Name: "b"}}}
	for i, size := range []int{10, pieceBytes / 2, 10, pieceBytes / 2, 2 * pieceBytes, 10} {
		denied := snapshot.Access{Status: snapshot.StatusDenied, Reason: strings.Repeat("x", size)}
		want.Groups = append(want.Groups, snapshot.Group{Name: fmt.Sprint(i), Described: denied, Pods: []snapshot.Pod{{Name: "a"}, {Name: "b"}}})
	}
	data, err := Encode(want)
	if err != nil {
		t.Fatal(err)
	}
	if got := decodeInPieces(bytes.NewReader(data)); !reflect.DeepEqual(got, want) {
		t.Errorf("got %.40v", got)
	}
	if got := decodeInPieces(bytes.NewReader(data[:len(data)-3])); got != nil {
		t.Error("it took a text that is cut short")
	}
}
