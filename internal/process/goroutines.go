package process

import (
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"strings"
)

// dumpFile is what the demo calls the dump that it keeps in memory.
const dumpFile = FaultyMember + ".threads"

// dumper gives a function that dumps the calling goroutine, those that it starts, and those of the Kafka
// client. It leaves out the other members and the cluster, which would not share a process outside a demo.
func dumper() func() string {
	self, _, _ := strings.Cut(string(debug.Stack()), " [") // "goroutine 7"
	foreign := func(stack string) bool {
		return !strings.HasPrefix(stack, self+" ") && !strings.Contains(stack, " in "+self+"\n") && !strings.Contains(stack, "created by github.com/twmb/franz-go/pkg/kgo.")
	}
	return func() string {
		var all strings.Builder
		_ = pprof.Lookup("goroutine").WriteTo(&all, 2) // a builder takes all
		return strings.Join(slices.DeleteFunc(strings.Split(all.String(), "\n\n"), foreign), "\n\n")
	}
}
