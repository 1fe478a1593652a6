// Package process runs producers and group members through a scenario, on any
// cluster, and measures what happens to every record.
//
// A [Stage] owns the topics, groups and goroutines of one run, and removes
// them when it closes. A ledger follows each record from its producer to every
// handler that sees it; all figures come from there. A [Scenario] is a script
// over the two. It waits for conditions, so a slow machine makes it longer and
// not wrong.
package process

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// patience is how long a condition may take before the run gives up. None
	// needs more than ten seconds on an idle machine.
	patience = time.Minute
	// lookEvery is how often a condition is tested.
	lookEvery = 20 * time.Millisecond
	// retryEvery spaces the attempts to remove a group that is not yet empty.
	retryEvery = 250 * time.Millisecond
	// tagLength gives a run's names 40 random bits.
	tagLength = 8
)

// Stage is one run's use of a cluster.
type Stage struct {
	options []kgo.Opt
	prefix  string
	client  *kgo.Client
	admin   *kadm.Client

	// ctx ends with the caller's, or with the first failure of a crew.
	ctx  context.Context
	fail context.CancelCauseFunc

	// waiting is called again and again while the script waits.
	waiting func()

	crews          []*crew
	topics, groups []string
}

// UniquePrefix returns a prefix for [Open] that nothing on a cluster has.
func UniquePrefix() string {
	return "kdoctor-demo-" + strings.ToLower(rand.Text()[:tagLength]) + "-"
}

// Open prepares a run on the cluster that the options reach. The prefix goes
// before the name of each topic and group. Cancelling ctx ends the run, after
// which the stage must still be closed.
func Open(ctx context.Context, prefix string, options ...kgo.Opt) (*Stage, error) {
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, err
	}
	s := &Stage{options: options, prefix: prefix, client: client, admin: kadm.NewClient(client), waiting: func() {}}
	s.ctx, s.fail = context.WithCancelCause(ctx)
	return s, nil
}

// Close stops every producer and member, and removes the topics and groups
// that the stage made. Its error names whatever is left on the cluster.
func (s *Stage) Close() error {
	defer s.client.Close()
	s.fail(context.Canceled)
	for _, c := range s.crews {
		c.stop()
	}
	ctx, cancel := s.lasting()
	defer cancel()
	var left []error
	for _, topic := range s.topics {
		if _, err := s.admin.DeleteTopic(ctx, topic); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
			left = append(left, fmt.Errorf("topic %s is left on the cluster: %w", topic, err))
		}
	}
	for _, group := range s.groups {
		if err := s.removeGroup(ctx, group); err != nil {
			left = append(left, fmt.Errorf("group %s is left on the cluster: %w", group, err))
		}
	}
	s.topics, s.groups = nil, nil
	return errors.Join(left...)
}

// explain prefers the reason why the run ended to the error that this caused.
func (s *Stage) explain(err error) error { return cmp.Or(context.Cause(s.ctx), err) }

// lasting is the context for work that Ctrl-C must not cut short.
func (s *Stage) lasting() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(s.ctx), patience)
}

// removeGroup outwaits a member whose leave did not reach the coordinator.
func (s *Stage) removeGroup(ctx context.Context, group string) error {
	for {
		_, err := s.admin.DeleteGroup(ctx, group)
		if errors.Is(err, kerr.GroupIDNotFound) {
			return nil
		}
		if !errors.Is(err, kerr.NonEmptyGroup) || sleep(ctx, retryEvery) != nil {
			return err
		}
	}
}

// newTopic creates a topic with the cluster's default replication.
func (s *Stage) newTopic(name string, partitions int32) (string, error) {
	if err := context.Cause(s.ctx); err != nil {
		return "", err
	}
	name = s.prefix + name
	ctx, cancel := s.lasting() // an abandoned request could create the topic after Close
	defer cancel()
	_, err := s.admin.CreateTopic(ctx, partitions, -1, nil, name)
	var refusal *kerr.Error
	if !errors.As(err, &refusal) || refusal.Retriable { // it is ours, or may yet be
		s.topics = append(s.topics, name)
	}
	if err != nil {
		return "", fmt.Errorf("cannot create topic %s: %w", name, err)
	}
	return name, s.await("the partitions of "+name+" to get leaders", func() bool {
		ends, err := s.admin.ListEndOffsets(s.ctx, name)
		if err != nil || ends.Error() != nil {
			s.client.PurgeTopicsFromClient(name)
			return false
		}
		return len(ends[name]) == int(partitions)
	})
}

// newGroup claims the name of a group that does not exist yet.
func (s *Stage) newGroup(name string) (string, error) {
	name = s.prefix + name
	listed, err := s.admin.ListGroups(s.ctx)
	if err == nil {
		_, err = s.admin.FetchOffsets(s.ctx, name) // fails without a right to the group
	}
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return "", fmt.Errorf("cannot use group %s: %w", name, err)
	}
	if _, taken := listed[name]; taken {
		return "", fmt.Errorf("group %s exists already", name)
	}
	s.groups = append(s.groups, name)
	return name, nil
}

// clientOptions are the stage's options for the cluster, followed by more.
func (s *Stage) clientOptions(more ...kgo.Opt) []kgo.Opt { return slices.Concat(s.options, more) }

// await returns once the condition holds.
func (s *Stage) await(what string, condition func() bool) error {
	for deadline := time.Now().Add(patience); !condition(); {
		if time.Now().After(deadline) {
			return fmt.Errorf("gave up after a minute of waiting for %s", what)
		}
		s.waiting()
		if err := sleep(s.ctx, lookEvery); err != nil {
			return err
		}
	}
	return nil
}

// sleep returns early, with the cause, if ctx ends.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// crew is goroutines that stop together. The failure of one ends the run.
type crew struct {
	stage   *Stage
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func (s *Stage) newCrew() *crew {
	c := &crew{stage: s}
	c.ctx, c.cancel = context.WithCancel(s.ctx)
	s.crews = append(s.crews, c)
	return c
}

func (c *crew) start(name string, work func(context.Context) error) {
	c.running.Go(func() {
		if err := work(c.ctx); err != nil {
			c.stage.fail(fmt.Errorf("%s: %w", name, err))
		}
	})
}

func (c *crew) stop() {
	c.cancel()
	c.running.Wait()
}
