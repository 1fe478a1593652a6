package history

import (
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

func TestCommitsAreKeptWhateverPartitionsTheLiveGroupHas(t *testing.T) {
	log := &fakeLog{}
	log.write(time.Minute, commitOf("shop", 9, 90), commitOf("shop", 3, 30), commitOf("shop", 0, 1), commitOf("shop", 1, 10))
	log.write(time.Second, commitOf("shop", 0, 2))
	live := func(topic string, partitions ...int32) (list []snapshot.Commits) {
		for _, id := range partitions {
			list = append(list, snapshot.Commits{Topic: topic, Partition: id})
		}
		return list
	}
	for name, commits := range map[string][]snapshot.Commits{
		"none":                  nil,
		"some that are too old": live("orders", 0, 1, 2, 3, 4),
		"a gap":                 live("orders", 0, 1, 3, 9),
		"no partition 0":        live("orders", 1, 3),
		"other topics":          append(append(live("audit", 0, 1), live("orders", 0)...), live("refunds", 0, 1)...),
	} {
		h := newBench(t, anHour, log).read(Want{Name: "shop", Live: Live{Commits: commits}})
		equal(t, name, committedOffsets(h), []int64{1, 2, 10, 30, 90})
	}
}
