package collect_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kdoctor/kdoctor/snapshot"
)

func TestARiseOfTrafficBeforeABacklogIsDated(t *testing.T) {
	// The rungs around this rise are 2 and 5 minutes old.
	const rise = 200 * time.Second
	for name, c := range map[string]struct {
		before time.Duration
		unread int64
		dated  bool
	}{
		"it rose, and the group is 40 s behind": {time.Second, 120, true},
		"it rose, and the group keeps up":       {time.Second, 6, false},
		"it was level":                          {time.Second / 9, 120, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var ages []time.Duration
				for age := 8 * time.Minute; age > 0; age -= time.Second / 9 {
					if ages = append(ages, age); age > rise {
						age -= c.before - time.Second/9
					}
				}
				p := newPastTopic(t, named("billing"), ages)
				var offsets kadm.Offsets
				offsets.AddOffset("orders", 0, int64(len(ages)/3)-c.unread, -1)
				must(t, kadm.NewClient(p.client).CommitAllOffsets(t.Context(), "billing", offsets))
				near := func(e snapshot.TimeIndexEntry) bool { return (time.Since(e.Asked.UTC()) - rise).Abs() < 30*time.Second }
				equal(t, "a lookup near the rise", slices.ContainsFunc(sample(t, p.collector).Topic("orders").Partitions[0].TimeIndex, near), c.dated)
			})
		})
	}
}
