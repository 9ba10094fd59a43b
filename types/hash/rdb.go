package hash

import (
	"cmp"

	"cairn/codec/rdb"
	"cairn/storage"
	"cairn/types"
)

// maxFieldDeadline is the latest that Redis loads.
const maxFieldDeadline = 1<<48 - 1

// packings has the value types that can be read, each with how it packs its elements.
var packings = map[byte]rdb.Encoding{
	rdb.TypeHash:                        rdb.Plain,
	rdb.TypeHashZipmap:                  rdb.Zipmap,
	rdb.TypeHashZiplist:                 rdb.Ziplist,
	rdb.TypeHashListpack:                rdb.Listpack,
	rdb.TypePrereleaseTimedHash:         rdb.Plain,
	rdb.TypePrereleaseTimedHashListpack: rdb.Listpack,
	rdb.TypeTimedHash:                   rdb.Plain,
	rdb.TypeTimedHashListpack:           rdb.Listpack,
}

func valueTypeOf(key storage.Key) byte {
	if Of(key).nextDeadline() != 0 {
		return rdb.TypeTimedHash
	}
	return rdb.TypeHash
}

func valkeyTypeOf(storage.Key) (byte, error) { return rdb.TypeValkeyTimedHash, nil }

func (h Hash) writeForValkey(w *rdb.Writer) {
	w.Count(h.Len())
	for entry := range h.All() {
		w.String(entry.Key)
		w.String(entry.Value())
		w.Uint64(uint64(cmp.Or(h.Deadline(entry.Key), -1)))
	}
}

func writeRDB(w *rdb.Writer, valueType byte, key storage.Key) {
	h := Hash{key}
	if valueType == rdb.TypeValkeyTimedHash {
		h.writeForValkey(w)
		return
	}
	base := h.nextDeadline()
	if base != 0 {
		w.Uint64(uint64(base))
	}
	w.Count(h.Len())
	for entry := range h.All() {
		if deadline := h.Deadline(entry.Key); deadline != 0 {
			w.Length(uint64(deadline - base + 1))
		} else if base != 0 {
			w.Length(0)
		}
		w.String(entry.Key)
		w.String(entry.Value())
	}
}

func readRDB(d *types.Decoder, valueType byte, key storage.Key) (empty bool) {
	var base uint64
	if valueType == rdb.TypeTimedHash || valueType == rdb.TypeTimedHashListpack {
		base = d.Uint64()
	}
	l := newLoader(&d.Loader, key)
	empty = true
	for elements := d.Elements(packings[valueType]); elements.More(); empty = false {
		l.add(readField(d, valueType, elements, base))
	}
	if d.Err() == nil {
		d.Reject(l.finish())
	}
	return empty
}

// readField returns the next field with its value and deadline. The deadlines of a TypeTimedHash count from base.
func readField(d *types.Decoder, valueType byte, elements *rdb.Elements, base uint64) (field, value []byte, _ int64) {
	var deadline uint64
	if valueType == rdb.TypeTimedHash {
		deadline = d.Length()
		if deadline != 0 {
			deadline += base - 1
		}
	} else if valueType == rdb.TypePrereleaseTimedHash && !d.Valkey {
		deadline = d.Length()
	}
	d.Name = elements.String(d.Name[:0])
	d.Text = elements.String(d.Text[:0])
	if valueType == rdb.TypeTimedHashListpack || valueType == rdb.TypePrereleaseTimedHashListpack {
		deadline = uint64(elements.Int())
	} else if valueType == rdb.TypeValkeyTimedHash && d.Valkey {
		if at := d.Signed(8); at != -1 {
			deadline = uint64(min(max(at, 1), maxFieldDeadline))
		}
	}
	if deadline > maxFieldDeadline {
		d.Malformed("a field's deadline is out of range")
	}
	return d.Name, d.Text, int64(deadline)
}
