package lab

import (
	"fmt"
	"testing"
)

// Group is the coordinator's view of a classic or KIP-848 group.
type Group struct {
	State   string
	Members []GroupMember
}

// GroupMember is a member as the coordinator sees it.
type GroupMember struct {
	MemberID, ClientID, Host string
	// Partitions are by topic. A classic group shows none while it rebalances.
	Partitions map[string][]int32
}

// Describe asks the coordinator about a group. One that cannot be described has no state.
func (c *Cluster) Describe(t testing.TB, name string) Group {
	t.Helper()
	if classic, err := c.Admin.DescribeGroups(t.Context(), name); err == nil && classic[name].Err == nil && classic[name].State != "Dead" {
		group := Group{State: classic[name].State}
		for _, m := range classic[name].Members {
			held := map[string][]int32{}
			if assignment, ok := m.Assigned.AsConsumer(); ok {
				for _, topic := range assignment.Topics {
					held[topic.Topic] = topic.Partitions
				}
			}
			group.Members = append(group.Members, GroupMember{m.MemberID, m.ClientID, m.ClientHost, held})
		}
		return group
	}
	modern, err := c.Admin.DescribeConsumerGroups(t.Context(), name)
	if err != nil {
		return Group{}
	}
	group := Group{State: modern[name].State}
	for _, m := range modern[name].Members {
		held := map[string][]int32{}
		for _, topic := range m.Assignment.Sorted() {
			held[topic.Topic] = topic.Partitions
		}
		group.Members = append(group.Members, GroupMember{m.MemberID, m.ClientID, m.ClientHost, held})
	}
	return group
}

// WaitStable waits until a group is Stable with that many members, who hold that many partitions
// between them.
func (c *Cluster) WaitStable(t testing.TB, name string, members, partitions int) Group {
	t.Helper()
	var group Group
	WaitFor(t, fmt.Sprintf("%s to be Stable with %d members on %d partitions", name, members, partitions), func() bool {
		group = c.Describe(t, name)
		held := 0
		for _, m := range group.Members {
			for _, numbers := range m.Partitions {
				held += len(numbers)
			}
		}
		return group.State == "Stable" && len(group.Members) == members && held == partitions
	})
	return group
}

// WaitEmpty waits until the coordinator has let all members of a group go.
func (c *Cluster) WaitEmpty(t testing.TB, name string) {
	t.Helper()
	WaitFor(t, name+" to be Empty", func() bool { return c.Describe(t, name).State == "Empty" })
}
