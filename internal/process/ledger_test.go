package process

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

var always = span{to: time.Now().AddDate(1, 0, 0)}

func TestLedgerCountsEachKindOfHarm(t *testing.T) {
	// Records 0, 1 and 2 belong to one account, and 3 to another.
	for name, c := range map[string]struct {
		finished []int
		want     Delivery
	}{
		"in order":             {[]int{0, 1, 2, 3}, Delivery{}},
		"accounts overtake":    {[]int{3, 0, 1, 2}, Delivery{}},
		"one skipped":          {[]int{0, 2, 3}, Delivery{Lost: 1}},
		"swapped":              {[]int{0, 2, 1, 3}, Delivery{OutOfOrder: 1}},
		"the last twice":       {[]int{0, 1, 2, 2, 3}, Delivery{Repeated: 1}},
		"replayed":             {[]int{0, 1, 2, 0, 1, 2, 3}, Delivery{Repeated: 3, OutOfOrder: 2}},
		"a repeat hides a gap": {[]int{0, 1, 1, 3}, Delivery{Lost: 1, Repeated: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLedger()
			records := []*kgo.Record{l.issue(7), l.issue(7), l.issue(7), l.issue(8)}
			for _, i := range c.finished {
				l.finish(records[i], time.Now())
			}
			if got := l.delivery(always); got != c.want {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
			if now, then := l.backlog(), l.backlogAt(always.to); now != c.want.Lost || then != c.want.Lost {
				t.Errorf("the backlog is %d, and %d in hindsight; want %d", now, then, c.want.Lost)
			}
			l.restart()
			if got := l.delivery(always); got != (Delivery{Lost: len(records)}) {
				t.Errorf("after a restart: %+v", got)
			}
		})
	}
}

func TestLedgerIgnoresOtherPeoplesRecords(t *testing.T) {
	l := newLedger()
	l.issue(1)
	for _, value := range []string{"", "hello", "hello, world"} {
		l.finish(kgo.StringRecord(value), time.Now())
	}
	if got := l.delivery(always); got != (Delivery{Lost: 1}) {
		t.Errorf("got %+v", got)
	}
}
