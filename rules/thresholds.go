package rules

import "time"

// Thresholds are the limits that a policy file may change.
type Thresholds struct {
	// StallAfter is the silence that makes a stall critical at the default poll
	// limit, of which it is a fifth. It scales with a member's own limit.
	StallAfter time.Duration `yaml:"stall_after"`
	// StuckAfter is longer than the pauses of ordinary backpressure.
	StuckAfter time.Duration `yaml:"stuck_after"`
	// RebalanceStuckAfter is ten default heartbeats: only a member that does
	// not answer makes a rebalance last so long.
	RebalanceStuckAfter time.Duration `yaml:"rebalance_stuck_after"`
	// UnownedAfter is longer than the wait between two cooperative rounds.
	UnownedAfter time.Duration `yaml:"unowned_after"`
	// TransactionAfter is half of the default transaction timeout.
	TransactionAfter time.Duration `yaml:"transaction_after"`
	// FarBehind is the age of a growing backlog at which it turns critical.
	FarBehind time.Duration `yaml:"far_behind"`
	// FrequentRebalances is the shortest run that is called frequent: one
	// restart of one cooperative member can cost four.
	FrequentRebalances int `yaml:"frequent_rebalances"`
	// StormRebalances in ten minutes is a rebalance a minute.
	StormRebalances int `yaml:"storm_rebalances"`
	// SkewRatio is how many times its fair share a member or host may hold.
	SkewRatio float64 `yaml:"skew_ratio"`
	// HotRatio is how many times the traffic of its topic's other partitions one may take.
	HotRatio float64 `yaml:"hot_ratio"`
	// RetentionShare is the part of a topic's retention that unread records may use up.
	RetentionShare float64 `yaml:"retention_share"`
	// LongSession is nearly three default session timeouts. Static members,
	// which are meant to outlast a restart, are allowed five times as much.
	LongSession time.Duration `yaml:"long_session"`
	// LongPollInterval is twice the default poll interval.
	LongPollInterval time.Duration `yaml:"long_poll_interval"`
}

// DefaultThresholds are the limits that apply without a policy.
func DefaultThresholds() Thresholds {
	return Thresholds{
		StallAfter:          time.Minute,
		StuckAfter:          40 * time.Second,
		RebalanceStuckAfter: 30 * time.Second,
		UnownedAfter:        15 * time.Second,
		TransactionAfter:    30 * time.Second,
		FarBehind:           5 * time.Minute,
		FrequentRebalances:  5,
		StormRebalances:     10,
		SkewRatio:           1.5,
		HotRatio:            3,
		RetentionShare:      0.5,
		LongSession:         2 * time.Minute,
		LongPollInterval:    10 * time.Minute,
	}
}

const (
	// withinReach is the longest wait that is worth starting: it still fits
	// the automatic window.
	withinReach = 40 * time.Second
	// failoverTime is how long a new leader or coordinator may take to answer.
	failoverTime = 10 * time.Second
	// clearlyOlder is the factor by which the ages of two backlogs differ if they have different causes.
	clearlyOlder = 2
	// secondLook is the time that it takes to see something in two samples.
	secondLook = time.Second
)

// reachLeft is what remains of withinReach.
func (in Input) reachLeft() time.Duration { return max(0, withinReach-in.Watched) }
