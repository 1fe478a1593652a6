package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/kdoctor/kdoctor/collect"
)

// Collecting garbage was a fifth of the work on a fleet, and most collections found next to none: the
// evidence and the report stay until the end.
const (
	// heapFloor is reserved and never touched, so it takes no memory. It spares a live check the collections of a small heap.
	heapFloor = 48 << 20
	// A fleet has been read and half judged when the heap is this many times its text. One collection then frees enough for the rest.
	heapPerText = 3.3
	// leastHeap is the heap at which the runtime first collects, for each 100 percent of growth.
	leastHeap = 4 << 20
)

// roomForSearch puts collections off until the function that it returns is called.
func roomForSearch() (done func()) {
	floor := make([]byte, heapFloor)
	return func() { runtime.KeepAlive(floor) }
}

// roomForSnapshot puts the next collection off until a large snapshot should have been read and largely judged.
func roomForSnapshot(path string) {
	room := heapPerText * float64(collect.TextSize(path))
	if room < heapFloor {
		return
	}
	runtime.GC() // one that is under way would end the delay
	var heap runtime.MemStats
	runtime.ReadMemStats(&heap)
	usual := debug.SetGCPercent(100 + int(100*room/max(float64(heap.HeapAlloc), leastHeap)))
	// Large objects are swept first, so this runs right after that collection. A cleanup would wait for the end of the sweep.
	type large [64 << 10]byte
	runtime.SetFinalizer(new(large), func(*large) { debug.SetGCPercent(usual) })
}
