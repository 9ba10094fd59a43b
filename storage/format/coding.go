package format

import (
	"encoding/binary"

	"cairn/storage/fault"
)

// AppendNumber appends a number that is not negative, as a uvarint.
func AppendNumber(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)) }

// AppendBytes appends bytes after their length.
func AppendBytes[T string | []byte](dst []byte, b T) []byte {
	return append(AppendNumber(dst, len(b)), b...)
}

// Decoder reads what the append functions wrote. It raises a fault on input that ends early.
type Decoder []byte

// Uint reads a uvarint.
func (d *Decoder) Uint() uint64 {
	n, size := binary.Uvarint(*d)
	d.Take(size)
	return n
}

// Signed reads a varint.
func (d *Decoder) Signed() int64 {
	n, size := binary.Varint(*d)
	d.Take(size)
	return n
}

// Int reads what AppendNumber wrote.
func (d *Decoder) Int() int { return int(d.Uint()) }

// Bytes reads what AppendBytes wrote, without copying. It returns nil for no bytes.
func (d *Decoder) Bytes() []byte {
	if n := d.Int(); n != 0 {
		return d.Take(n)
	}
	return nil
}

// Take reads the next n bytes, at least one, without copying.
func (d *Decoder) Take(n int) []byte {
	if n <= 0 || n > len(*d) {
		fault.Must(fault.Corruptf("a record ends early"))
	}
	taken := (*d)[:n:n]
	*d = (*d)[n:]
	return taken
}
