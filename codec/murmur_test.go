package codec

import (
	"encoding/binary"
	"testing"
)

// TestMurmur64A is the verification of SMHasher, the hash's reference suite.
func TestMurmur64A(t *testing.T) {
	var key, hashes []byte
	for i := range 256 {
		hashes = binary.LittleEndian.AppendUint64(hashes, Murmur64A(key, uint64(256-i)))
		key = append(key, byte(i))
	}
	if got := uint32(Murmur64A(hashes, 0)); got != 0x1F0D3804 {
		t.Errorf("the verification value is %#x", got)
	}
}
