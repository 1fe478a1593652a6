package checks_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/incident"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

// row is a fault or a deploy that a timeline must tell of: its rule or kind, a part of its summary, and its period.
type row struct {
	what, says   string
	began, ended time.Duration
}

// rowError is a commit interval, and the second that the model's rebalances take on top.
const rowError = 7 * second

func (r row) fits(e report.Entry) bool {
	near := func(at *time.Time, want time.Duration) bool {
		return at != nil && (snapshot.At(*at).Sub(epoch)-want).Abs() <= rowError
	}
	return (e.Rule == r.what || string(e.Kind) == r.what) && strings.Contains(e.Summary, r.says) && near(&e.Began, r.began) && near(e.Ended, r.ended)
}

// killAndReplace kills a member, whose successor starts at once.
func killAndReplace(w *model, member int, at time.Duration) {
	w.consumers[member].crashes, w.consumers[member].runs = true, between(-forever, at)
	w.add("orders-9", since(at+second))
}

// restarting is down for 10 s of each period within a span.
func restarting(period time.Duration, within when) when {
	return func(t time.Duration) bool { return !every(period, 10*second, within)(t) }
}

// replaceAll stops the members that run, all within 8 s, and starts as many under new names.
func replaceAll(w *model, release string, at time.Duration) {
	for i, old := range slices.Clone(w.consumers[len(w.consumers)-4:]) {
		stops, ran := at+time.Duration(i)*2*second, old.runs
		old.runs = func(t time.Duration) bool { return t < stops && ran(t) }
		w.add(fmt.Sprint(release, "-", i+1), since(stops+second))
	}
}

var pasts = []struct {
	name  string
	stage func(w *model)
	rows  []row
}{
	{"a member hangs, and its restart halts the others", func(w *model) {
		// The model counts a session from the last poll.
		w.consumers[1].blocked, w.consumers[1].session = since(-20*minute), 2*minute+45*second
		killAndReplace(w, 1, -18*minute)
	}, []row{{"poll/stalled", "orders-2 on", -20 * minute, -18*minute + 45*second}, {"halt", "orders-2 on", -18 * minute, -18*minute + 45*second}}},
	{"a healthy member is killed", func(w *model) { killAndReplace(w, 1, -18*minute) },
		[]row{{"halt", "halts 3 working members, probably waiting for orders-2", -18 * minute, -18*minute + 45*second}}},
	{"a hung member holds up a scale-out, and recovers", func(w *model) {
		w.consumers[1].blocked = between(-20*minute, -17*minute)
		w.add("orders-5", since(-18*minute))
	}, []row{{"poll/stalled", "orders-2 on", -20 * minute, -17 * minute}, {"halt", "orders-2 on 10.0.0.2 to rejoin", -18 * minute, -17 * minute}}},
	{"all hang, and a restart of one waits for the others", func(w *model) {
		w.all(func(c *consumer) { c.blocked = between(-20*minute, -17*minute) })
		killAndReplace(w, 1, -19*minute)
	}, []row{{"poll/stalled", "all 4 members", -20 * minute, -17 * minute}}},
	{"one hangs, and later all do", func(w *model) {
		w.all(func(c *consumer) { c.blocked = between(-18*minute, -16*minute) })
		w.consumers[0].blocked = between(-20*minute, -16*minute)
	}, []row{
		{"poll/stalled", "orders-1 on", -20 * minute, -16 * minute}, {"poll/stalled", "orders-2 on", -18 * minute, -16 * minute},
		{"poll/stalled", "orders-3 on", -18 * minute, -16 * minute}, {"poll/stalled", "orders-4 on", -18 * minute, -16 * minute},
	}},
	{"five of eight hang", func(w *model) {
		w.scale(8)
		for _, c := range w.consumers[:5] {
			c.blocked = between(-20*minute, -18*minute)
		}
	}, []row{{"poll/stalled", "5 members have", -20 * minute, -18 * minute}}},
	{"one member restarts every minute, and later another", func(w *model) {
		w.consumers[0].runs, w.consumers[1].runs = restarting(minute, between(-28*minute, -22*minute)), restarting(minute, between(-19*minute, -14*minute))
	}, []row{
		{"restarts", "orders-1 on 10.0.0.1 keeps", -28 * minute, -23*minute + 10*second}, {"restarts", "orders-2 on 10.0.0.2 keeps", -19 * minute, -15*minute + 10*second},
		{"rebalance/frequent", "12 rebalances", -28 * minute, -23*minute + 10*second}, {"rebalance/frequent", "10 rebalances", -19 * minute, -15*minute + 10*second},
	}},
	{"each restart has a new name", func(w *model) {
		w.consumers[3].runs = between(-forever, -20*minute)
		for i := range 5 {
			began := -20*minute + time.Duration(i)*minute
			w.add(fmt.Sprint("pod-", i), between(began+10*second, began+minute))
		}
		w.add("pod-5", since(-15*minute+10*second))
	}, []row{{"restarts", "members keep leaving", -20 * minute, -15 * minute}, {"rebalance/frequent", "11 rebalances", -20 * minute, -15 * minute}}},
	{"a release, its rollback and a fix", func(w *model) {
		for i, release := range []string{"v2", "v1", "v3"} {
			replaceAll(w, release, time.Duration(4*i-20)*minute)
		}
	}, []row{{"deploy", "4 members leave", -20 * minute, -20*minute + 7*second}, {"deploy", "4 members leave", -16 * minute, -16*minute + 7*second}, {"deploy", "4 members leave", -12 * minute, -12*minute + 7*second}}},
}

func TestEachRowIsTrueForItsSpan(t *testing.T) {
	for _, past := range pasts {
		t.Run(past.name, func(t *testing.T) {
			t.Parallel()
			w := newModel()
			past.stage(w)
			left := slices.DeleteFunc(timelineOf(t, w, allEvidence).Entries, func(e report.Entry) bool {
				return (!e.IsFault() && e.Kind != report.DeployEntry) || strings.HasPrefix(e.Rule, "timeout/") // the first case has a long session
			})
			for _, r := range past.rows {
				if i := slices.IndexFunc(left, r.fits); i >= 0 {
					left = slices.Delete(left, i, i+1)
				} else {
					t.Errorf("no row is %+v", r)
				}
			}
			for _, e := range left {
				t.Errorf("a row too many: %s %s from %s to %v: %s", e.Kind, e.Rule, snapshot.At(e.Began).Sub(epoch), e.Ended, e.Summary)
			}
		})
	}
}

func TestANewRowBeginsWhenAnotherMemberIsEvicted(t *testing.T) {
	w := newModel()
	w.all(func(c *consumer) { c.limit = minute })
	w.consumers[0].blocked = every(2*minute, 80*second, between(-28*minute, -24*minute))
	w.consumers[2].blocked = every(2*minute, 80*second, between(-22*minute, -14*minute))
	loops := told(t, timelineOf(t, w, allEvidence), "poll/evictions", 2)
	for i, want := range []row{{"poll/evictions", "orders-1", -28 * minute, -26*minute + 80*second}, {"poll/evictions", "orders-3", -22 * minute, -16*minute + 80*second}} {
		if !want.fits(loops[i]) {
			t.Errorf("got %+v, want %+v", loops[i], want)
		}
	}
}

func TestEachRunTellsTheSamePast(t *testing.T) {
	w := newModel()
	w.topics[0].rate = func(partition int, at time.Duration) float64 {
		return float64(1 + (partition+int(at.Abs()/(7*second)))%5)
	}
	w.consumers[1].blocked = since(-5 * minute)
	killAndReplace(w, 1, -3*minute)
	w.run()
	span := func(time.Time) (report.Span, error) {
		return report.Span{From: epoch.Add(-10 * minute).UTC(), Until: epoch.Add(-30 * second).UTC()}, nil
	}
	var first *report.Incident
	for later := time.Duration(0); later < 40*second; later += 4100 * time.Millisecond {
		synctest.Test(t, func(t *testing.T) {
			s := &sampler{model: w, history: true, began: time.Now(), view: -1}
			time.Sleep(later)
			snap, err := incident.ExaminePast(t.Context(), s, checks.Options{}, span)
			if err != nil {
				t.Fatal(err)
			}
			got, err := incident.Timeline(snap, checks.Options{}, span)
			if err != nil || got.Impact.DelayedRecords == 0 {
				t.Fatalf("%+v, %v", got, err)
			}
			if first == nil {
				first = got
			} else if diff := cmp.Diff(first, got); diff != "" {
				t.Errorf("%s later:\n%s", later, diff)
			}
		})
	}
}
