package measure

import (
	"sync"

	"github.com/kdoctor/kdoctor/snapshot"
)

// A room is the memory for a group's members and partitions. They are most of what
// measuring allocates, so each group of a fleet takes over the room of an earlier one.
type room struct {
	members    shelf[Member]
	partitions shelf[Partition]
	lists      shelf[*Partition]
	// logs and entries hold the logs that were moved onto the broker's clock.
	logs    shelf[snapshot.Partition]
	entries shelf[snapshot.TimeIndexEntry]
}

// released has groups that are empty but for their rooms.
var released = sync.Pool{New: func() any { return new(Group) }}

// Release hands the group's memory on to a later [Derive]. Neither the group nor
// its members and partitions may be used afterwards. Calling it is optional.
func (g *Group) Release() {
	r := g.room
	r.members.empty()
	r.partitions.empty()
	r.lists.empty()
	r.logs.empty()
	r.entries.empty()
	*g = Group{room: r}
	released.Put(g)
}

// A shelf gives out zeroed lists from one array, for as long as that lasts.
type shelf[T any] struct {
	items []T
	taken int
}

func (s *shelf[T]) take(n int) []T {
	if s.taken += n; s.taken > len(s.items) {
		return make([]T, n)
	}
	return s.items[s.taken-n : s.taken : s.taken]
}

// empty takes back all that was given out, and makes the array large enough for as much again.
func (s *shelf[T]) empty() {
	if s.taken > len(s.items) {
		s.items = make([]T, s.taken)
	}
	clear(s.items[:s.taken])
	s.taken = 0
}
