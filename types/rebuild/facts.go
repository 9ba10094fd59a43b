package rebuild

import (
	"bytes"

	"cairn/storage"
)

// Facts gathers what several trees say of the same elements, such as a field's value and its
// deadline, so that each fact can be taken from whichever tree still has it.
type Facts struct {
	sorter     *storage.Sorter
	perElement int
}

// NewFacts is for elements whose facts have the numbers below perElement.
func NewFacts(tx *storage.Tx, perElement int) Facts { return Facts{tx.NewSorter(), perElement} }

// Add notes one fact of an element. If it comes twice, the first counts.
func (f Facts) Add(element []byte, fact byte, value []byte) {
	f.sorter.Add(element, append([]byte{fact}, value...))
}

// All yields each element in byte order, with its facts by their numbers.
// One that is lost is nil. They are valid only until the next.
func (f Facts) All(yield func(element []byte, facts [][]byte) bool) {
	var current []byte
	facts, begun := make([][]byte, f.perElement), false
	for element, numbered := range f.sorter.All() {
		if begun && !bytes.Equal(element, current) {
			if !yield(current, facts) {
				return
			}
			clear(facts)
		}
		current, begun = append(current[:0], element...), true
		if fact := numbered[0]; facts[fact] == nil {
			facts[fact] = append([]byte{}, numbered[1:]...)
		}
	}
	if begun {
		yield(current, facts)
	}
}
