package cluster

import "iter"

// SlotRange includes both ends.
type SlotRange struct{ First, Last int }

// SlotSet is ranges in order, which neither overlap nor touch.
type SlotSet []SlotRange

// All yields the slots in order.
func (set SlotSet) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, r := range set {
			for slot := r.First; slot <= r.Last; slot++ {
				if !yield(slot) {
					return
				}
			}
		}
	}
}
