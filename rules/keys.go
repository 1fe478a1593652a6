package rules

import (
	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

// oneKeyDominates reports whether a sample of a partition's keys shows that handling it by key could not double its speed.
func oneKeyDominates(p *measure.Partition) bool {
	sample := p.Log.Keys
	return sample != nil && len(sample.Hottest) > 0 && 2*sample.Hottest[0].Records > sample.Records
}

// describeKeys says what a sample of a partition's keys shows, if one was taken.
func describeKeys(f *Finding, p *measure.Partition) {
	sample := p.Log.Keys
	switch {
	case sample == nil:
		if f.Severity > report.Info {
			f.say("--sample-keys would show how much handling %s by key could gain.", p.Name())
		}
	case !sample.Access.OK():
		f.say("The keys of %s could not be sampled: %s.", p.Name(), sample.Access.Reason)
	case len(sample.Hottest) == 0 && sample.Records > 0:
		f.say("None of %s sampled from %s has a key, so they can be handled in any order.", words.Count(sample.Records, "record"), p.Name())
	case len(sample.Hottest) > 0:
		top := sample.Hottest[0]
		share := float64(top.Records) / float64(sample.Records)
		f.say("Of %s sampled from %s, over %s, key %s has %.0f%%: ordering by key could make it at most %s times as fast.",
			words.Count(sample.Records, "record"), p.Name(), words.Count(sample.Distinct, "key"), top.Key, 100*share, words.Rate(1/share))
		f.Evidence["hottest_key"] = report.Text(top.Key)
		f.Evidence["hottest_key_share"] = report.Number(share)
		f.Evidence["speedup_bound"] = report.Number(1 / share)
	}
}
