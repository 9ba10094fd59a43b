package codec

import "bytes"

// Slots is the number of hash slots in a cluster.
const Slots = 16384

// crc16Table is for CRC-16/XMODEM. Row n is for a byte that n more bytes follow,
// so that four bytes are taken at a time.
var crc16Table = func() (table [4][256]uint16) {
	const polynomial = 0x1021
	for b := range 256 {
		crc := uint16(b) << 8
		for row := range table {
			for range 8 {
				crc = crc<<1 ^ crc>>15*polynomial
			}
			table[row][b] = crc
		}
	}
	return table
}()

// Slot returns the hash slot of a key or a shard channel.
func Slot(name []byte) int {
	if tag := HashTag(name); tag != nil {
		name = tag
	}
	var crc uint16
	t := &crc16Table
	for ; len(name) >= 4; name = name[4:] {
		crc = t[3][byte(crc>>8)^name[0]] ^ t[2][byte(crc)^name[1]] ^ t[1][name[2]] ^ t[0][name[3]]
	}
	for _, b := range name {
		crc = crc<<8 ^ t[0][byte(crc>>8)^b]
	}
	return int(crc % Slots)
}

// HashTag returns what stands between a name's first "{" and the next "}", which
// alone decides its slot. It is nil if there is nothing.
func HashTag(name []byte) []byte {
	if open := bytes.IndexByte(name, '{'); open >= 0 {
		if length := bytes.IndexByte(name[open+1:], '}'); length > 0 {
			return name[open+1:][:length]
		}
	}
	return nil
}

// GlobSlot returns the slot of all names that match a pattern, if its start shows that they share one.
func GlobSlot(pattern []byte) (slot int, shared bool) {
	special := bytes.IndexAny(pattern, `*?[\`)
	if special < 0 {
		return Slot(pattern), true
	}
	return Slot(pattern[:special]), HashTag(pattern[:special]) != nil
}
