package storage

import (
	"cairn/storage/format"
	"cairn/storage/node"
)

const (
	maxSizeSamples = 1024
	// maxSampledBytes ends the sampling of a tree whose values are large.
	maxSampledBytes = 16 << 20
	// trailerBytes follow the key of each record in a table: its sequence number and kind.
	trailerBytes = 8
)

// Size estimates the bytes that a key's records take before compression, from
// evenly spread samples of its entries or chunks. 0 asks for as many as is quick.
func (k Key) Size(samples int) int64 {
	if samples == 0 || samples > maxSizeSamples {
		samples = maxSizeSamples
	}
	h, size := k.header(), int64(len(k.root.key)+trailerBytes+len(k.root.value))
	if h.Flags&format.FlagChunked != 0 {
		chunkSize := func(number int) int {
			chunk, _ := k.tx.read(k.tx.pageKey(format.PageID{ID: h.ID, Number: uint64(number)}))
			return len(chunk)
		}
		last := int(k.Bytes().chunks()) - 1 // It is no sample of the others.
		return size + extrapolate(last, samples, chunkSize) + int64(chunkSize(last))
	}
	if h.ID == 0 {
		return size
	}
	size -= int64(len(k.body()))
	index := 0
	for range node.Tops(k.body()) {
		t := k.Tree(index)
		size += extrapolate(t.Len(), samples, func(rank int) int {
			entry := t.At(rank)
			return node.ItemEndBytes + 1 + len(entry.Key) + len(entry.Value())
		})
		index++
	}
	return size
}

func extrapolate(count, samples int, sizeAt func(int) int) int64 {
	var sum, taken int64
	for samples = min(samples, count); taken < int64(samples) && sum < maxSampledBytes; taken++ {
		sum += int64(sizeAt(int(taken * int64(count) / int64(samples))))
	}
	return sum * int64(count) / max(1, taken)
}
