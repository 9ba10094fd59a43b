package zset

import (
	"errors"
	"math"

	"cairn/storage"
	"cairn/types/bulk"
	"cairn/types/number"
)

// loader builds a sorted set from members that come in any order.
type loader struct {
	trees  *bulk.Loader
	set    SortedSet
	hasNaN bool
}

// newLoader starts on a key that does not exist.
func newLoader(trees *bulk.Loader, key storage.Key) loader {
	trees.Begin(key)
	return loader{trees: trees, set: SortedSet{key}}
}

func (l *loader) add(member []byte, score float64) {
	l.hasNaN = l.hasNaN || math.IsNaN(score)
	own, indexed := encodeScore(score), encodeScore(number.UnsignedZero(score))
	l.trees.Room = append(append(l.trees.Room[:0], indexed[:]...), member...)
	l.trees.Add(membersTree, member, own[:])
	l.trees.Add(indexTree, l.trees.Room, indexValue(score))
}

// finish creates the key, if it got any members. After an error the transaction must fail.
func (l *loader) finish() error {
	if l.hasNaN {
		return errors.New("a score is NaN")
	}
	err := l.trees.Finish(Type, l.set.Members(), l.set.index())
	if err == nil && l.set.Key.Exists() {
		l.set.unsignZerosIfPacked()
	}
	return err
}
