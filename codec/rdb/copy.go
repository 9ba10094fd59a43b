package rdb

// Copy gives w all the bytes that read takes from the reader, as they are.
func (r *Reader) Copy(w *Writer, read func()) {
	r.settle()
	r.copyTo = w
	read()
	r.settle()
	r.copyTo = nil
}

// Restart readies a writer for another payload.
func (w *Writer) Restart() { w.buffer, w.sum, w.err = w.buffer[:0], 0, nil }

// SkipValue reads a value of one of Redis's own types up to TypeStream5, and keeps nothing. It checks only the layout.
func (r *Reader) SkipValue(valueType byte) {
	const doubleBytes, timeBytes = 8, 8
	switch valueType {
	case TypeList, TypeSet, TypeListZiplists:
		r.skipEach(r.SkipString)
	case TypeHash:
		r.skipEach(r.SkipString, r.SkipString)
	case TypeSortedSetText:
		r.skipEach(r.SkipString, func() { r.TextDouble() })
	case TypeSortedSet:
		r.skipEach(r.SkipString, r.skipper(doubleBytes))
	case TypeListListpacks:
		r.skipEach(r.skipLength, r.SkipString)
	case TypeTimedHash:
		r.Fixed(timeBytes)
		fallthrough
	case TypePrereleaseTimedHash:
		r.skipEach(r.skipLength, r.SkipString, r.SkipString)
	case TypeStream1, TypeStream2, TypeStream3, TypeStream4, TypeStream5:
		r.skipStream(valueType)
	case TypeTimedHashListpack:
		r.Fixed(timeBytes)
		fallthrough
	default: // A string, or elements that are packed into one.
		r.SkipString()
	}
}

func (r *Reader) skipStream(valueType byte) {
	const idBytes, timeBytes = 16, 8
	skipID := func() { _, _ = r.Length(), r.Length() }
	skipRawIDs := func() { r.skipEach(r.skipper(idBytes)) }
	since := func(first byte, skips ...func()) func() {
		return func() {
			for i := 0; i < len(skips) && valueType >= first; i++ {
				skips[i]()
			}
		}
	}
	skipPending := func() { r.skipEach(r.skipper(idBytes+timeBytes), r.skipLength) }
	skipConsumers := func() {
		r.skipEach(r.SkipString, r.skipper(timeBytes), since(TypeStream3, r.skipper(timeBytes)), skipRawIDs)
	}
	skipProducers := func() { r.skipEach(r.SkipString, func() { r.skipEach(r.SkipString, skipID) }) }

	r.skipEach(r.SkipString, r.SkipString) // The nodes.
	r.skipLength()
	skipID()
	since(TypeStream2, skipID, skipID, r.skipLength)()
	r.skipEach(r.SkipString, skipID, since(TypeStream2, r.skipLength), skipPending, skipConsumers, since(TypeStream5, skipRawIDs))
	since(TypeStream4, r.skipLength, r.skipLength, skipProducers, r.skipLength, r.skipLength)()
}

// skipEach reads a count, and so many items of some parts.
func (r *Reader) skipEach(parts ...func()) {
	for range r.Counted {
		for _, skip := range parts {
			skip()
		}
	}
}

func (r *Reader) skipLength() { r.Length() }

func (r *Reader) skipper(bytes int) func() { return func() { r.Fixed(bytes) } }
