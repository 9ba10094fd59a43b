package catalog

import (
	"encoding/binary"

	"cairn/codec"
	"cairn/storage/format"
)

// SlotCounts is the number of keys in each slot of a namespace.
type SlotCounts [codec.Slots]int64

func (s *space) addToSlot(slot int, keys int64) {
	if s.slots == nil {
		s.slots = new(SlotCounts)
	}
	s.slots[slot] += keys
}

// appendTo lists the slots that have keys: each count, then its slot. A 0 ends the list.
func (counts *SlotCounts) appendTo(dst []byte) []byte {
	if counts != nil {
		for slot, keys := range counts {
			if keys != 0 {
				dst = format.AppendNumber(binary.AppendUvarint(dst, uint64(keys)), slot)
			}
		}
	}
	return append(dst, 0)
}

func (s *space) decodeSlots(d *format.Decoder) {
	for keys := d.Uint(); keys != 0; keys = d.Uint() {
		s.addToSlot(d.Int(), int64(keys))
	}
}
