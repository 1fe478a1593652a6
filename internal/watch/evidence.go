package watch

import (
	"context"
	"errors"
	"sync"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/collect"
)

var errNoGroup = errors.New("no such group is being watched")

// Evidence is a sampler whose snapshot other goroutines may read between two samples.
// A copy for them would double the memory of a watch, and most are never asked for one.
type Evidence struct {
	checks.Sampler
	Given checks.Given
	// changing lets a sample go before the readers that wait, so that it waits for one at most.
	changing sync.RWMutex
}

// Sample takes a sample.
func (e *Evidence) Sample(ctx context.Context) error {
	e.changing.Lock()
	defer e.changing.Unlock()
	return e.Sampler.Sample(ctx)
}

// Of gives one group's snapshot, as --save writes it. It waits for a sample that is under way.
func (e *Evidence) Of(group string) ([]byte, error) {
	e.changing.RLock()
	defer e.changing.RUnlock()
	part := collect.Excerpt(e.Given.AddTo(e.Snapshot()), group)
	if part == nil {
		return nil, errNoGroup
	}
	return collect.Encode(part)
}
