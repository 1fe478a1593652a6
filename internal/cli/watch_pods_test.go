package cli

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kdoctor/kdoctor/collect/pods"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

func TestAWatchFollowsItsPods(t *testing.T) {
	const one, two = `{"kind":"Pod","metadata":{"name":"a"}}`, `{"kind":"Pod","metadata":{"name":"b"}}`
	path := filepath.Join(t.TempDir(), "pods.json")
	write := func(text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(one)
	file, err := pods.Read(t.Context(), path, nil)
	if err != nil {
		t.Fatal(err)
	}
	var snap snapshot.Snapshot
	examine := followingPods(file, func(context.Context) (*report.Report, error) {
		file.AddTo(&snap)
		return &report.Report{Groups: make([]report.Group, 1)}, nil
	})
	for _, step := range []struct {
		text  string
		count int
		cut   bool
	}{{one[:9], 1, true}, {one + two, 2, false}} {
		write(step.text)
		r, err := examine(t.Context())
		if err != nil || snap.PodList.Count != step.count || strings.Contains(strings.Join(r.Groups[0].Notes, ""), "cut short") != step.cut {
			t.Errorf("%s: %d pods, %+v, %v", step.text, snap.PodList.Count, r, err)
		}
	}
}
