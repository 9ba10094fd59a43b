package list

import (
	"math/bits"

	"cairn/codec"
	"cairn/storage"
	"cairn/storage/tree"
	"cairn/types"
	"cairn/types/collection"
)

func encoding(key storage.Key, _ []byte, settings types.Settings) string {
	if packs(List{key}.tree(), settings("list-max-listpack-size")) {
		return "listpack"
	}
	return "quicklist"
}

// packs reports whether Redis would keep a list in one listpack.
// It takes a number of elements or, if it is negative, a class of sizes from 4 to 64 KB.
func packs(list tree.Tree, size int64) bool {
	const emptyListpackBytes = 7
	room, maxEntries := 8<<10, max(1, size)
	if size < 0 {
		room = 2 << 10 << min(-size, 5)
		maxEntries = int64(room)
	}
	room -= emptyListpackBytes
	return collection.IsSmall(list, maxEntries, func(e tree.Entry) bool {
		room -= listpackEntryBytes(e.Value())
		return room >= 0
	})
}

func listpackEntryBytes(element []byte) int {
	if n, ok := codec.ParseInt(element); ok {
		switch width := 1 + bits.Len64(uint64(n^n>>63)); {
		case n >= 0 && n < 128:
			return 2
		case width <= 13:
			return 3
		case width <= 32:
			return 2 + (width+7)/8
		}
		return 10
	}
	size := len(element) + 5
	if len(element) < 1<<6 {
		size = len(element) + 1
	} else if len(element) < 1<<12 {
		size = len(element) + 2
	}
	return size + (bits.Len(uint(size))+6)/7
}
