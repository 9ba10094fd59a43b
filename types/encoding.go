package types

import (
	"math/bits"

	"cairn/codec"
	"cairn/storage"
)

// Encoding names the form that Redis would give a value if it loaded it now.
// Limit returns one of Redis's settings. It reads no more elements than those allow.
func Encoding(key storage.Key, nameBytes int, limit func(setting string) int64) string {
	elements := key.Tree(0)
	packs := func(kind string, size func(storage.Entry) int) bool {
		longest := limit(kind + "-max-listpack-value")
		return isSmall(elements, limit(kind+"-max-listpack-entries"), func(e storage.Entry) bool { return int64(size(e)) <= longest })
	}
	keyBytes := func(e storage.Entry) int { return len(e.Key) }
	switch key.Type() {
	case TypeString:
		return stringEncoding(key.Bytes(), nameBytes)
	case TypeList:
		if listPacks(elements, limit("list-max-listpack-size")) {
			return "listpack"
		}
		return "quicklist"
	case TypeSet:
		if isSmall(elements, limit("set-max-intset-entries"), func(e storage.Entry) bool { return spellsInteger(e.Key) }) {
			return "intset"
		}
		if packs("set", keyBytes) {
			return "listpack"
		}
		return "hashtable"
	case TypeSortedSet:
		if packs("zset", keyBytes) {
			return "listpack"
		}
		return "skiplist"
	case TypeHash:
		if !packs("hash", func(e storage.Entry) int { return max(len(e.Key), len(e.Value())) }) {
			return "hashtable"
		}
		if (Hash{key: key}).HasDeadlines() {
			return "listpackex"
		}
		return "listpack"
	case TypeStream:
		return "stream"
	}
	return "raw"
}

func spellsInteger(text []byte) bool {
	_, ok := codec.ParseInt(text)
	return ok
}

func isSmall(tree storage.Tree, maxEntries int64, fits func(storage.Entry) bool) bool {
	if int64(tree.Len()) > maxEntries {
		return false
	}
	for entry := range tree.Ascend(0) {
		if !fits(entry) {
			return false
		}
	}
	return true
}

func stringEncoding(value storage.Bytes, nameBytes int) string {
	// Redis keeps a value with its key if both fit in a cache line.
	const integerBytes, embeddedBytes = 20, 41
	switch length := value.Len(); {
	case length > 0 && length <= integerBytes && spellsInteger(value.Slice(0, length)):
		return "int"
	case length+nameBytes <= embeddedBytes:
		return "embstr"
	}
	return "raw"
}

// listPacks takes a number of elements or, if it is negative, a class of sizes from 4 to 64 KB.
func listPacks(list storage.Tree, size int64) bool {
	const emptyListpackBytes = 7
	room, maxEntries := 8<<10, max(1, size)
	if size < 0 {
		room = 2 << 10 << min(-size, 5)
		maxEntries = int64(room)
	}
	room -= emptyListpackBytes
	return isSmall(list, maxEntries, func(e storage.Entry) bool {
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
