package types

import (
	"errors"
	"math"

	"cairn/storage"
)

// These are for code that has a key and knows its type.

// HashOf views a key as a hash.
func HashOf(key storage.Key) Hash { return Hash{key} }

// SetOf views a key as a set.
func SetOf(key storage.Key) Set { return Set{key} }

// BloomOf views a key as a Bloom filter.
func BloomOf(key storage.Key) Bloom { return Bloom{key} }

// NextDeadline is the earliest deadline of a field that exists, or 0 if none has one.
func (h Hash) NextDeadline() int64 {
	if stale := h.staleCount(); stale < h.schedule().Len() {
		return decodeDeadline(h.schedule().At(stale).Key)
	}
	return 0
}

// Errors of a Loader.
var (
	ErrRepeated = errors.New("an element comes twice")
	ErrNaN      = errors.New("a score is NaN")
)

// Loader builds a hash, set or sorted set of any size from elements that come in any order.
// It may be used for one after another.
type Loader struct {
	key   storage.Key
	kind  storage.Type
	trees [3]*storage.Sorter
	spare [3]*storage.Sorter // Of earlier values.
	room  []byte
	err   error
}

// Begin starts on a key that does not exist.
func (l *Loader) Begin(key storage.Key, kind storage.Type) {
	*l = Loader{key: key, kind: kind, spare: l.spare, room: l.room}
}

func (l *Loader) add(tree int, key, value []byte) {
	if l.trees[tree] == nil {
		l.trees[tree] = l.key.Tx().RenewSorter(l.spare[tree])
		l.spare[tree] = l.trees[tree]
	}
	l.trees[tree].Add(key, value)
}

// Member adds to a set.
func (l *Loader) Member(member []byte) { l.add(0, member, nil) }

// Field adds to a hash, unless the field's deadline has passed. 0 is no deadline.
func (l *Loader) Field(field, value []byte, deadline int64) {
	if deadline != 0 {
		if deadline < l.key.Tx().ExpiryTime() {
			return
		}
		l.room = appendScheduleKey(l.room[:0], deadline, field)
		l.add(1, field, l.room[:deadlineBytes])
		l.add(2, l.room, nil)
	}
	l.add(0, field, value)
}

// Scored adds to a sorted set.
func (l *Loader) Scored(member []byte, score float64) {
	if math.IsNaN(score) {
		l.err = ErrNaN
	}
	own, indexed := encodeScore(score), encodeScore(unsignedZero(score))
	l.room = append(append(l.room[:0], indexed[:]...), member...)
	l.add(0, member, own[:])
	l.add(1, l.room, indexValue(score))
}

// Finish creates the key, if it got any elements. After an error the transaction must fail.
func (l *Loader) Finish() error {
	if l.err != nil || l.trees[0] == nil {
		return l.err
	}
	l.key.Create(l.kind)
	for index, entries := range l.trees {
		tree := l.key.Tree(index)
		if index == 0 && l.kind != TypeSortedSet {
			tree = l.key.Table(0)
		}
		if entries != nil && !tree.Load(entries) {
			return ErrRepeated
		}
	}
	if l.kind == TypeSortedSet {
		SortedSet{l.key}.unsignZerosIfPacked()
	}
	if h := (Hash{l.key}); l.kind == TypeHash && h.HasDeadlines() {
		l.key.Remind(h.NextDeadline())
	}
	return nil
}
