package types

import (
	"iter"
	"math/rand/v2"

	"cairn/storage"
)

// RandomEntries yields fair picks from a tree. As with Redis's counts, a positive
// one asks for distinct entries, which come in the tree's order, and a negative
// one for exactly that many, each picked afresh.
func RandomEntries(tree storage.Tree, count int64) iter.Seq[storage.Entry] {
	return func(yield func(storage.Entry) bool) {
		switch size := tree.Len(); {
		case size == 0:
		case count >= int64(size):
			tree.Ascend(0)(yield)
		case count >= 0:
			distinctRanks(0, size, int(count), func(rank int) bool { return yield(tree.At(rank)) })
		default:
			for ; count < 0 && yield(tree.At(rand.IntN(size))); count++ {
			}
		}
	}
}

// distinctRanks yields count of the size ranks from first on, ascending, so that
// every subset is equally likely. It reports false once yield has.
//
// It draws only how many picks fall into each half, and so need not remember any.
func distinctRanks(first, size, count int, yield func(int) bool) bool {
	switch count {
	case 0:
		return true
	case 1:
		return yield(first + rand.IntN(size))
	}
	half, lower := size/2, 0
	for drawn := range count {
		if rand.IntN(size-drawn) < half-lower {
			lower++
		}
	}
	return distinctRanks(first, half, lower, yield) && distinctRanks(first+half, size-half, count-lower, yield)
}
