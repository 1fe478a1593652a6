package rules

import (
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
)

var configIgnoredKey = Rule{
	ID:       "config/ignored-key",
	Title:    "A key was meant for the consumer and does not reach it",
	Severity: "warning",
	Worst:    report.Warning,
	Needs:    Config,
	Reads:    []Source{ConsumerConfig},
	Why: "Frameworks and clients drop a key that they do not know, so the consumer runs on the default and nothing says so. " +
		"Spring Boot has no typed key for the session timeout or the assignors, and its relaxed spelling does not apply under " +
		"properties. A connector needs consumer.override before the key. Java takes a byte order mark for part of the first " +
		"key.",
	Cure: "Use the spelling that the finding gives. The setting then takes effect for the first time, so check that its " +
		"value is still what you want. If your code reads the key, waive the finding in the policy file.",
	Detection: "kdoctor reads the config files, and not the code. It is only a warning because an application may read such a key " +
		"itself.",
	Judge: func(in Input) Outcome {
		s := in.shipped()
		if out, open := s.open(); open {
			return out
		}
		return found(mapped(s.Ignored, s.ignoredFinding)...)
	},
}

func (s *setup) ignoredFinding(key snapshot.IgnoredKey) Finding {
	subject := report.Subject{Key: key.Meant, File: key.File, Line: key.Line}
	f := newFinding(report.Warning, report.Observed, subject, key.Key+" does not reach the consumer")
	f.AboutConfig = true
	f.Evidence["written"] = report.Text(key.Key)
	f.Evidence["meant"] = report.Text(key.Meant)
	f.say("It is ignored because %s.", key.Reason)
	if key.Remedy != "" {
		f.advise("%s", key.Remedy)
		return f
	}
	if s.value(key.Meant) != "" {
		f.say("In its place, %s.", s.describe(key.Meant))
	}
	f.advise("Write it as %s.", dottedPath(s.Home.Under, s.Home.Place(key.Meant).Key))
	if key.Value != "" {
		f.replace(key.Place, "")
		s.change(&f, key.Meant, key.Value)
	}
	return f
}

func dottedPath(block, key string) string {
	if block == "" {
		return key
	}
	return block + "." + key
}
