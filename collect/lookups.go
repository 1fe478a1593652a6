package collect

import (
	"context"
	"slices"

	"github.com/kdoctor/kdoctor/collect/history"
	"github.com/kdoctor/kdoctor/collect/internal/brokers"
	"github.com/kdoctor/kdoctor/snapshot"
)

// LookUpTimes adds lookups by time to the logs of the latest sample, at the times that it is given for
// each partition. They show where a log ended in the past. A later sample may thin them out again.
func (c *Collector) LookUpTimes(ctx context.Context, times func(topic string, partition int32) []snapshot.Time) error {
	bounded, cancel := context.WithTimeout(ctx, timeoutsPerSample*c.options.Timeout)
	defer cancel()
	var logs []*log
	for _, topic := range c.snapshot.Topics {
		leaders := c.layouts[topic.Name].Leaders
		for i := range topic.Partitions {
			// A log without any lookup is empty, or its records carry no timestamps.
			if p := &topic.Partitions[i]; p.Access.OK() && len(p.TimeIndex) > 0 && int(p.ID) < len(leaders) {
				place := brokers.Log{Topic: topic.Name, Partition: p.ID, Leader: leaders[p.ID]}
				logs = append(logs, &log{Log: place, evidence: p, end: p.End.Last().Offset, skew: c.skews[topic.Name]})
			}
		}
	}
	c.lookUpTimes(bounded, logs, func(l *log) []snapshot.Time { return times(l.Topic, l.Partition) })
	// A record that came after the sample is not part of it.
	for _, l := range logs {
		l.evidence.TimeIndex = l.evidence.TimeIndex[:above(l.evidence.TimeIndex, l.end)]
	}
	return ctx.Err()
}

// LookUpCommits looks up some times, in rising order and on the broker's clock, in each partition of __consumer_offsets. It reads
// no record. If a partition does not answer, none is kept: that one may have had the commits which the others lack.
func (c *Collector) LookUpCommits(ctx context.Context, times []snapshot.Time) error {
	if !c.historyAccess().OK() {
		return nil
	}
	bounded, cancel := context.WithTimeout(ctx, timeoutsPerSample*c.options.Timeout)
	defer cancel()
	var lookups []brokers.Lookup
	for partition, leader := range c.layouts[history.Topic].Leaders {
		for _, at := range times {
			lookups = append(lookups, brokers.Lookup{Log: brokers.Log{Topic: history.Topic, Partition: int32(partition), Leader: leader}, Time: at})
		}
	}
	c.pool.LookUp(bounded, brokers.Uncommitted, lookups)
	var logs []snapshot.CommitLog
	for answers := range slices.Chunk(lookups, max(1, len(times))) {
		log := snapshot.CommitLog{Partition: answers[0].Partition}
		for _, answer := range answers {
			mark := snapshot.Mark{Asked: answer.Time}
			switch {
			case answer.Err != nil:
				return ctx.Err()
			case answer.Offset >= 0:
				mark.Stamp, mark.Epoch = answer.Stamp, max(0, answer.Epoch)
			}
			log.Marks = append(log.Marks, mark)
		}
		if log.Marks[0].Stamp != 0 {
			logs = append(logs, log)
		}
	}
	c.snapshot.Cluster.CommitLogs = logs
	return ctx.Err()
}
