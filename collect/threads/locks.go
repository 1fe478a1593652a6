package threads

import "github.com/kdoctor/kdoctor/snapshot"

// longestChain is how many holders are followed in search of a deadlock.
const longestChain = 16

// findHolders names the holder of each lock that a kept thread waits for.
func findHolders(threads []*reading) {
	holders, callers := map[string]*reading{}, map[string]call{}
	for _, t := range threads {
		for _, lock := range t.holds {
			holders[lock] = t
		}
		if t.Wait == snapshot.WaitLock && t.caller >= 0 {
			callers[t.frames[t.caller].function] = call{}
		}
	}
	delete(holders, "")
	for _, t := range threads {
		for _, f := range t.frames {
			// The latest line is enough: the others are those of threads that wait for the lock.
			if furthest, takesLock := callers[f.function]; takesLock && f.line > furthest.line {
				callers[f.function] = call{t, f.line}
			}
		}
	}
	for _, t := range threads {
		if !t.kept || t.Wait != snapshot.WaitLock {
			continue
		}
		if holder := holders[t.awaits]; holder != nil {
			t.Holder = holder.asHolder()
			t.Holder.Deadlocked = deadlocked(t, holders)
		} else if t.caller >= 0 {
			own := t.frames[t.caller]
			if furthest := callers[own.function]; furthest.line > own.line {
				t.Holder = furthest.thread.asHolder()
				t.Holder.Guessed = true
			}
		}
	}
}

// call is a thread's line in some function.
type call struct {
	thread *reading
	line   int
}

func (t *reading) asHolder() *snapshot.Holder {
	return &snapshot.Holder{Name: t.Name, Polls: t.Polls, Wait: t.Wait, At: t.Caller}
}

func deadlocked(t *reading, holders map[string]*reading) bool {
	met := map[*reading]bool{}
	for ; t != nil && len(met) < longestChain; t = holders[t.awaits] {
		if met[t] {
			return true
		}
		met[t] = true
	}
	return false
}
