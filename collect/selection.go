package collect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"

	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

// More suggestions than this are a listing, not a hint.
const maxSuggestions = 3

// Selection says which groups are examined: those that any of its fields picks.
type Selection struct {
	Groups  []string
	All     bool
	Pattern *regexp.Regexp
	// Topics picks the groups that subscribe to, hold or have commits on one.
	Topics []string
	// Exclude leaves out groups that All, Pattern or Topics would pick.
	Exclude []*regexp.Regexp
	// Expected are groups that should exist. One that the selection picks is recorded as absent if it does not.
	Expected []string
	// AllowMissing records a named group that does not exist as absent, where
	// it would otherwise be an error.
	AllowMissing bool
}

// searches reports whether the selection needs a list of the groups.
func (s Selection) searches() bool { return s.All || s.Pattern != nil || len(s.Topics) > 0 }

func (s Selection) matches(group string) bool {
	return (s.All || s.Pattern != nil && s.Pattern.MatchString(group)) && !s.excludes(group)
}

func (s Selection) excludes(group string) bool {
	return slices.ContainsFunc(s.Exclude, func(pattern *regexp.Regexp) bool { return pattern.MatchString(group) })
}

// readSelection adds the groups that the selection picks to the snapshot, reads
// all of its groups, and returns them.
func (c *Collector) readSelection(ctx context.Context, found listing) []*snapshot.Group {
	named := set(c.options.Groups)
	for _, name := range c.options.Expected {
		if c.options.matches(name) {
			named[name] = true
		}
	}
	onTrial := map[string]bool{} // only reading them shows whether they read the topics
	added := maps.Clone(named)
	for name := range found.groups {
		if c.options.matches(name) || len(c.options.Topics) > 0 && !c.options.excludes(name) {
			added[name] = true
		}
	}
	maps.DeleteFunc(added, func(name string, _ bool) bool { return c.snapshot.Group(name) != nil })
	c.snapshot.Groups = slices.Grow(c.snapshot.Groups, len(added))
	for name := range added {
		c.snapshot.Groups = append(c.snapshot.Groups, snapshot.Group{Name: name})
		onTrial[name] = !named[name] && !c.options.matches(name)
	}
	slices.SortFunc(c.snapshot.Groups, func(a, b snapshot.Group) int { return cmp.Compare(a.Name, b.Name) })

	var beside sync.WaitGroup
	offsetsTopic := c.withOffsetsTopic(nil)
	beside.Go(func() { c.completeLayouts(ctx, offsetsTopic) })
	if len(found.groups) > 0 {
		beside.Go(func() { c.doubtListing(ctx) })
	}
	c.readGroups(ctx, c.groups(), found.groups)
	beside.Wait()

	c.snapshot.Cluster.Listing, c.snapshot.Cluster.HidesGroups = found.access, c.anyGroup.Status == snapshot.StatusDenied
	c.snapshot.Groups = slices.DeleteFunc(c.snapshot.Groups, func(g snapshot.Group) bool {
		gone := !named[g.Name] && g.Described.Status == snapshot.StatusAbsent
		drop := gone || onTrial[g.Name] && !c.options.readBy(&g, &c.snapshot.Cluster.Listing)
		if drop {
			c.history.Forget(g.Name)
		}
		return drop
	})
	if c.options.searches() && c.inUse {
		c.checkListable(ctx)
	}
	return c.groups()
}

// Narrow drops the groups of a saved snapshot that the selection does not pick.
func (s Selection) Narrow(snap *snapshot.Snapshot) error {
	var saved []string
	for i := range snap.Groups {
		saved = append(saved, snap.Groups[i].Name)
	}
	for _, name := range s.Groups {
		if !slices.Contains(saved, name) && !s.AllowMissing {
			return fmt.Errorf("it has no group %q; it has %s", name, cmp.Or(words.List(saved), "none"))
		}
	}
	if !s.searches() {
		snap.Cluster.Listing, snap.Cluster.HidesGroups = snapshot.Access{}, false
	}
	snap.Groups = slices.DeleteFunc(snap.Groups, func(g snapshot.Group) bool {
		return !slices.Contains(s.Groups, g.Name) && !s.matches(g.Name) && !s.readBy(&g, &snap.Cluster.Listing)
	})
	if len(snap.Groups) == 0 && len(s.Groups) == 0 {
		return errors.New("none of its groups is selected")
	}
	return nil
}

// readBy reports whether a group reads one of the selection's topics. If that
// cannot be told, the listing is marked as incomplete.
func (s Selection) readBy(g *snapshot.Group, listing *snapshot.Access) bool {
	if len(s.Topics) == 0 || g.Described.Status == snapshot.StatusAbsent || s.excludes(g.Name) {
		return false
	}
	topics := map[string]bool{}
	addTopics(topics, g)
	if slices.ContainsFunc(s.Topics, func(topic string) bool { return topics[topic] }) {
		return true
	}
	for _, access := range []snapshot.Access{g.Described, g.Fetched} {
		if !access.OK() && (listing.OK() || listing.Status == "") {
			*listing = access
		}
	}
	return false
}

// checkSelection fails if the selection leaves nothing to judge, or names a
// group that is not there: a typo must not pass a gate.
func (c *Collector) checkSelection(ctx context.Context) error {
	groups := c.snapshot.Groups
	if len(groups) == 0 {
		return c.noMatch()
	}
	for _, g := range groups {
		if g.Described.Status == snapshot.StatusAbsent && !c.options.AllowMissing && !slices.Contains(c.options.Expected, g.Name) {
			return missingGroup(g.Name, slices.Collect(maps.Keys(c.list(ctx).groups)))
		}
	}
	if !slices.ContainsFunc(groups, func(g snapshot.Group) bool { return g.Described.Status != snapshot.StatusDenied }) {
		return fmt.Errorf("cannot describe group %q: that %s", groups[0].Name, groups[0].Described.Reason)
	}
	return nil
}

func (c *Collector) noMatch() error {
	var what []string
	if c.options.Pattern != nil {
		what = append(what, "matches `"+c.options.Pattern.String()+"`")
	}
	if len(c.options.Topics) > 0 {
		what = append(what, "reads "+alternatives(c.options.Topics))
	}
	sentence := "no group " + strings.Join(what, " or ")
	if c.options.All || len(what) == 0 {
		sentence = "the cluster lists no group"
	}
	if len(c.options.Exclude) > 0 {
		sentence += " once --exclude is applied"
	}
	if listing := c.snapshot.Cluster.Listing; listing.Reason != "" {
		return errors.New(sentence + ", but some could not be seen: " + listing.Reason)
	}
	return errors.New(sentence + "; brokers leave out the groups that this user may not Describe")
}

func missingGroup(name string, existing []string) error {
	if first, _, several := strings.Cut(name, ","); several && slices.Contains(existing, first) {
		return fmt.Errorf("group %q does not exist; give --group once for each group", name)
	}
	if near := nearest(name, existing); len(near) > 0 {
		return fmt.Errorf("group %q does not exist; did you mean %s?", name, alternatives(near))
	}
	if len(existing) == 0 {
		return fmt.Errorf("group %q does not exist, and the cluster lists no other", name)
	}
	return fmt.Errorf("group %q does not exist; --all shows the %s that the cluster has", name, words.Count(len(existing), "group"))
}

// nearest gives the names that someone who typed this one may have meant.
func nearest(typed string, names []string) []string {
	typed = strings.ToLower(typed)
	distances := map[string]int{}
	for _, name := range names {
		lower := strings.ToLower(name)
		distance := levenshtein.ComputeDistance(typed, lower)
		// A slip changes about a third of a name at most, or drops its start or end.
		if distance <= max(2, len([]rune(typed))/3) || len(typed) > 2 && strings.Contains(lower, typed) {
			distances[name] = distance
		}
	}
	near := slices.SortedFunc(maps.Keys(distances), func(a, b string) int {
		return cmp.Or(cmp.Compare(distances[a], distances[b]), cmp.Compare(a, b))
	})
	return near[:min(len(near), maxSuggestions)]
}

func alternatives(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	return strings.Join(quoted, " or ")
}
