package lab

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
)

// OffsetsTopic is where brokers keep commits and group records.
const OffsetsTopic = "__consumer_offsets"

// CreateTopic creates a topic and waits until each of its partitions has a leader that answers.
func (c *Cluster) CreateTopic(t testing.TB, topic string, partitions int, config Properties) {
	t.Helper()
	settings := map[string]*string{}
	for key, value := range config {
		settings[key] = &value
	}
	_, err := c.Admin.CreateTopic(t.Context(), int32(partitions), -1, settings, topic)
	Must(t, err)
	c.WaitForPartitions(t, topic, partitions)
}

// WaitForPartitions waits until that many partitions of a topic answer.
func (c *Cluster) WaitForPartitions(t testing.TB, topic string, partitions int) {
	t.Helper()
	WaitFor(t, "the leaders of "+topic, func() bool {
		ends, err := c.Admin.ListEndOffsets(t.Context(), topic)
		return err == nil && ends.Error() == nil && len(ends[topic]) == partitions
	})
}

// EndOffsets returns the high watermarks of the topics.
func (c *Cluster) EndOffsets(t testing.TB, topics ...string) kadm.Offsets {
	t.Helper()
	ends, err := c.Admin.ListEndOffsets(t.Context(), topics...)
	Must(t, err)
	Must(t, ends.Error())
	return ends.Offsets()
}

// Commits returns a group's committed offsets, which are none for an unknown group.
func (c *Cluster) Commits(t testing.TB, group string) kadm.Offsets {
	t.Helper()
	commits, err := c.Admin.FetchOffsets(t.Context(), group)
	Must(t, err)
	return commits.Offsets()
}

// Commit stores offsets for a group that has no members.
func (c *Cluster) Commit(t testing.TB, group string, offsets kadm.Offsets) {
	t.Helper()
	Must(t, c.Admin.CommitAllOffsets(t.Context(), group, offsets))
}
