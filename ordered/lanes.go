package ordered

// laneTable finds the last task of each lane. It is a hash table chained through
// the tasks themselves: a lane is a hash already, and a map would hash it again
// and search twice for every record.
type laneTable struct {
	buckets []*task // A power of two, at least twice count.
	count   int
}

func newLaneTable() laneTable { return laneTable{buckets: make([]*task, 1024)} }

// slot returns the pointer that holds the lane's last task, or would.
func (l *laneTable) slot(lane uint64) **task {
	slot := &l.buckets[lane&uint64(len(l.buckets)-1)]
	for *slot != nil && (*slot).lane != lane {
		slot = &(*slot).chain
	}
	return slot
}

func (l *laneTable) last(lane uint64) *task { return *l.slot(lane) }

// swap makes t the last of its lane, and returns the task that was, if any.
func (l *laneTable) swap(t *task) *task {
	slot := l.slot(t.lane)
	previous := *slot
	*slot = t
	if previous != nil {
		t.chain, previous.chain = previous.chain, nil
	} else if l.count++; 2*l.count > len(l.buckets) {
		l.grow()
	}
	return previous
}

func (l *laneTable) remove(lane uint64) {
	if slot := l.slot(lane); *slot != nil {
		last := *slot
		*slot, last.chain = last.chain, nil
		l.count--
	}
}

func (l *laneTable) grow() {
	old := l.buckets
	l.buckets = make([]*task, 2*len(old))
	for _, t := range old {
		for t != nil {
			next := t.chain
			t.chain = nil
			*l.slot(t.lane) = t
			t = next
		}
	}
}
