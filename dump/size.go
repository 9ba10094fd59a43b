package dump

import "cairn/storage"

// ValueBytes is the size of a value in a file, for a key for which kinds.HasValue holds.
func ValueBytes(key storage.Key) (int64, error) {
	const typeAndFooterBytes = 1 + 2 + 8
	var size byteCount
	err := WritePayload(&size, key, true)
	return int64(size) - typeAndFooterBytes, err
}

type byteCount int64

func (n *byteCount) Write(b []byte) (int, error) {
	*n += byteCount(len(b))
	return len(b), nil
}
