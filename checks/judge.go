package checks

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/rules"
	"github.com/kdoctor/kdoctor/snapshot"
)

// Judge gives the report on a snapshot. It fails with [ErrNothingJudged], or on
// the baseline of another cluster.
func Judge(snap *snapshot.Snapshot, options Options) (*report.Report, error) {
	options = options.withDefaults()
	if err := options.Baseline.fits(snap.Cluster); err != nil {
		return nil, err
	}
	return conclude(snap, options, InParallel(subjects(snap), func(s measure.Subject) report.Group {
		d := diagnose(snap, s, options)
		defer d.release()
		return d.report()
	}))
}

// conclude makes a report of the entries for all of a snapshot's subjects.
func conclude(snap *snapshot.Snapshot, options Options, groups []report.Group) (*report.Report, error) {
	result := &report.Report{Schema: report.Schema, Verdict: report.Pass, Notes: []string{}, SharedCauses: SharedCauses(groups), Groups: groups}
	if snap.Taken != 0 {
		result.Time, result.ClusterID = new(snap.Taken.UTC()), orNull(snap.Cluster.ID)
		result.ObservedSeconds = snap.Taken.Sub(snap.Started).Seconds()
	}

	judged, reason := false, "there is no group or consumer to judge"
	for i := range result.Groups {
		group := &result.Groups[i]
		result.Verdict = result.Verdict.Worse(group.Verdict)
		judged = judged || slices.ContainsFunc(group.Rules, func(r report.RuleResult) bool { return r.Status != report.Skipped })
		if len(group.Rules) > 0 {
			reason = group.Rules[0].Rule + ": " + group.Rules[0].Reason
		}
	}
	if !judged {
		if snap.Taken == 0 && len(snap.Consumers) == 0 && snap.Log.Given() && !slices.ContainsFunc(result.Groups, usedLog) {
			reason = silentLogs(&snap.Log)
		}
		return nil, fmt.Errorf("%w (%s)", ErrNothingJudged, reason)
	}
	result.Notes = append(result.Notes, slices.Concat(logNotes(&snap.Log), unusedFileNotes(snap, groups), options.Policy.notes(result.Groups, snap.Taken))...)
	if result.GroupsMayBeHidden = snap.Cluster.HidesGroups; result.GroupsMayBeHidden {
		result.Notes = append(result.Notes, "Brokers list only the groups that this login may describe, so there may be others. Describe on the cluster would list them all.")
	}
	if listing := snap.Cluster.Listing; listing.Status != "" && !listing.OK() {
		result.Notes = append(result.Notes, "Some groups may be missing: "+listing.Reason+".")
		if options.FailOn != Never {
			result.Verdict = result.Verdict.Worse(report.Inconclusive)
		}
	}
	return result, nil
}

// InParallel maps a list on every core, keeping its order.
func InParallel[T, U any](items []T, to func(T) U) []U {
	mapped := make([]U, len(items))
	var taken atomic.Int64
	var workers sync.WaitGroup
	for range min(len(items), runtime.GOMAXPROCS(0)) {
		workers.Go(func() {
			for i := taken.Add(1) - 1; i < int64(len(items)); i = taken.Add(1) - 1 {
				mapped[i] = to(items[i])
			}
		})
	}
	workers.Wait()
	return mapped
}

// diagnosis is what the rules make of one group.
type diagnosis struct {
	options Options
	group   *measure.Group
	// byOtherClocks is the same group under each further reading of the clocks.
	byOtherClocks []*measure.Group
	// outcomes has one entry for each of options.Rules, and otherOutcomes the same for the last of byOtherClocks.
	outcomes, otherOutcomes []rules.Outcome
	// found is memory for a list of findings, which each step uses anew.
	found    []rules.Finding
	findings []report.Finding
	// solved says that a critical cause of lag is established, so that there
	// is no point in waiting for the remaining rules.
	solved bool
}

func diagnose(snap *snapshot.Snapshot, subject measure.Subject, options Options) *diagnosis {
	// A flag beats the policy file.
	expected := options.Policy.expectationOf(subject.Name)
	expected.Members = cmp.Or(options.ExpectMembers, expected.Members)
	subject.Client, subject.RunsEvery, subject.Earlier = cmp.Or(options.Client, expected.client), expected.RunsEvery, options.Baseline.earlier(subject.Name)
	d := released.Get().(*diagnosis)
	d.options, d.group = options, measure.Derive(snap, subject)
	d.outcomes = d.runRules(d.outcomes, d.group, expected.Expected)
	for _, reading := range d.group.Clock.Others {
		subject.Clock = &reading
		other := measure.Derive(snap, subject)
		d.byOtherClocks = append(d.byOtherClocks, other)
		d.otherOutcomes = d.runRules(d.otherOutcomes, other, expected.Expected)
		d.outcomes = rules.ByEitherClock(d.outcomes, d.otherOutcomes)
	}
	found := d.found[:0]
	for _, out := range d.outcomes {
		for _, f := range out.Findings {
			f.Fingerprint, f.Origin = fingerprint(subject.Name, &f.Finding), f.OriginIn(d.group)
			d.excuse(&f.Finding)
			known := options.Baseline.severity(subject.Name, f.Fingerprint) >= f.Severity
			d.solved = d.solved || (!out.Pending && f.Severity == report.Critical && f.Excused == nil && !known && f.HoldsBack())
			found = append(found, f)
		}
	}
	d.solved = d.solved && !rules.Unexplained(d.group, found)
	d.findings = settleEdits(fold(found))
	return d
}

// release ends the diagnosis, so that the next can use its memory. Its report stays valid.
func (d *diagnosis) release() {
	d.group.Release()
	for _, other := range d.byOtherClocks {
		other.Release()
	}
	*d = diagnosis{outcomes: d.outcomes, otherOutcomes: d.otherOutcomes, found: d.found}
	released.Put(d)
}

var released = sync.Pool{New: func() any { return new(diagnosis) }}

// runRules gives an outcome for each of options.Rules, in the memory of an earlier list.
func (d *diagnosis) runRules(outcomes []rules.Outcome, g *measure.Group, expected rules.Expected) []rules.Outcome {
	options := &d.options
	in := rules.Input{
		Group: g, Thresholds: options.Thresholds, Expected: expected, Shared: new(rules.Shared), Found: d.found[:0],
		Named: slices.Contains(g.Snapshot.Named, g.Name) || expected.Where != "", RunningAssignors: options.RunningAssignors,
	}
	outcomes = slices.Grow(outcomes[:0], len(options.Rules))[:len(options.Rules)]
	for i, rule := range options.Rules {
		outcomes[i] = rule.LookInside(in, rule.Run(in))
		// Against a baseline, falling behind is critical, so not knowing the trend is no pass.
		if options.Baseline != nil && rule.ID == fallingBehind && outcomes[i].Status == report.Unknown {
			outcomes[i].AtStake = report.Critical
		}
		in.Found = append(in.Found, outcomes[i].Findings...)
	}
	d.found = in.Found
	return outcomes
}

// pending lists the rules that are worth waiting for.
func (d *diagnosis) pending() []string {
	var ids []string
	unsure := d.group.ClockIsWorthALook()
	for i, rule := range d.options.Rules {
		out := d.outcomes[i]
		open := out.Pending || (out.MayClear && d.leavesOpen(out))
		if (open && !d.solved || unsure && rule.Needs&rules.Offsets != 0) && d.decides(rule) {
			ids = append(ids, rule.ID)
		}
	}
	return ids
}
