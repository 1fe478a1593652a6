package measure

import (
	"testing"

	"github.com/kdoctor/kdoctor/snapshot"
)

// lookedUp is a log whose end was first sampled now, at 600, with the answers to some lookups by time.
func lookedUp(entries ...snapshot.TimeIndexEntry) *Partition {
	return &Partition{End: 600, Log: &snapshot.Partition{Seen: now, End: agesAndOffsets(0, 600), TimeIndex: entries}}
}

// firstSince is the answer that the first record since one age has an offset, and another age.
func firstSince(asked int, offset int64, age int) snapshot.TimeIndexEntry {
	return snapshot.TimeIndexEntry{Asked: ago(asked), Offset: offset, Stamp: ago(age)}
}

// noneSince is the answer that no record is that new.
func noneSince(asked int, end int64) snapshot.TimeIndexEntry {
	return snapshot.TimeIndexEntry{Asked: ago(asked), Offset: end}
}

func TestTheLogEndOfAMinuteAgo(t *testing.T) {
	for name, c := range map[string]struct {
		log  *Partition
		want int64
	}{
		"records came evenly since a lookup":             {lookedUp(firstSince(120, 399, 120)), 500},
		"the next record came only later":                {lookedUp(firstSince(120, 399, 30)), 399},
		"none had come when it was asked":                {lookedUp(noneSince(120, 590)), 590},
		"the only lookup is later":                       {lookedUp(firstSince(30, 399, 30)), 399},
		"the next lookup is later than the first sample": {lookedUp(firstSince(120, 399, 120), firstSince(-60, 5000, -60)), 500},
	} {
		shouldBe(t, name, c.log.EndAt(ago(60)), c.want)
	}
}

func TestWhenARecordArrived(t *testing.T) {
	for name, c := range map[string]struct {
		log   *Partition
		age   int
		dated bool
	}{
		"a lookup found it":                        {lookedUp(firstSince(120, 500, 90)), 90, true},
		"it lies halfway from a lookup to the end": {lookedUp(firstSince(120, 400, 120)), 60, true},
		"it is older than the only lookup":         {lookedUp(firstSince(120, 550, 120)), 120, true},
		"it came after a lookup that found none":   {lookedUp(noneSince(120, 500)), 120, true},
		"there is no lookup":                       {lookedUp(), 0, false},
	} {
		arrived, dated := c.log.ArrivedAt(500)
		shouldBe(t, name, arrived, ago(c.age))
		shouldBe(t, name, dated, c.dated)
	}
}

func TestThePresentProduceRate(t *testing.T) {
	purged := lookedUp()
	purged.Start, purged.Log.End = 600, agesAndOffsets(20, 400, 19, 410, 1, 590, 0, 600)
	for name, c := range map[string]struct {
		log  *Partition
		want int
	}{
		"a log began with 600 records in 10 s":                        {lookedUp(firstSince(120, 0, 10)), 60},
		"an older log had 300 in the last minute":                     {lookedUp(firstSince(120, 300, 10)), 5},
		"a log gets 10 a second, and is purged as soon as it is read": {purged, 10},
	} {
		rate, _ := c.log.produceRate()
		shouldBe(t, name, int(rate), c.want)
	}
}
