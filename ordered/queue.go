package ordered

// queue is a binary heap, lowest rank first. It is on every record's path, where
// container/heap's interface calls would show.
type queue[T any] []ranked[T]

// ranked keeps the rank beside the pointer, so sifting touches nothing else.
type ranked[T any] struct {
	rank int64
	item *T
}

func (q *queue[T]) push(rank int64, item *T) {
	heap := append(*q, ranked[T]{})
	i := len(heap) - 1
	for i > 0 && heap[(i-1)/2].rank > rank {
		heap[i] = heap[(i-1)/2]
		i = (i - 1) / 2
	}
	heap[i] = ranked[T]{rank, item}
	*q = heap
}

func (q *queue[T]) pop() (rank int64, item *T) {
	heap := *q
	top, size := heap[0], len(heap)-1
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
	heap[size] = ranked[T]{}
	*q = heap[:size]
	return top.rank, top.item
}
