package reply

// TextField writes one pair of a map.
func (w *Writer) TextField(name, value string) {
	w.BulkString(name)
	w.BulkString(value)
}

// IntField writes one pair of a map.
func (w *Writer) IntField(name string, value int64) {
	w.BulkString(name)
	w.Int64(value)
}

// BulkStrings writes strings one after the other, with no header.
func (w *Writer) BulkStrings(texts ...string) {
	for _, text := range texts {
		w.BulkString(text)
	}
}

// Statuses writes simple strings, in the kind of aggregate that begin writes.
func (w *Writer) Statuses(begin func(n int), texts []string) {
	begin(len(texts))
	for _, text := range texts {
		w.Status(text)
	}
}
