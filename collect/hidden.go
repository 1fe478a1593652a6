package collect

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdoctor/kdoctor/collect/internal/brokers"
	"github.com/kdoctor/kdoctor/snapshot"
)

// unlikelyName is one that only an ACL on all topics, or on all groups, covers.
// Asking for its metadata or its coordinator creates nothing.
const unlikelyName = "kdoctor-acl-probe"

// doubtListing finds out whether brokers list every group to this login: it must
// be allowed to describe either all groups or the cluster.
func (c *Collector) doubtListing(ctx context.Context) {
	if status := c.anyGroup.Status; status != "" && status != snapshot.StatusFailed {
		return
	}
	probe, err := brokers.AskAny[*kmsg.FindCoordinatorResponse](ctx, c.pool, brokers.None, func(int32) kmsg.Request {
		request := kmsg.NewPtrFindCoordinatorRequest()
		request.CoordinatorKey, request.CoordinatorKeys = unlikelyName, []string{unlikelyName}
		return request
	})
	if err == nil {
		code := probe.ErrorCode
		if len(probe.Coordinators) > 0 {
			code = probe.Coordinators[0].ErrorCode
		}
		// Brokers check the right first, so any other answer shows that the login has it.
		if code == kerr.GroupAuthorizationFailed.Code && !c.mayDescribeCluster(ctx) {
			err = kerr.GroupAuthorizationFailed
		}
	}
	c.anyGroup = brokers.Access(err, "Describe on", "the cluster")
}

// mayDescribeCluster is false where brokers do not say, as before Kafka 2.8.
func (c *Collector) mayDescribeCluster(ctx context.Context) bool {
	if _, offered := c.versions[kmsg.DescribeCluster]; !offered {
		return false
	}
	cluster, err := brokers.AskAny[*kmsg.DescribeClusterResponse](ctx, c.pool, brokers.None, func(int32) kmsg.Request {
		request := kmsg.NewPtrDescribeClusterRequest()
		request.IncludeClusterAuthorizedOperations = true
		return request
	})
	return err == nil && cluster.ErrorCode == 0 && cluster.ClusterAuthorizedOperations&(1<<kmsg.ACLOperationDescribe) != 0
}

// doubtBlankGroups marks the commits of a group with neither members nor
// commits as denied, if this login may not describe every topic. Brokers leave
// the commits on such topics out without a sign, so a group abandoned behind a
// backlog looks the same.
func (c *Collector) doubtBlankGroups(ctx context.Context, groups []*snapshot.Group) {
	blank := slices.DeleteFunc(slices.Clone(groups), func(g *snapshot.Group) bool {
		return !g.Described.OK() || !g.Fetched.OK() || len(g.Commits) > 0 || len(latestView(g).Members) > 0
	})
	if len(blank) == 0 {
		return
	}
	// It is asked once, since a refusal is a line in the broker's audit log.
	if status := c.anyTopic.Status; status == "" || status == snapshot.StatusFailed {
		layouts, err := c.pool.Layouts(ctx, []string{unlikelyName})
		if probe := layouts[unlikelyName]; err == nil && !probe.Missing() {
			err = probe.Err
		}
		c.anyTopic = brokers.Access(err, "Describe on every topic of group", "")
	}
	for _, g := range blank {
		if g.Fetched = c.anyTopic; g.Fetched.Status == snapshot.StatusDenied {
			g.Fetched.Reason += g.Name
		}
	}
}
