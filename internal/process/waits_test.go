package process

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

// These hold, on a fake clock, the waits that could make the blocked-poll scenario overrun its time.

func TestAMemberPollsAgainOnlyOnceItsLeaveHasEnded(t *testing.T) {
	const leaveTakes = 300 * time.Millisecond
	for name, c := range map[string]struct {
		batch, want time.Duration
		left        bool
	}{
		"the batch ends within the limit": {pollLimit - time.Millisecond, pollLimit - time.Millisecond, false},
		"it ends during the leave":        {pollLimit + time.Millisecond, pollLimit + leaveTakes, true},
		"it ends after the leave":         {hangTime, hangTime, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began, left := time.Now(), false
				stop := startPollTimer(pollLimit, func() {
					time.Sleep(leaveTakes)
					left = true
				})
				time.Sleep(c.batch)
				stop()
				if took := time.Since(began); took != c.want || left != c.left {
					t.Errorf("it polled again after %v, having left: %t; want %v and %t", took, left, c.want, c.left)
				}
				if time.Sleep(time.Minute); left != c.left {
					t.Error("it left after its next poll")
				}
			})
		})
	}
}

func TestAHungCallHoldsUpNeitherTheRolloutNorTheEnd(t *testing.T) {
	const midway = hangTime / 2
	for name, c := range map[string]struct {
		member    string
		meanwhile func(o *Orders, stopMember func())
		want      time.Duration
	}{
		"it hangs for its whole time while the member runs": {FaultyMember, func(*Orders, func()) {}, hangTime},
		"it ends when the member is stopped":                {FaultyMember, func(_ *Orders, stop func()) { stop() }, midway},
		"it ends when the fault is taken out":               {FaultyMember, func(o *Orders, _ func()) { o.takeFaultOut() }, midway},
		"the calls of another member do not hang":           {"orders-1", func(*Orders, func()) {}, handlerTime},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				o := &Orders{group: &group{feed: &feed{stage: &Stage{ctx: t.Context()}}}}
				running, stop := context.WithCancel(t.Context())
				defer stop()
				o.letFaultIn()
				began := time.Now()
				time.AfterFunc(midway, func() { c.meanwhile(o, stop) })
				o.call(running, c.member)
				if took := time.Since(began); took != c.want {
					t.Errorf("the call took %v, want %v", took, c.want)
				}
			})
		})
	}
}

func TestAHangThatCostNoEvictionLengthensNeitherPhase(t *testing.T) {
	began := time.Now()
	first, second := began.Add(time.Second), began.Add(time.Second+hangEvery)
	for name, c := range map[string]struct{ evicted, want time.Time }{
		"the first hang evicts":         {first.Add(pollLimit), first},
		"only the second does":          {second.Add(pollLimit), second},
		"an eviction precedes any hang": {first.Add(-time.Millisecond), began},
	} {
		o := &Orders{began: began, hangs: []time.Time{first, second}, evictions: map[string][]time.Time{FaultyMember: {c.evicted}}}
		if got := o.sickSince(); !got.Equal(c.want) {
			t.Errorf("%s: the sick phase begins after %v, want %v", name, got.Sub(began), c.want.Sub(began))
		}
	}
}
