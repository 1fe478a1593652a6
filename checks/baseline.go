package checks

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kdoctor/kdoctor/files/inputfile"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

// maxBaseline is several times the report of ten thousand groups.
const maxBaseline = 1 << 30

// Baseline is an earlier report. What it holds does not fail a run again,
// unless it has become worse, and a group that has since begun to fall behind
// fails. A nil Baseline does neither.
type Baseline struct {
	path      string
	time      *time.Time
	clusterID *string
	groups    map[string]*earlierGroup
}

// earlierGroup is the part of a report.Group that a comparison needs.
type earlierGroup struct {
	Name           string           `json:"group"`
	Generation     int32            `json:"generation"`
	Members        []struct{}       `json:"members"`
	Lag            pace             `json:"lag"`
	CommitInterval float64          `json:"longest_commit_interval_seconds"`
	Findings       []earlierFinding `json:"findings"`
}

type earlierFinding struct {
	Rule        string          `json:"rule"`
	Severity    report.Severity `json:"severity"`
	Fingerprint string          `json:"fingerprint"`
}

// EmptyBaseline is the baseline of a post-deploy gate that was given none. It
// excuses nothing, so every group that is falling behind fails against it.
func EmptyBaseline() *Baseline { return &Baseline{} }

// ReadBaseline reads a report that was saved as JSON.
func ReadBaseline(path string) (*Baseline, error) {
	text, err := readText(path, maxBaseline)
	if err != nil {
		return nil, fmt.Errorf("cannot read the baseline %s: %w", path, err)
	}
	b, err := parseBaseline(text)
	if err != nil {
		return nil, fmt.Errorf("cannot use %s as a baseline: %w; save one with --report json=FILE", path, err)
	}
	b.path = path
	return b, nil
}

// readText reads a file in UTF-8 or, as Windows PowerShell saves it, UTF-16.
func readText(path string, limit int) (string, error) {
	data, err := inputfile.Read(path, limit)
	return inputfile.Decode(data), err
}

func parseBaseline(text string) (*Baseline, error) {
	var saved struct {
		Schema          int            `json:"schema"`
		SnapshotVersion int            `json:"snapshot_version"`
		Verdict         report.Verdict `json:"verdict"`
		Time            *time.Time     `json:"time"`
		ClusterID       *string        `json:"cluster_id"`
		Groups          []earlierGroup `json:"groups"`
	}
	err := json.Unmarshal([]byte(text), &saved)
	syntax, malformed := errors.AsType[*json.SyntaxError](err)
	switch {
	case strings.TrimSpace(text) == "":
		return nil, errors.New("it is empty")
	case malformed:
		return nil, fmt.Errorf("line %d is not JSON (%w)", 1+strings.Count(text[:max(0, syntax.Offset-1)], "\n"), err)
	case saved.SnapshotVersion != 0:
		return nil, errors.New("it is a snapshot, which --from reads, and not a report")
	case saved.Schema == 0 || saved.Verdict == "":
		return nil, errors.New("it is not a kdoctor report")
	case saved.Schema != report.Schema:
		return nil, fmt.Errorf("it has schema %d and this kdoctor reads schema %d", saved.Schema, report.Schema)
	case err != nil:
		return nil, fmt.Errorf("it has been altered (%w)", err)
	case saved.Verdict == report.Error:
		return nil, errors.New("it is the report of a run that could not judge")
	}

	b := &Baseline{time: saved.Time, clusterID: saved.ClusterID, groups: map[string]*earlierGroup{}}
	for i, group := range saved.Groups {
		// Consumers that share a group, or name none, have an entry each.
		if known := b.groups[group.Name]; known != nil {
			known.Findings = append(known.Findings, group.Findings...)
		} else {
			b.groups[group.Name] = &saved.Groups[i]
		}
	}
	return b, nil
}

// fits refuses a baseline of another cluster. One that was made without a cluster fits any.
func (b *Baseline) fits(cluster snapshot.Cluster) error {
	if b == nil || b.clusterID == nil || cluster.ID == "" || *b.clusterID == cluster.ID {
		return nil
	}
	return fmt.Errorf("the baseline %s is of cluster %s, and this is cluster %s", b.path, *b.clusterID, cluster.ID)
}

// earlier gives what the baseline shows of a group.
func (b *Baseline) earlier(group string) measure.Earlier {
	if b == nil || b.time == nil || b.groups[group] == nil {
		return measure.Earlier{}
	}
	g := b.groups[group]
	return measure.Earlier{
		At: snapshot.At(*b.time), Generation: g.Generation, Members: len(g.Members),
		CommitInterval: min(measure.Seconds(g.CommitInterval), measure.SlowestCommit),
	}
}

// severity is the highest that a finding had in the baseline, or 0.
func (b *Baseline) severity(group, fingerprint string) (worst report.Severity) {
	if b == nil || b.groups[group] == nil {
		return 0
	}
	for _, f := range b.groups[group].Findings {
		if f.Fingerprint == fingerprint {
			worst = max(worst, f.Severity)
		}
	}
	return worst
}

// excuse marks the findings that the baseline has already, and notes what has changed.
func (b *Baseline) excuse(g *report.Group) {
	if b == nil {
		return
	}
	before := b.groups[nameOf(g)]
	slowed := failIfSlower(g, before)
	if before == nil {
		if b.path != "" {
			g.Notes = append(g.Notes, "The baseline does not have this group, so every finding is new.")
		}
		return
	}
	for i := range g.Findings {
		f := &g.Findings[i]
		switch was := b.severity(nameOf(g), f.Fingerprint); {
		case was == 0 || slowed && f.Rule == fallingBehind:
		case f.Fatal:
			f.Details = append(f.Details, "The baseline has this too, but cannot excuse a config that does not start or join.")
		case f.Severity > was:
			f.Details = append(f.Details, fmt.Sprintf("In the baseline its severity was only %s.", was))
		case f.Excused == nil:
			f.Excused = new("already in the baseline " + b.path)
		}
	}

	var cured []string
	for _, f := range before.Findings {
		if slices.Contains(g.Rules, report.RuleResult{Rule: f.Rule, Status: report.Passed}) && !slices.Contains(cured, f.Rule) {
			cured = append(cured, f.Rule)
		}
	}
	if len(cured) > 0 {
		g.Notes = append(g.Notes, "Gone since the baseline: "+words.List(cured)+".")
	}
}

// nameOf gives "" for a consumer whose files name no group.
func nameOf(g *report.Group) string {
	if g.Name == nil {
		return ""
	}
	return *g.Name
}
