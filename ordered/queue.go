package ordered

// readyQueue is a binary heap of runnable tasks, lowest rank first. It is on
// every record's path, where container/heap's interface calls would show.
type readyQueue []rankedTask

// rankedTask keeps the rank beside the pointer, so sifting touches no task.
type rankedTask struct {
	rank uint64
	task *task
}

func (q *readyQueue) push(t *task) {
	heap := append(*q, rankedTask{})
	i := len(heap) - 1
	for i > 0 && heap[(i-1)/2].rank > t.rank {
		heap[i] = heap[(i-1)/2]
		i = (i - 1) / 2
	}
	heap[i] = rankedTask{t.rank, t}
	*q = heap
}

func (q *readyQueue) pop() *task {
	heap := *q
	top, size := heap[0].task, len(heap)-1
	moved := heap[size]
	i := 0
	for child := 1; child < size; child = 2*i + 1 {
		if child+1 < size && heap[child+1].rank < heap[child].rank {
			child++
		}
		if moved.rank <= heap[child].rank {
			break
		}
		heap[i] = heap[child]
		i = child
	}
	heap[i] = moved
	heap[size] = rankedTask{}
	*q = heap[:size]
	return top
}

// dropInactive removes the tasks of partitions that are no longer active.
func (q *readyQueue) dropInactive() {
	all := *q
	*q = nil
	for _, entry := range all {
		if entry.task.partition.state == active {
			q.push(entry.task)
		}
	}
}
