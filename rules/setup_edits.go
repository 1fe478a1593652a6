package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

// change gives a key a new value, in the syntax of the file that sets it or should. Where
// no line would be right, the finding keeps only its advice in words.
func (s *setup) change(f *Finding, key, value string) {
	setting, isSet := s.Settings[key]
	switch place := s.Home.Place(key); {
	case s.logged, place.Key == "":
	case setting.WithUnit:
		f.replace(setting.Place, setting.Set(value+"ms"))
	case isSet:
		f.replace(setting.Place, setting.Set(value))
	case place.Editable():
		f.Edits = append(f.Edits, report.Edit{File: s.Home.File, Text: s.whereToAdd() + place.Set(value)})
	}
}

// whereToAdd is a comment line that names the block in which a new key goes, if it needs one.
func (s *setup) whereToAdd() string {
	switch {
	case s.Home.Under == "" && s.Home.Syntax == snapshot.SyntaxTOML:
		return "# before the first table\n"
	case s.Home.Under == "":
		return ""
	case s.Home.Syntax == snapshot.SyntaxJSON:
		return "// in " + s.Home.Under + "\n"
	}
	return "# under " + s.Home.Under + "\n"
}

// name is what advice calls a setting: as the files' program does, or else as its client does.
func (s *setup) name(key, ofClient string) string { return cmp.Or(s.Home.Keys[key], ofClient) }

// shareCure gives a finding the cure of the mistake that it follows from, if there is one:
// a key that is ignored, or a session timeout that has a finding of its own. It follows
// from that mistake if it no longer holds once the mistake is mended.
func (in Input) shareCure(s *setup, f *Finding, holds func(mended *setup) bool) bool {
	cures := func(cure Finding, key, value string) bool {
		mended := *s
		mended.Settings = maps.Clone(s.Settings)
		if mended.Settings[key] = (snapshot.Setting{Value: value}); holds(&mended) {
			return false
		}
		f.say("With %s at %s that is settled too.", key, value)
		f.Fix, f.Commands, f.Edits = cure.Fix, cure.Commands, cure.Edits
		return true
	}
	for _, key := range s.Ignored {
		if key.Remedy == "" && key.Value != "" && cures(s.ignoredFinding(key), key.Meant, key.Value) {
			return true
		}
	}
	return slices.ContainsFunc(in.configuredSession(s).Findings, func(cure Finding) bool {
		return cures(cure, snapshot.KeySession, strconv.FormatInt(in.advisedSession(s).Milliseconds(), 10))
	})
}

func (s *setup) changeDuration(f *Finding, key string, d time.Duration) {
	s.change(f, key, strconv.FormatInt(d.Milliseconds(), 10))
}

// changeAssignors writes a list of protocol names as this consumer's files do.
func (s *setup) changeAssignors(f *Finding, list []string) {
	value := s.client.Spell(list...)
	switch {
	case s.converted() && !s.sets(snapshot.KeyAssignors) && !s.client.TakesProperties():
		return // such a client takes its list from code
	case s.Framework == snapshot.DotNet && s.Home.Naming != "": // under Kafka's own key it is no enum
		value = strings.NewReplacer(clients.Range, "Range", clients.RoundRobin, "RoundRobin", clients.CooperativeSticky, "CooperativeSticky").Replace(value)
	case s.converted() && s.sets(snapshot.KeyAssignors) && !strings.Contains(s.value(snapshot.KeyAssignors), "."):
		value = strings.Join(list, ",")
	}
	s.change(f, snapshot.KeyAssignors, value)
}

// replace puts text in the place of a key and the lines that continue it. Empty text removes
// them. A line that holds more than the key is left alone.
func (f *Finding) replace(at snapshot.Place, text string) {
	if !at.Editable() {
		return
	}
	f.Edits = append(f.Edits, report.Edit{File: at.File, Line: at.Line, Text: text})
	for line := at.Line + 1; line <= at.Line+at.Continued; line++ {
		f.Edits = append(f.Edits, report.Edit{File: at.File, Line: line})
	}
}

// adviseMigration gives the deploys that lead to a list of assignors, and edits for the
// first that the files do not hold yet. s is nil without files.
func adviseMigration(f *Finding, s *setup, client clients.Client, steps []clients.Step) {
	for i, step := range steps {
		set := fmt.Sprintf("%s to %s", client.Facts().Settings.Assignors, bracketed(step.Assignors))
		switch {
		case step.Rollout == clients.FullStop:
			f.advise("Stop every member, set %s, and only then start them again: %s cannot offer the old and the new assignor at once.", set, client.Facts().Name)
		case i == 0:
			f.advise("Set %s and restart the members one by one.", set)
		default:
			f.advise("When all run that, and the group shows %s, set %s and restart them one by one again.", step.Assignors[0], set)
		}
	}
	if s != nil && len(steps) > 0 && !slices.Equal(steps[0].Assignors, s.assignors()) {
		s.changeAssignors(f, steps[0].Assignors)
	}
}
