package checks_test

import (
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/incident"
	"github.com/kdoctor/kdoctor/report"
)

func planOf(t *testing.T, w *model, target time.Duration) (plan *report.Plan) {
	t.Helper()
	w.run()
	synctest.Test(t, func(t *testing.T) {
		snap, _, err := checks.Examine(t.Context(), &sampler{model: w, history: true, began: time.Now(), view: -1}, checks.Options{})
		if err == nil {
			plan, err = incident.Plan(snap, checks.Options{}, target)
		}
		if err != nil {
			t.Fatal(err)
		}
	})
	return plan
}

// slowModel is two members of 10 records a second each, for ten minutes on eight partitions of 5 each.
func slowModel() *model {
	w := newModel()
	w.scale(2)
	w.born = -10 * minute
	w.all(func(c *consumer) { c.speed = 10 })
	return w
}

func TestPlanFollowsTheAssignor(t *testing.T) {
	// Range gives some member two partitions until there are eight members. Each partition has 1,500 records waiting.
	plan := planOf(t, slowModel(), 30*minute)
	type row struct {
		kind                         report.OptionKind
		members, partitions, workers int
		seconds                      float64
	}
	want := []row{{report.AsItIs, 2, 8, 1, 0}, {report.MoreMembers, 8, 8, 1, 300}, {report.MorePartitions, 16, 16, 1, 200}, {report.ByKey, 2, 8, 3, 600}}
	if len(plan.Options) != len(want) || plan.MemberRateAtLeast {
		t.Fatalf("the plan is %+v", plan)
	}
	for i, o := range plan.Options {
		got := row{o.Kind, o.Members, o.Partitions, o.Workers, 0}
		if o.CatchUpSeconds != nil {
			if got.seconds = *o.CatchUpSeconds; math.Abs(got.seconds/want[i].seconds-1) < 0.05 {
				got.seconds = want[i].seconds
			}
		}
		if got != want[i] || o.MeetsTarget != (i > 0) {
			t.Errorf("got %+v, want %+v", got, want[i])
		}
	}
}

func TestNoCountOfMembersOrPartitionsCuresAHotKey(t *testing.T) {
	w := slowModel()
	w.topics[0].settings.Retention = time.Hour
	w.topics[0].rate = func(partition int, _ time.Duration) float64 {
		return map[bool]float64{true: 15, false: 1}[partition == 0]
	}
	for _, o := range planOf(t, w, 30*minute).Options {
		if never := o.Kind != report.ByKey; (o.CatchUpSeconds == nil) != never || o.RetentionWins != never {
			t.Errorf("%+v", o)
		}
	}
}

func TestAMemberThatKeepsUpHasNotShownItsCapacity(t *testing.T) {
	plan := planOf(t, newModel(), 30*minute)
	if !plan.MemberRateAtLeast || math.Abs(*plan.MemberRate-10) > 0.5 || len(plan.Options) != 1 || *plan.Options[0].CatchUpSeconds != 0 {
		t.Errorf("the plan is %+v", plan)
	}
}

func TestPlanNamesACauseThatCapacityDoesNotCure(t *testing.T) {
	w := newModel()
	w.consumers[0].blocked = since(-3 * minute)
	plan := planOf(t, w, 30*minute)
	if !strings.HasPrefix(plan.Notes[0], "Cure poll/stalled first") || len(plan.Options) != 1 || plan.Options[0].CatchUpSeconds != nil {
		t.Errorf("the plan is %+v", plan)
	}
}

func TestPlanAgreesWithLagGrowing(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(realSnapshots, "*.snapshot.json.gz"))
	compared := 0
	for _, path := range paths {
		snap := load(t, path)
		plan, err := incident.Plan(snap, checks.Options{}, 30*minute)
		if err != nil {
			t.Fatal(err)
		}
		findings := judge(t, snap)[0].Findings
		i := slices.IndexFunc(findings, func(f report.Finding) bool { return f.Rule == "lag/growing" })
		if i < 0 {
			continue
		}
		rate, _ := findings[i].Evidence["member_rate"].Float()
		if needed, sized := findings[i].Evidence["members_needed"].Float(); sized {
			if compared++; plan.MemberRate == nil || math.Abs(*plan.MemberRate-rate) > 0.002 || *plan.MembersNeeded != int(needed) {
				t.Errorf("%s: check has %v members at %v records/s, and the plan is %+v", filepath.Base(path), needed, rate, plan)
			}
		}
	}
	if compared == 0 {
		t.Error("no snapshot is of a group that is too small")
	}
}
