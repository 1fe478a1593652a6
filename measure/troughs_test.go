package measure

import (
	"testing"

	"github.com/kdoctor/kdoctor/snapshot"
)

// troughsOf is a partition with commits so many seconds apart, the last one now, that left some lags.
// It is sent ten records a second, and before its last two gaps as many as are given.
func troughsOf(apart, earlyRate int, lags ...int64) (partitionSet, []trough) {
	p, end := &Partition{Log: &snapshot.Partition{}}, int64(1000)
	var troughs []trough
	for i, lag := range lags {
		at, rate := ago((len(lags)-1-i)*apart), earlyRate
		if i >= len(lags)-2 {
			rate = 10
		}
		end += int64(rate * apart)
		p.Log.End, p.Moves = append(p.Log.End, snapshot.Point{At: at, Offset: end}), append(p.Moves, snapshot.Point{At: at, Offset: end - lag})
		troughs = append(troughs, trough{at, lag})
	}
	return partitionSet{p}, troughs
}

func TestTheDirectionOfSomeTroughs(t *testing.T) {
	// At ten records a second, a change of 20 counts, and one of less than 5 is none.
	for name, c := range map[string]struct {
		apart, earlyRate int
		lags             []int64
		direction        Direction
		proven           bool
	}{
		"a rise over 50 s":                       {10, 10, []int64{100, 110, 120, 130, 140, 150}, Growing, true},
		"a rise over 20 s may be a burst":        {4, 10, []int64{100, 110, 120, 130, 140, 150}, Growing, false},
		"so may one between two commits":         {60, 10, []int64{100, 200}, Growing, false},
		"a rise of a second's traffic in 50 s":   {10, 10, []int64{100, 102, 104, 106, 110, 112}, Steady, true},
		"the same rise in 10 s":                  {2, 10, []int64{100, 102, 104, 106, 110, 112}, Undecided, false},
		"a fall, and then a rise":                {10, 10, []int64{100, 110, 50, 60, 140, 150}, Undecided, false},
		"a rise, and level for 20 s":             {10, 10, []int64{100, 100, 140, 140, 142, 143}, Undecided, false},
		"a rise, and level for 40 s":             {20, 10, []int64{100, 100, 140, 140, 142, 143}, Steady, true},
		"a peak has passed, and lag rises again": {10, 10, []int64{100, 100, 130, 200, 150, 160}, Undecided, false},
		"a rise under a burst that has ended":    {10, 200, []int64{100, 100, 400, 400, 470, 480}, Undecided, false},
		"a steep rise with one large batch":      {20, 10, []int64{11, 55, 158, 160, 284}, Growing, true},
		"a slight rise with one late commit":     {20, 10, []int64{100, 110, 158, 160, 200}, Steady, true},
		"a steep rise that has ended":            {20, 10, []int64{11, 55, 158, 160, 162}, Steady, true},
		"a fall":                                 {10, 10, []int64{200, 190, 180, 170, 160, 150}, Shrinking, true},
		"a fall that has ended":                  {10, 10, []int64{200, 200, 100, 100, 100, 100}, Steady, true},
		"a fall of a second's traffic":           {10, 10, []int64{110, 108, 106, 104, 102, 100}, Steady, true},
		"level for 10 s":                         {2, 10, []int64{100, 100, 100, 100, 100, 100}, Steady, true},
		"level for 5 s":                          {1, 10, []int64{100, 100, 100, 100, 100, 100}, Undecided, false},
	} {
		set, troughs := troughsOf(c.apart, c.earlyRate, c.lags...)
		trend := set.compare(troughs, caughtUpWithin)
		shouldBe(t, name, Trend{Direction: trend.Direction, Proven: trend.Proven}, Trend{Direction: c.direction, Proven: c.proven})
	}
}

func TestLagLeavesOutWhatATransactionHoldsBack(t *testing.T) {
	base := func() *Partition {
		p := derivedAt(100)().Partitions[0]
		p.readsCommitted, p.Log.Stable = true, agesAndOffsets(5, 520)
		return p
	}
	checkVariants(t, base, func(p *Partition) int64 { return partitionSet{p}.lagAt(now) }, []variant[*Partition, int64]{
		{"the consumer was seen to wait at the stable offset", nil, 20},
		{"it was not, and may read uncommitted records", func(p *Partition) { p.readsCommitted = false }, 100},
		{"the stable offset was sampled only later", func(p *Partition) { p.Log.Stable[0].At = ago(-1) }, 100},
	})
}
