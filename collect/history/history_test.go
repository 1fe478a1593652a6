package history

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdoctor/kdoctor/snapshot"
)

var shop = Want{Name: "shop", Managed: true}

// roll gives each generation as its number and its members' ids. One that is
// known by nothing else has a question mark.
func roll(h snapshot.History) []string {
	var lines []string
	for _, g := range h.Generations {
		line := fmt.Sprint(g.Number)
		for _, m := range g.Members {
			if line += " " + m.ID; m.RebalanceTimeout == 0 && m.SessionTimeout == 0 {
				line += "?"
			}
		}
		lines = append(lines, line)
	}
	return lines
}

func committedOffsets(h snapshot.History) []int64 {
	var offsets []int64
	for _, commits := range h.Commits {
		for _, point := range commits.Offsets {
			offsets = append(offsets, point.Offset)
		}
	}
	return offsets
}

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	zipper := gzip.NewWriter(&out)
	_, _ = zipper.Write(data) // to memory
	_ = zipper.Close()
	return out.Bytes()
}

func TestPartitionOf(t *testing.T) {
	for group, want := range map[string]int{"order_group": 26, "my-group": 12, "polygenelubricants": 0, "订单组": 31, "g😀": 32} {
		equal(t, group, PartitionOf(group, 50), want)
	}
}

func TestSpanStartsWithTheLastEarlierRecords(t *testing.T) {
	log := &fakeLog{}
	log.write(4*time.Hour, generationOf("shop", 5, "a"), commitOf("shop", 0, 1))
	log.write(2*time.Hour, generationOf("shop", 6, "b"), commitOf("shop", 0, 2))
	log.write(time.Minute, generationOf("other", 9, "x"), commitOf("other", 0, 99))
	log.write(time.Minute, generationOf("shop", 8, "c", "b"), commitOf("shop", 0, 3))
	log.write(time.Minute-time.Millisecond, commitOf("shop", 0, 4))
	log.writeBatch(kmsg.RecordBatch{Attributes: int16(kgo.CodecGzip)}, time.Second, []entry{commitOf("shop", 0, 4)})

	b := newBench(t, anHour, log)
	h := b.read(shop)
	equal(t, "generations", roll(h), []string{"6 b", "8 b c"})
	equal(t, "commits, the last of each second", committedOffsets(h), []int64{2, 4, 4})
	equal(t, "span", []snapshot.Time{h.From, h.Newest}, []snapshot.Time{b.cutoff, ago(time.Second)})
	equal(t, "complete", h.Complete && h.Through > 0, true)

	log.write(0, generationOf("shop", 9), commitOf("shop", 0, 5))
	h = b.read(shop)
	equal(t, "followed generations", roll(h), []string{"6 b", "8 b c", "9"})
	equal(t, "followed commits", committedOffsets(h), []int64{2, 4, 4, 5})
}

func TestCompactionShortensTheSpan(t *testing.T) {
	for _, noise := range []int{0, 1 << 20} { // the gap falls inside a step, or between two
		log := &fakeLog{}
		log.write(50*time.Minute, generationOf("shop", 3, "a"))
		log.compacted(10_000_000)
		log.write(40*time.Minute, generationOf("shop", 30, "b"))
		log.compacted(5000)
		log.write(5*time.Minute, commitOf("shop", 0, 1))
		log.noise(4*time.Minute, noise)
		log.write(time.Minute, generationOf("shop", 61, "c"))

		h := newBench(t, anHour, log).read(shop)
		equal(t, "from", h.From, ago(5*time.Minute))
		equal(t, "complete", h.Complete, false)
		equal(t, "generations", roll(h), []string{"30 b", "61 c"})
	}
}

func TestYoungGroupIsCompleteAfterAGap(t *testing.T) {
	log := &fakeLog{}
	log.compacted(100)
	log.write(5*time.Minute, generationOf("shop", 1, "a"))
	equal(t, "complete", newBench(t, anHour, log).read(shop).Complete, true)
}

func TestReadsOnlyAsFarBackAsNeeded(t *testing.T) {
	log := &fakeLog{}
	log.noise(9*time.Hour, 8<<20)
	log.write(8*time.Hour, generationOf("shop", 7, "a"))
	log.noise(7*time.Hour, 1<<20)
	log.write(time.Minute, commitOf("shop", 0, 1))

	equal(t, "complete", newBench(t, anHour, log).read(Want{Name: "shop"}).Complete, true)
	if log.fetched > firstStepBytes*2 {
		t.Errorf("a group without members cost %d bytes", log.fetched)
	}
	equal(t, "a quiet group's generation", roll(newBench(t, anHour, log).read(shop)), []string{"7 a"})
	if log.fetched > 7<<20 {
		t.Errorf("finding the generation cost %d bytes", log.fetched)
	}
}

func TestBudgetGoesToTheNewestPartAndToSuspects(t *testing.T) {
	calm, suspect := Want{Name: "b"}, Want{Name: "a", Suspect: true}
	logs := []*fakeLog{{}, {}}
	for minutes := 50; minutes > 0; minutes-- {
		for _, want := range []Want{calm, suspect} {
			log := logs[PartitionOf(want.Name, 2)]
			log.write(time.Duration(minutes)*time.Minute, commitOf(want.Name, 0, int64(100-minutes)))
			log.noise(time.Duration(minutes)*time.Minute, 100<<10)
		}
	}
	const budget = 4 << 20
	b := newBench(t, Options{Since: time.Hour, Budget: budget}, logs...)
	b.read(calm, suspect)

	if fetched := logs[0].fetched + logs[1].fetched; fetched > budget {
		t.Errorf("fetched %d bytes, over the budget", fetched)
	}
	for _, name := range []string{"a", "b"} {
		h := b.of(name)
		if !h.Access.OK() || h.Complete || h.Through == 0 || h.Commits[0].Offsets.Last().Offset != 99 {
			t.Errorf("group %s does not have just the newest part: %+v", name, h)
		}
		if minutes := int(ago(0).Sub(h.From).Minutes()); len(h.Commits[0].Offsets) < minutes-1 {
			t.Errorf("group %s claims %d minutes, and has %d commits", name, minutes, len(h.Commits[0].Offsets))
		}
	}
	if got, other := len(b.of("a").Commits[0].Offsets), len(b.of("b").Commits[0].Offsets); got < 5*other {
		t.Errorf("the suspect got %d minutes and the calm group %d", got, other)
	}
}

func TestSharedFetchesLoseNothing(t *testing.T) {
	const partitions, refusing, dense = 12, 9, 10
	logs, wants := make([]*fakeLog, partitions), make([]Want, partitions)
	for i := range wants {
		wants[i].Name = string(rune('l' + i)) // a letter's code is its hash, and 'l' is a multiple of 12
		logs[i] = &fakeLog{}
		logs[i].write(2*time.Minute, commitOf(wants[i].Name, 0, 1))
		if i == dense { // far more than the first fetch asks for
			logs[i].write(time.Minute, generationOf("other", 1, strings.Repeat("m", 30_000)))
		}
		logs[i].write(time.Second, commitOf(wants[i].Name, 0, 2))
	}
	logs[refusing].refusal = kerr.NotLeaderForPartition
	b := newBench(t, anHour, logs...)
	b.read(wants...)
	for i, want := range wants {
		if h := b.of(want.Name); i == refusing {
			equal(t, "the refused partition", h.Access.Reason, "broker 0 answered NOT_LEADER_FOR_PARTITION")
		} else {
			equal(t, "commits of "+want.Name, committedOffsets(h), []int64{1, 2})
		}
	}
}

func TestSpentBudgetIsNamed(t *testing.T) {
	log := &fakeLog{}
	log.write(time.Minute, commitOf("shop", 0, 1))
	b := newBench(t, Options{Since: time.Hour, Budget: 100}, log)
	b.spent.Store(100)
	b.cutoff = ago(time.Hour)
	equal(t, "history", b.read(shop), snapshot.History{Access: snapshot.Access{Status: snapshot.StatusSkipped, Reason: errBudget.Error()}})
}

func TestPartitionIsReadOnceForItsGroups(t *testing.T) {
	log := &fakeLog{}
	log.noise(time.Minute, 2<<20)
	wants := make([]Want, 100)
	for i := range wants {
		wants[i].Name = fmt.Sprint("group-", i)
		log.write(time.Second, commitOf(wants[i].Name, 0, int64(i)))
	}
	b := newBench(t, anHour, log)
	b.read(wants...)
	equal(t, "the last group's commits", committedOffsets(b.of("group-99")), []int64{99})
	if log.fetched > 5<<20/2 {
		t.Errorf("reading 2 MiB fetched %d bytes", log.fetched)
	}

	log.write(0, commitOf("other", 0, 7), commitOf("group-0", 0, 8))
	equal(t, "a newcomer's commits", b.read(Want{Name: "other"}).Commits[0].Offsets, snapshot.Series{{At: ago(time.Minute), Offset: 1}, {At: ago(0), Offset: 7}})
	equal(t, "a neighbour's commits", committedOffsets(b.of("group-0")), []int64{0, 8})
}

func TestTransactions(t *testing.T) {
	log := &fakeLog{}
	log.writeInTransaction(1, 9*time.Second, commitOf("shop", 0, 1))
	log.writeInTransaction(2, 8*time.Second, commitOf("shop", 0, 666))
	log.noise(8*time.Second, 1<<20) // the markers are read before the commits
	log.endTransaction(1, committed, 7*time.Second)
	log.endTransaction(2, aborted, 7*time.Second)
	log.writeInTransaction(2, 6*time.Second, commitOf("shop", 1, 3))
	log.write(5*time.Second, commitOf("shop", 0, 2))

	b := newBench(t, anHour, log)
	h := b.read(shop)
	equal(t, "with a transaction open", committedOffsets(h), []int64{1, 2})
	equal(t, "reached the end", h.Through > 0 && h.Complete, true)
	equal(t, "open transactions", b.Holding("shop"), []snapshot.Transaction{{Producer: 2, Started: ago(6 * time.Second)}})

	log.endTransaction(2, committed, 0)
	equal(t, "after it", committedOffsets(b.read(shop)), []int64{1, 2, 3})
	equal(t, "open transactions after it", b.Holding("shop"), nil)
}

func TestDeletedGroupStartsAnew(t *testing.T) {
	log := &fakeLog{}
	log.write(9*time.Minute, generationOf("shop", 40, "a"), commitOf("shop", 0, 900), commitOf("shop", 1, 901))
	log.write(8*time.Minute, tombstone(commitOf("shop", 0, 0)), tombstone(commitOf("shop", 1, 0)), tombstone(generationOf("shop", 0)))
	b := newBench(t, anHour, log)
	equal(t, "generations of a deleted group", roll(b.read(shop)), nil)

	log.write(time.Minute, generationOf("shop", 1, "b"), commitOf("shop", 0, 1))
	for _, h := range []snapshot.History{b.read(shop), newBench(t, anHour, log).read(shop)} {
		equal(t, "generations", roll(h), []string{"1 b"})
		equal(t, "removed", h.Removed[1].Offsets, snapshot.Series{{At: ago(8 * time.Minute), Offset: 901}})
		equal(t, "commits", committedOffsets(h), []int64{1})
	}
}

func TestConsumerProtocolMembership(t *testing.T) {
	leave := func(id string) []entry {
		return []entry{tombstone(assignmentOf("shop", id, 0)), tombstone(memberOf("shop", id))}
	}
	log := &fakeLog{}
	log.compacted(100) // quiet and leaver joined before anything that is left
	log.write(9*time.Minute, memberOf("shop", "a"), epochOf("shop", 7), assignmentOf("shop", "a", 7))
	log.write(8*time.Minute, append(leave("leaver"), epochOf("shop", 8))...)
	log.write(7*time.Minute, assignmentOf("shop", "a", 8))
	log.write(6*time.Minute, append(leave("a"), memberOf("shop", "twin"), assignmentOf("shop", "twin", 8))...)

	h := newBench(t, anHour, log).read(Want{Name: "shop", Managed: true, Members: []string{"quiet", "twin"}})
	equal(t, "generations", roll(h), []string{"7 a leaver? quiet?", "8 a quiet?", "8 quiet? twin"})
	equal(t, "epochs of a", []int32{h.Generations[0].Members[0].Epoch, h.Generations[1].Members[0].Epoch}, []int32{7, 8})
}

func TestChangeOfProtocolKeepsThePast(t *testing.T) {
	log := &fakeLog{}
	log.write(9*time.Minute, generationOf("shop", 4, "old"))
	log.write(8*time.Minute, tombstone(generationOf("shop", 0)), memberOf("shop", "old"), epochOf("shop", 4), memberOf("shop", "new"), epochOf("shop", 5))
	log.write(7*time.Minute, tombstone(memberOf("shop", "new")), tombstone(memberOf("shop", "old")), tombstone(epochOf("shop", 0)), generationOf("shop", 5, "old"))
	equal(t, "generations", roll(newBench(t, anHour, log).read(shop)), []string{"4 old", "4 old", "5 new old", "5 old"})
}

func TestHugeRestartIsBounded(t *testing.T) {
	log := &fakeLog{}
	for i := range int32(600) {
		log.write(time.Duration(600-i)*time.Second, memberOf("shop", fmt.Sprint(i)), epochOf("shop", i+1))
	}
	h := newBench(t, anHour, log).read(shop)
	if first := h.Generations[0]; h.Complete || len(h.Generations) > 200 || first.At >= h.From || h.Generations[1].At < h.From {
		t.Errorf("%d generations are kept, the first at %d, for a span from %d", len(h.Generations), first.At, h.From)
	}
}

func TestUnknownVersionDegradesOnlyItsGroup(t *testing.T) {
	for _, future := range []entry{commitOf("shop", 0, 1), generationOf("shop", 1), epochOf("shop", 1), memberOf("shop", "a")} {
		future.value[1] = 9
		log := &fakeLog{}
		log.write(time.Minute, commitOf("shop", 0, 1), future, commitOf("other", 0, 2), entry{key(99, "other"), []byte{9}}, entry{})
		b := newBench(t, anHour, log)
		h := b.read(shop, Want{Name: "other"})
		if h.Access.Status != snapshot.StatusFailed || !strings.Contains(h.Access.Reason, "__consumer_offsets holds version 9") || h.Commits != nil {
			t.Errorf("history is %+v, want a failure that names the version", h)
		}
		equal(t, "the other group", committedOffsets(b.of("other")), []int64{2})
	}
}

func TestRefusalsAndTruncation(t *testing.T) {
	log := &fakeLog{refusal: kerr.TopicAuthorizationFailed}
	equal(t, "forbidden, though empty", newBench(t, anHour, log).read(shop).Access,
		snapshot.Access{Status: snapshot.StatusDenied, Reason: "needs Read on topic __consumer_offsets"})

	log = &fakeLog{}
	log.write(time.Minute, commitOf("shop", 0, 1))
	log.write(time.Second, commitOf("shop", 0, 2))
	b := newBench(t, anHour, log)
	before := b.read(shop)

	log.change(func() { log.refusal = kerr.NotLeaderForPartition })
	h := b.read(shop)
	equal(t, "while the leader moves", h.Access.Status, snapshot.StatusFailed)
	equal(t, "through", h.Through, before.Through)

	log.change(func() { log.refusal, log.batches, log.end = nil, log.batches[:1], 1 })
	equal(t, "commits of a truncated log", committedOffsets(b.read(shop)), nil)
	equal(t, "commits once it is read again", committedOffsets(b.read(shop)), []int64{1})
}

func TestDamagedBatchIsNotBelieved(t *testing.T) {
	log := &fakeLog{}
	log.write(time.Minute, commitOf("shop", 0, 1))
	raw := log.batches[0].raw
	raw[len(raw)-20]++
	equal(t, "access", newBench(t, anHour, log).read(shop).Access,
		snapshot.Access{Status: snapshot.StatusFailed, Reason: "__consumer_offsets holds a damaged record batch"})
}

func TestHistoryThatFallsBehindSaysSo(t *testing.T) {
	log := &fakeLog{}
	log.write(time.Minute, commitOf("shop", 0, 1))
	b := newBench(t, Options{Since: time.Hour, Budget: 1 << 20}, log)
	b.read(shop)

	log.noise(0, 2<<20)
	b.partitions[0].through -= snapshot.Time(2 * b.staleAfter.Milliseconds())
	equal(t, "access", b.read(shop).Access, snapshot.Access{Status: snapshot.StatusFailed, Reason: errBehind.Error()})
}

func TestOldMessageFormatIsAGap(t *testing.T) {
	message := kmsg.MessageV1{Magic: 1, Value: []byte("ancient")}
	message.MessageSize = int32(len(message.AppendTo(nil)) - lengthEnd)
	log := &fakeLog{batches: []storedBatch{{0, message.AppendTo(nil)}}, end: 1}
	log.write(time.Minute, commitOf("shop", 0, 1))
	h := newBench(t, anHour, log).read(shop)
	equal(t, "commits", committedOffsets(h), []int64{1})
	equal(t, "from", h.From, ago(time.Minute))
}

func TestAnotherGroupsRecordShowsTheClock(t *testing.T) {
	logs := []*fakeLog{{}, {}}
	own, other := logs[PartitionOf(shop.Name, 2)], logs[1-PartitionOf(shop.Name, 2)]
	own.write(10*time.Minute, generationOf("shop", 1, "a"), commitOf("shop", 0, 1))
	other.write(10*time.Minute, commitOf("other", 0, 1))
	b := newBench(t, anHour, logs...)
	b.read(shop)
	equal(t, "the arrival while nothing is written", b.read(shop).Arrival, snapshot.Arrival{})

	before := b.pool.Now()
	other.write(9*time.Minute, commitOf("other", 0, 2))
	arrival := b.read(shop).Arrival
	equal(t, "its stamp", arrival.Stamp, ago(9*time.Minute))
	equal(t, "it came between the reads", arrival.After <= before && before <= arrival.By, true)
	equal(t, "the arrival one read later", b.read(shop).Arrival, arrival)
}
