package cluster

import (
	"encoding/binary"
	"errors"
	"hash/fnv"
)

// A file of format 1 is a bbolt database. That library trusts its files: on a damaged one it
// panics, loops, or quietly goes back a transaction. So this file reads one, doubting every offset.

const (
	boltMagic = 0xED0CDAED
	// A page begins with its number, kind and count of elements. Each element takes as much again.
	boltHeadBytes = 16
	boltMetaBytes = 64
	boltBranch    = 1
	boltLeaf      = 2
)

var (
	boltOrder = binary.NativeEndian
	errBolt   = errors.New("its pages are broken")
)

type boltPair struct{ key, value []byte }

type boltReader struct {
	raw       []byte
	pageBytes uint64
	seen      map[uint64]bool
}

func isBolt(raw []byte) bool {
	return len(raw) >= boltHeadBytes+boltMetaBytes && boltOrder.Uint32(raw[boltHeadBytes:]) == boltMagic
}

// readBolt returns the pairs of each bucket, in order.
func readBolt(raw []byte) (map[string][]boltPair, error) {
	if !isBolt(raw) {
		return nil, errBolt
	}
	r := boltReader{raw, uint64(boltOrder.Uint32(raw[boltHeadBytes+8:])), map[uint64]bool{}}
	root, err := r.root()
	if err != nil {
		return nil, err
	}
	named, err := r.tree(root)
	buckets := map[string][]boltPair{}
	for _, b := range named {
		switch {
		case err != nil || len(b.value) < boltHeadBytes:
			return nil, errBolt
		case boltOrder.Uint64(b.value) == 0: // A small bucket's page lies in its value.
			buckets[string(b.key)], err = r.pairs(b.value[boltHeadBytes:])
		default:
			buckets[string(b.key)], err = r.tree(boltOrder.Uint64(b.value))
		}
	}
	return buckets, err
}

// root needs both of the first two pages, since a broken one may have been the newer.
func (r boltReader) root() (root uint64, err error) {
	var newest uint64
	for number := range uint64(2) {
		meta, ok := part(r.raw, number*r.pageBytes+boltHeadBytes, boltMetaBytes)
		if !ok {
			return 0, errBolt
		}
		sum := fnv.New64a()
		_, _ = sum.Write(meta[:56]) // It never fails.
		if sum.Sum64() != boltOrder.Uint64(meta[56:]) || r.pageBytes == 0 || boltOrder.Uint64(meta[40:]) > uint64(len(r.raw))/r.pageBytes {
			return 0, errBolt
		}
		if transaction := boltOrder.Uint64(meta[48:]); transaction >= newest {
			root, newest = boltOrder.Uint64(meta[16:]), transaction
		}
	}
	return root, nil
}

func (r boltReader) tree(number uint64) ([]boltPair, error) {
	if number >= uint64(len(r.raw))/r.pageBytes || r.seen[number] {
		return nil, errBolt
	}
	r.seen[number] = true
	page := r.raw[number*r.pageBytes:]
	if len(page) < boltHeadBytes || boltOrder.Uint64(page) != number {
		return nil, errBolt
	}
	return r.pairs(page)
}

func (r boltReader) pairs(page []byte) (pairs []boltPair, err error) {
	if len(page) < boltHeadBytes {
		return nil, errBolt
	}
	kind, count := boltOrder.Uint16(page[8:]), uint64(boltOrder.Uint16(page[10:]))
	if kind != boltLeaf && (kind != boltBranch || count == 0) || uint64(len(page)) < (count+1)*boltHeadBytes {
		return nil, errBolt
	}
	// A leaf's keys and values follow its elements without a gap, which shows a wrong count or length.
	next := (count + 1) * boltHeadBytes
	for at := uint64(boltHeadBytes); at <= count*boltHeadBytes; at += boltHeadBytes {
		field := func(i uint64) uint64 { return uint64(boltOrder.Uint32(page[at+4*i:])) }
		if kind == boltBranch {
			below, err := r.tree(boltOrder.Uint64(page[at+8:]))
			if err != nil || at == boltHeadBytes && at+field(0) != next {
				return nil, errBolt
			}
			pairs = append(pairs, below...)
			continue
		}
		both, ok := part(page, next, field(2)+field(3))
		if !ok || at+field(1) != next {
			return nil, errBolt
		}
		pairs, next = append(pairs, boltPair{both[:field(2)], both[field(2):]}), next+uint64(len(both))
	}
	return pairs, nil
}

func part(raw []byte, offset, length uint64) ([]byte, bool) {
	if offset+length > uint64(len(raw)) {
		return nil, false
	}
	return raw[offset : offset+length], true
}
