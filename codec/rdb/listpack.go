package rdb

// A listpack's element is a first byte that begins with one of these, the rest of its
// integer or string, and its own size for reading backwards.
const (
	listpackUint7    = 0x00
	listpackString6  = 0x80
	listpackInt13    = 0xc0
	listpackString12 = 0xe0
	listpackString32 = 0xf0
	listpackInt16    = 0xf1
	listpackInt24    = 0xf2
	listpackInt32    = 0xf3
	listpackInt64    = 0xf4

	listpackHeaderBytes = 6
	maxBackSizeBytes    = 5
)

func (r *Reader) listpackElement(dst []byte) (text []byte, n int64, isInteger bool) {
	start := r.Offset()
	switch first := r.Uint8(); {
	case first < listpackString6:
		n, isInteger = int64(first), true
	case first < listpackInt13:
		dst = r.appendRaw(dst, uint64(first-listpackString6))
	case first < listpackString12:
		n, isInteger = int64(int16(uint16(first)<<11|uint16(r.Uint8())<<3)>>3), true
	case first < listpackString32:
		dst = r.appendRaw(dst, uint64(first-listpackString12)<<8|uint64(r.Uint8()))
	case first == listpackString32:
		dst = r.appendRaw(dst, uint64(le.Uint32(r.Fixed(4))))
	case first <= listpackInt32:
		n, isInteger = r.Signed(2+int(first-listpackInt16)), true
	case first == listpackInt64:
		n, isInteger = r.Signed(8), true
	default:
		r.Fail(errPack)
	}
	// Older versions of Redis give some sizes a leading zero, so the value tells where it ends.
	size, back := r.Offset()-start, int64(r.Uint8())
	for read := 1; back < size && read < maxBackSizeBytes; read++ {
		back = back<<7 | int64(r.Uint8()&0x7f)
	}
	if back != size {
		r.Fail(errPack)
	}
	return dst, n, isInteger
}

// ListpackBuilder makes a listpack in memory. Reset begins one.
type ListpackBuilder struct {
	bytes []byte
	count int
}

// Reset empties the listpack.
func (b *ListpackBuilder) Reset() {
	b.bytes, b.count = append(b.bytes[:0], zeros[:listpackHeaderBytes]...), 0
}

// Int adds an integer.
func (b *ListpackBuilder) Int(n int64) {
	switch {
	case 0 <= n && n < 1<<7:
		b.add(append(b.bytes, listpackUint7|byte(n)))
	case -1<<12 <= n && n < 1<<12:
		b.add(append(b.bytes, listpackInt13|byte(n>>8)&0x1f, byte(n)))
	case n == int64(int16(n)):
		b.add(le.AppendUint16(append(b.bytes, listpackInt16), uint16(n)))
	case n == int64(int32(n)):
		b.add(le.AppendUint32(append(b.bytes, listpackInt32), uint32(n)))
	default:
		b.add(le.AppendUint64(append(b.bytes, listpackInt64), uint64(n)))
	}
}

// String adds a string.
func (b *ListpackBuilder) String(text []byte) {
	var head []byte
	switch n := len(text); {
	case n < 1<<6:
		head = append(b.bytes, listpackString6|byte(n))
	case n < 1<<12:
		head = append(b.bytes, listpackString12|byte(n>>8), byte(n))
	default:
		head = le.AppendUint32(append(b.bytes, listpackString32), uint32(n))
	}
	b.add(append(head, text...))
}

// add takes the bytes with one more element, and ends that with its size.
func (b *ListpackBuilder) add(bytes []byte) {
	size, shift := len(bytes)-len(b.bytes), 0
	for size >= 1<<(shift+7) {
		shift += 7
	}
	for bytes = append(bytes, byte(size>>shift)); shift > 0; {
		shift -= 7
		bytes = append(bytes, byte(size>>shift)|0x80)
	}
	b.bytes = bytes
	b.count++
}

// Finish returns the listpack, which is valid until Reset.
func (b *ListpackBuilder) Finish() []byte {
	b.bytes = append(b.bytes, packEnd)
	le.PutUint32(b.bytes, uint32(len(b.bytes)))
	le.PutUint16(b.bytes[4:], uint16(min(b.count, unknownCount)))
	return b.bytes
}
