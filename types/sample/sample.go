// Package sample picks entries of a tree at random, fairly and in bounded memory.
package sample

import (
	"encoding/binary"
	"iter"
	"math/rand/v2"

	"cairn/storage"
	"cairn/storage/tree"
)

// Entries yields fair picks from a tree, in random order. As with Redis's counts, a
// positive one asks for distinct entries, and a negative one for exactly that many, each
// picked afresh. As in Redis, all entries of a small tree come in its order.
func Entries(tx *storage.Tx, table tree.Tree, count int64) iter.Seq[tree.Entry] {
	return func(yield func(tree.Entry) bool) {
		switch size := table.Len(); {
		case size == 0:
		case count >= int64(size) && table.Small():
			table.Ascend(0)(yield)
		case count == 1:
			yield(table.At(rand.IntN(size)))
		case count >= 0:
			for rank := range Pick(size, int(min(count, int64(size)))).Shuffled(tx) {
				if !yield(table.At(rank)) {
					return
				}
			}
		default:
			for ; count < 0 && yield(table.At(rand.IntN(size))); count++ {
			}
		}
	}
}

// Ranks is count of the ranks below size, with every subset equally likely.
// It holds only the seed that they follow from.
type Ranks struct {
	size, count int
	seed        uint64
}

// Pick draws count of the ranks below size.
func Pick(size, count int) Ranks { return Ranks{size, count, rand.Uint64()} }

// Ascending yields the ranks in order.
func (p Ranks) Ascending(yield func(rank int) bool) {
	distinctRanks(rand.New(rand.NewPCG(p.seed, 0)), 0, p.size, p.count, yield)
}

// Shuffled yields the ranks in random order. It sorts them by random keys, which takes bounded memory.
func (p Ranks) Shuffled(tx *storage.Tx) iter.Seq[int] {
	return func(yield func(rank int) bool) {
		sorter := tx.NewSorter()
		var key, value [8]byte
		for rank := range p.Ascending {
			binary.BigEndian.PutUint64(key[:], rand.Uint64())
			binary.BigEndian.PutUint64(value[:], uint64(rank))
			sorter.Add(key[:], value[:])
		}
		for _, rank := range sorter.All() {
			if !yield(int(binary.BigEndian.Uint64(rank))) {
				return
			}
		}
	}
}

// distinctRanks yields count of the size ranks from first on, ascending. It reports
// false once yield has.
//
// It draws only how many picks fall into each half, and so need not remember any.
func distinctRanks(rng *rand.Rand, first, size, count int, yield func(int) bool) bool {
	switch count {
	case 0:
		return true
	case 1:
		return yield(first + rng.IntN(size))
	}
	half, lower := size/2, 0
	for drawn := range count {
		if rng.IntN(size-drawn) < half-lower {
			lower++
		}
	}
	return distinctRanks(rng, first, half, lower, yield) && distinctRanks(rng, first+half, size-half, count-lower, yield)
}
