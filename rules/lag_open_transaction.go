package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/snapshot"
	"github.com/kdoctor/kdoctor/words"
)

var lagOpenTransaction = Rule{
	ID:       "lag/open-transaction",
	Title:    "The group waits at the last stable offset, or for a transaction that holds its offsets",
	Severity: "warning",
	Worst:    report.Warning,
	Needs:    Offsets,
	Reads:    []Source{Cluster, History},
	Why: "A read_committed consumer gets nothing past the first record of a transaction that is still open, whoever " +
		"wrote the records behind it. Its lag grows and its commits stand still, exactly as in a stall, but the fault " +
		"is a producer's. Nor can a member begin on a partition while an open transaction holds new offsets for it, however often it is restarted.",
	Cure: "Find the producer with kafka-transactions describe-producers, on brokers from 3.0. The broker aborts its transaction after its " +
		"transaction.timeout.ms; one that outlives that is hanging, and kafka-transactions find-hanging and abort end it.",
	Judge: func(in Input) Outcome { return merged(judgeOpenTransaction(in), judgePendingOffsets(in)) },
}

// briefTransaction is the wait that ordinary transactions cause and that is not worth watching.
const briefTransaction = 3 * time.Second

func judgeOpenTransaction(in Input) Outcome {
	var findings []Finding
	pending := false
	for _, topic := range measure.ByTopic(in.current(func(p *measure.Partition) bool { return p.Unread == measure.InTransaction })) {
		p := slices.MaxFunc(topic, func(a, b *measure.Partition) int { return cmp.Compare(in.openFor(a), in.openFor(b)) })
		// A producer that commits on checkpoints makes its readers wait that long every time.
		open, usual := in.openFor(p), in.MoveInterval(p)
		movesSeldom := usual.Basis == measure.Own && measure.OverdueFactor*usual.Longest > in.Thresholds.TransactionAfter
		if movesSeldom && open <= usual.Allowance() {
			continue
		}
		if open < in.Thresholds.TransactionAfter {
			neverSeenToMove := len(p.Log.Stable) == 1
			pending = pending || neverSeenToMove || open > briefTransaction
			continue
		}
		held := total(topic, func(p *measure.Partition) int64 { return p.End - p.Stable })
		f := newFinding(report.Warning, report.Observed, aboutPartitions(topic...), "an open transaction holds back "+words.Count(held, "record")+" on "+namePartitions(topic))
		f.Cause, f.Scope = openTransaction, topic
		f.Evidence["partitions"] = report.List(partitionNames(topic))
		f.Evidence["last_stable_offset"] = report.Count(p.Stable)
		f.Evidence["open_seconds"] = report.Seconds(open)
		f.say("The group has read %s up to its last stable offset, %d, which has not moved for %s. The consumers are not stalled; a producer has not finished.",
			p.Name(), p.Stable, words.Duration(open))
		partition := fmt.Sprintf("--topic %s --partition %d", shellWord(p.Topic.Name), p.ID)
		if transaction := p.OpenTransaction(); transaction != nil && transaction.ID != "" {
			in.adviseOnTransaction(&f, *transaction)
		} else if in.Snapshot.Cluster.NoTransactionRequests {
			adviseWithoutTransactionTool(&f, "writes to "+p.Topic.Name)
		} else {
			f.advise("Find that producer, and make it commit or abort.")
			f.run(in.transactionsCommand("describe-producers %s", partition))
			f.advise("Only if it is gone and the transaction has outlived its timeout, abort that.")
			f.run(in.transactionsCommand("abort %s --start-offset %d", partition, p.Stable))
		}
		f.WontHelp = []string{"Restarting or adding consumers."}
		findings = append(findings, f)
	}
	return found(findings...).pendingIf(pending && len(findings) == 0)
}

// openFor is how long the last stable offset has stood still. Timestamps
// count only where they can be believed, or a still commit bears them out.
func (in Input) openFor(p *measure.Partition) time.Duration {
	watched := min(p.Age, in.Ago(p.Log.Stable.Last().At))
	if len(p.Log.Stable) > 1 {
		return watched
	}
	opened, _ := p.ArrivedAt(p.Stable)
	if p.Fresh || watched > briefTransaction {
		return max(watched, in.Ago(opened))
	}
	return watched
}

func judgePendingOffsets(in Input) Outcome {
	held, limit := in.PendingOffsets(), in.Thresholds.TransactionAfter
	if len(held.Partitions) == 0 {
		return pass()
	}
	// A healthy transaction holds offsets only for the moment before it commits.
	if held.For < briefTransaction || max(held.For, measure.Oldest(held.Partitions).Age) < limit {
		return pass().pendingIf(true)
	}
	waiting := total(held.Partitions, backlogOf)
	f := newFinding(report.Warning, report.Observed, aboutPartitions(held.Partitions...), "an open transaction holds the group's offsets on "+namePartitions(held.Partitions))
	f.Cause, f.Scope = pendingOffsets, held.Partitions
	for _, m := range in.Members {
		// A member asks for the offsets of all of its partitions at once.
		holdsOne := slices.ContainsFunc(held.Partitions, func(p *measure.Partition) bool { return p.Owner == m })
		if holdsOne && m.Moved <= in.Now.Add(-held.For) {
			f.Affects = append(f.Affects, m.Partitions...)
		}
	}
	f.Evidence["partitions"] = report.List(partitionNames(held.Partitions))
	f.Evidence["open_seconds"] = report.Seconds(held.For)
	f.Evidence["waiting_records"] = report.Count(waiting)
	f.say("It has held them for at least %s, while %s %s. A member that is given such a partition cannot begin until the transaction ends.",
		words.Duration(held.For), words.Count(waiting, "record"), words.Agree(waiting, "waits", "wait"))
	switch named := filter(held.Transactions, func(t snapshot.Transaction) bool { return t.ID != "" }); {
	case len(named) > 0 && held.Certain:
		in.adviseOnTransaction(&f, named[0])
	case in.Snapshot.Cluster.NoTransactionRequests:
		adviseWithoutTransactionTool(&f, "commits this group's offsets")
	case len(named) > 0:
		f.say("It may be that of transactional id %s; history would tell.", words.List(mapped(named, func(t snapshot.Transaction) string { return t.ID })))
		fallthrough
	default:
		f.advise("Find the transaction that stays Ongoing, and restart its producer, which aborts it.")
		f.run(in.transactionsCommand("list"))
	}
	f.WontHelp = []string{"Adding consumers, or restarting those that do not have its transactional id."}
	return found(f).pendingIf(held.For < limit)
}

// adviseWithoutTransactionTool is for brokers before 3.0, which can neither list nor abort a transaction.
func adviseWithoutTransactionTool(f *Finding, does string) {
	f.advise("Find the transactional producer that %s, and make it commit. Starting it again with the same transactional.id aborts the transaction.", does)
	f.advise("If it is gone, the broker aborts the transaction after its transaction.timeout.ms, by default 15 minutes at the most. These brokers do not offer what kafka-transactions needs.")
}

// adviseOnTransaction names a transaction whose id is known, and says how to end it.
func (in Input) adviseOnTransaction(f *Finding, transaction snapshot.Transaction) {
	f.Evidence["transactional_id"] = report.Text(transaction.ID)
	if left := transaction.Timeout - in.Ago(transaction.Started); left > 0 {
		f.say("Its transactional id is %s, and the broker aborts it in about %s (transaction.timeout.ms is %d).", transaction.ID, words.Duration(left), transaction.Timeout.Milliseconds())
	} else {
		f.say("Its transactional id is %s.", transaction.ID)
	}
	f.advise("Make the producer with transactional id %s commit, or restart it, which aborts the transaction.", transaction.ID)
	f.advise("If that producer is gone, abort the transaction with the tools of Kafka 4.1 or later.")
	f.run(in.transactionsCommand("forceTerminateTransaction --transactionalId %s", shellWord(transaction.ID)))
}
