package reply

// Spare returns an empty writer, which may have been recycled. Its RESP3 must be set before use.
func (b *Budget) Spare() *Writer {
	if w, ok := b.spares.Get().(*Writer); ok {
		return w
	}
	return NewWriter(b)
}

// Recycle empties the writer and leaves it to Spare. The caller must not use it again.
func (w *Writer) Recycle() {
	w.Reset()
	w.budget.spares.Put(w)
}
