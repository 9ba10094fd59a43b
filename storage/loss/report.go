package loss

import (
	"bytes"

	"cairn/codec"
	"cairn/storage/format"
)

// Kind is the way in which something is lost.
type Kind int

const (
	// Key is a key of which only an older state can be read.
	Key Kind = iota
	// Part is a key that lacks some of its elements or bytes.
	Part
	// Range is names, in the store's order, among which keys are missing that nothing names.
	Range
	// Globals is among the globals, and so perhaps function libraries.
	Globals
)

// Item is something that damage has cost. The bytes are valid only during the call that receives it.
type Item struct {
	Kind Kind
	DB   int
	// Name is the key's, or where a range begins. Until is where it ends, or nil at the database's end.
	Name, Until []byte
	// Slot and UntilSlot go with the ends of a range, since a cluster orders keys by slot first.
	Slot, UntilSlot int
}

// RangeOf names the keys next to a lost span. Either of them may be lost too.
func RangeOf(db int, keys, roots format.Span) Item {
	lost := Item{Kind: Range, DB: db, Name: []byte{}, UntilSlot: codec.Slots - 1}
	edge := func(key []byte) (name []byte, slot int) {
		_, name = format.SplitRootKey(key)
		return bytes.TrimSuffix(name, []byte{0}), format.SlotOfRoot(key)
	}
	if !bytes.Equal(keys.Start, roots.Start) {
		lost.Name, lost.Slot = edge(keys.Start)
	}
	if !bytes.Equal(keys.End, roots.End) {
		lost.Until, lost.UntilSlot = edge(keys.End)
	}
	return lost
}
