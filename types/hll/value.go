package hll

import (
	"math/bits"
	"slices"

	"cairn/codec"
)

// hllValue is a HyperLogLog in Redis's format. Its header is "HYLL", the encoding,
// three unused bytes, and the last estimate in little-endian order, whose top bit
// marks it as stale. The registers follow: six bits each, lowest first, if it is
// dense, or else as runs.
type hllValue []byte

const (
	hllIndexBits = 14
	hllRegisters = 1 << hllIndexBits
	hllMaxRank   = 64 - hllIndexBits + 1
	hllRankMask  = 1<<6 - 1

	hllMagic                    = "HYLL"
	hllEncodingAt               = 4
	hllDense, hllSparse         = 0, 1
	hllCacheAt                  = 8
	hllStaleAt, hllStale        = 15, 0x80
	hllHeaderBytes              = 16
	hllDenseBytes               = hllHeaderBytes + hllRegisters*6/8
	hllMaxBytes                 = hllHeaderBytes + hllRegisters*2 // A long run for each register.
	hllSeed              uint64 = 0xadc83b19
)

var emptyHLL hllValue = hllRun{length: hllRegisters}.append([]byte(hllMagic + "\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"))

// hllRanks is the registers, unpacked.
type hllRanks [hllRegisters]byte

// hllEdit replaces remove bytes at an offset with insert. One that removes nothing is no change.
type hllEdit struct {
	at, remove int
	insert     []byte
}

// hllEditRoom holds what an edit inserts.
type hllEditRoom [24]byte

// hllPlace gives an element's register, and the rank that this must reach.
func hllPlace(element []byte) (register int, rank byte) {
	hash := codec.Murmur64A(element, hllSeed)
	return int(hash % hllRegisters), byte(min(bits.TrailingZeros64(hash>>hllIndexBits)+1, hllMaxRank))
}

func (v hllValue) hasValidHeader() bool {
	return len(v) >= hllHeaderBytes && string(v[:len(hllMagic)]) == hllMagic &&
		(v[hllEncodingAt] == hllSparse || v.isDense() && len(v) == hllDenseBytes)
}

func (v hllValue) isDense() bool { return v[hllEncodingAt] == hllDense }

// raise returns the edit that lifts a register to at least rank.
func (v hllValue) raise(room *hllEditRoom, register int, rank byte, sparseMaxBytes int) (hllEdit, error) {
	if v.isDense() {
		return v.raiseDense(room, register, rank), nil
	}
	if edit, staysSparse := v.raiseSparse(room, register, rank, sparseMaxBytes); staysSparse {
		return edit, nil
	}
	ranks := new(hllRanks)
	ranks[register] = rank
	if err := v.mergeInto(ranks); err != nil {
		return hllEdit{}, err
	}
	return hllEdit{0, len(v), v.denseWith(ranks)}, nil
}

// update is raise for a value in memory.
func (v *hllValue) update(register int, rank byte, sparseMaxBytes int) error {
	var room hllEditRoom
	edit, err := v.raise(&room, register, rank, sparseMaxBytes)
	*v = slices.Replace(*v, edit.at, edit.at+edit.remove, edit.insert...)
	return err
}

// Four dense registers make a group of three bytes.
func (v hllValue) group(register int) (at int, group uint32) {
	at = hllHeaderBytes + register/4*3
	b := v[at : at+3]
	return at, uint32(b[0]) | uint32(b[1])<<8 | uint32(b[2])<<16
}

func appendHLLGroup(dst []byte, group uint32) []byte {
	return append(dst, byte(group), byte(group>>8), byte(group>>16))
}

func (v hllValue) raiseDense(room *hllEditRoom, register int, rank byte) hllEdit {
	at, group := v.group(register)
	shift := register % 4 * 6
	if byte(group>>shift&hllRankMask) >= rank {
		return hllEdit{}
	}
	return hllEdit{at, 3, appendHLLGroup(room[:0], group&^(hllRankMask<<shift)|uint32(rank)<<shift)}
}

// denseWith returns a dense value with the header of v and other registers.
func (v hllValue) denseWith(ranks *hllRanks) hllValue {
	dense := append(make(hllValue, 0, hllDenseBytes), v[:hllHeaderBytes]...)
	dense[hllEncodingAt] = hllDense
	for r := ranks[:]; len(r) >= 4; r = r[4:] {
		dense = appendHLLGroup(dense, uint32(r[0])|uint32(r[1])<<6|uint32(r[2])<<12|uint32(r[3])<<18)
	}
	return dense
}

// mergeInto lifts ranks to those of v.
func (v hllValue) mergeInto(ranks *hllRanks) error {
	if !v.isDense() {
		return v.eachRun(func(first int, run hllRun) {
			for i := first; i < first+run.length && run.rank > 0; i++ {
				ranks[i] = max(ranks[i], run.rank)
			}
		})
	}
	for first := 0; first < hllRegisters; first += 4 {
		_, group := v.group(first)
		for i := first; i < first+4; i++ {
			ranks[i], group = max(ranks[i], byte(group&hllRankMask)), group>>6
		}
	}
	return nil
}

func (v hllValue) estimate() (int64, error) {
	var histogram hllHistogram
	if !v.isDense() {
		err := v.eachRun(func(_ int, run hllRun) { histogram[run.rank] += run.length })
		return histogram.estimate(), err
	}
	// Neighbours often have one rank. Counting them apart lets the processor overlap the work.
	var apart [4]hllHistogram
	for first := 0; first < hllRegisters; first += 4 {
		_, group := v.group(first)
		apart[0][group&hllRankMask]++
		apart[1][group>>6&hllRankMask]++
		apart[2][group>>12&hllRankMask]++
		apart[3][group>>18&hllRankMask]++
	}
	for rank := range histogram {
		histogram[rank] = apart[0][rank] + apart[1][rank] + apart[2][rank] + apart[3][rank]
	}
	return histogram.estimate(), nil
}
