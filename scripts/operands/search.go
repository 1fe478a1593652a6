package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"slices"
	"sync"

	"github.com/natefinch/atomic"
	"golang.org/x/sync/errgroup"
)

// A trial finds the operands that tests catch.
type trial struct {
	mu       sync.Mutex
	operands []operand
}

// search sets caughtBy of each operand that a test catches. It tries the test
// that caught an operand before, and then those in which it decides, cheapest first.
func search(o options, operands []operand, tests []test) error {
	before, err := readCache(o.cache)
	if err != nil {
		return err
	}
	slices.SortStableFunc(tests, func(a, b test) int { return cmp.Compare(a.cost, b.cost) })
	for id := 0; o.trust && id < len(operands); id++ {
		operands[id].caughtBy = before[operands[id].key]
	}
	tr := trial{operands: operands}
	var jobs errgroup.Group
	jobs.SetLimit(o.jobs)
	for _, t := range tests {
		for _, id := range t.deciding {
			if !o.trust && before[operands[id].key] == t.String() {
				jobs.Go(func() error { tr.bisect(t, []int{id}); return nil })
			}
		}
	}
	_ = jobs.Wait() // no job returns an error
	for i, t := range tests {
		jobs.Go(func() error { tr.try(t, o.together); return nil })
		if (i+1)%100 == 0 {
			log.Printf("tried %d of %d tests", i+1, len(tests))
			_ = tr.save(o.cache) // for a run that is interrupted; the last save reports a failure
		}
	}
	_ = jobs.Wait()
	return tr.save(o.cache)
}

// try switches off the operands that decide in the test and are not yet caught.
// Most runs pass, so several operands share one. They are taken from far apart,
// where one is least likely to hide another.
func (tr *trial) try(t test, together int) {
	tr.mu.Lock()
	open := slices.DeleteFunc(slices.Clone(t.deciding), func(id int) bool { return tr.operands[id].caughtBy != "" })
	tr.mu.Unlock()
	runs := make([][]int, (len(open)+together-1)/together)
	for i, id := range open {
		runs[i%len(runs)] = append(runs[i%len(runs)], id)
	}
	for _, off := range runs {
		tr.bisect(t, off)
	}
}

// bisect counts an operand as caught only if the test fails with no other switched off.
func (tr *trial) bisect(t test, off []int) {
	switch {
	case !t.fails(off):
	case len(off) > 1:
		tr.bisect(t, off[:len(off)/2])
		tr.bisect(t, off[len(off)/2:])
	default:
		tr.mu.Lock()
		defer tr.mu.Unlock()
		tr.operands[off[0]].caughtBy = t.String()
	}
}

// readCache gives, by an operand's key, the test that last caught it.
func readCache(path string) (map[string]string, error) {
	caughtBy := map[string]string{}
	encoded, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(encoded, &caughtBy)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("reading the cache %s: %w", path, err)
	}
	return caughtBy, nil
}

// save keeps what runs on other files have found, also in the meantime.
func (tr *trial) save(path string) error {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	caughtBy, err := readCache(path)
	if err != nil {
		return err
	}
	for _, o := range tr.operands {
		if o.caughtBy != "" {
			caughtBy[o.key] = o.caughtBy
		}
	}
	encoded, _ := json.MarshalIndent(caughtBy, "", " ")
	return atomic.WriteFile(path, bytes.NewReader(encoded))
}
