package cluster

import (
	"iter"
	"slices"
)

// SlotRange includes both ends.
type SlotRange struct{ First, Last int }

// SlotSet is ranges in order, which neither overlap nor touch.
type SlotSet []SlotRange

// SlotsWhere returns the slots that pass a test.
func SlotsWhere(included func(slot int) bool) (set SlotSet) {
	for slot := range Slots {
		switch last := len(set) - 1; {
		case !included(slot):
		case last >= 0 && set[last].Last == slot-1:
			set[last].Last = slot
		default:
			set = append(set, SlotRange{slot, slot})
		}
	}
	return set
}

func oneSlot(slot int) SlotSet { return SlotSet{{slot, slot}} }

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

// Count is the number of slots.
func (set SlotSet) Count() (count int) {
	for _, r := range set {
		count += r.Last - r.First + 1
	}
	return count
}

func (set SlotSet) has(slot int) bool {
	i, _ := slices.BinarySearchFunc(set, slot, func(r SlotRange, slot int) int { return r.Last - slot })
	return i < len(set) && set[i].First <= slot
}

func (set SlotSet) union(other SlotSet) SlotSet {
	return SlotsWhere(func(slot int) bool { return set.has(slot) || other.has(slot) })
}

func (set SlotSet) minus(other SlotSet) SlotSet {
	if len(set.within(other)) == 0 {
		return set
	}
	return SlotsWhere(func(slot int) bool { return set.has(slot) && !other.has(slot) })
}

// within returns the slots that are in both sets.
func (set SlotSet) within(other SlotSet) (both SlotSet) {
	for len(set) > 0 && len(other) > 0 {
		if r := (SlotRange{max(set[0].First, other[0].First), min(set[0].Last, other[0].Last)}); r.First <= r.Last {
			both = append(both, r)
		}
		if set[0].Last < other[0].Last {
			set = set[1:]
		} else {
			other = other[1:]
		}
	}
	return both
}

func (set SlotSet) isValid() bool {
	previous := -2
	for _, r := range set {
		if r.First < previous+2 || r.Last < r.First || r.Last >= Slots {
			return false
		}
		previous = r.Last
	}
	return true
}
