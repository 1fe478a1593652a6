// Package incident answers the questions of the morning after.
//
// [Timeline] tells what happened to a group, by asking the rules of package checks at past moments.
// [Plan] works out how a group that is behind could catch up. Both are pure functions of a snapshot.
package incident

import (
	"fmt"
	"math"
	"time"

	"github.com/kdoctor/kdoctor/checks"
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/snapshot"
)

// onlySubject is the group of a command that is about one.
func onlySubject(snap *snapshot.Snapshot) (measure.Subject, error) {
	groups, err := checks.Groups(snap)
	if err != nil {
		return measure.Subject{}, err
	}
	if len(groups) > 1 {
		return measure.Subject{}, fmt.Errorf("the evidence is about %d groups; name one with --group", len(groups))
	}
	return groups[0], nil
}

// orNull is null for a name that is not known.
func orNull(name string) *string {
	if name == "" {
		return nil
	}
	return &name
}

func rounded(figure float64) float64 { return math.Round(figure*1000) / 1000 }

func seconds(d time.Duration) *float64 { return new(rounded(d.Seconds())) }
