package collect_test

import (
	"regexp"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdoctor/kdoctor/collect"
)

// A broker lists only the groups that a login may describe, and does not say so.
func TestAListMayHideGroups(t *testing.T) {
	t.Parallel()
	stage := twoGroups(t)
	hides := func(options collect.Options) bool { return sample(t, stage.collector(options)).Cluster.HidesGroups }
	equal(t, "with every right", hides(everything()), false)

	stage.Fault(kfake.Fault{Group: "kdoctor-acl-probe", Err: kerr.GroupAuthorizationFailed, Count: always})
	equal(t, "with Describe on the cluster", hides(everything()), false)

	stage.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DescribeCluster}, Err: kerr.ClusterAuthorizationFailed, Count: always})
	equal(t, "with neither", hides(everything()), true)
	equal(t, "for named groups", hides(named("open")), false)
}

func TestExcludedGroups(t *testing.T) {
	t.Parallel()
	stage := twoGroups(t)
	whole := sample(t, stage.collector(everything()))
	shut := []*regexp.Regexp{regexp.MustCompile("^sh")}
	for name, c := range map[string]struct {
		selection collect.Selection
		want      []string
	}{
		"of all":             {collect.Selection{All: true, Exclude: shut, Expected: []string{"shipping"}}, []string{"open"}},
		"of a topic's":       {collect.Selection{Topics: []string{"open", "shut"}, Exclude: shut}, []string{"open"}},
		"a named group wins": {collect.Selection{All: true, Groups: []string{"shut"}, Exclude: shut}, []string{"open", "shut"}},
	} {
		equal(t, name, groupNames(sample(t, stage.collector(collect.Options{Selection: c.selection}))), c.want)
		saved := *whole
		saved.Groups = append(saved.Groups[:0:0], whole.Groups...)
		must(t, c.selection.Narrow(&saved))
		equal(t, name+", saved", groupNames(&saved), c.want)
	}
	nothing := collect.Selection{All: true, Exclude: []*regexp.Regexp{regexp.MustCompile(".")}}
	wantError(t, stage.collector(collect.Options{Selection: nothing}).Sample(t.Context()), "once --exclude is applied")
}
