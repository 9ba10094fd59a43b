package storage

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"io"
	"iter"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// sorterEntryBytes is what sorting an entry takes besides its bytes.
	sorterEntryBytes = 24
	runBufferBytes   = 128 << 10
)

// Sorter sorts any number of entries by key, in bounded memory: what does not
// fit goes to a scratch file in sorted runs. It lasts until its transaction ends.
type Sorter struct {
	tx      *Tx
	entries []byte // Each is a key and a value, after their lengths.
	starts  []int
	needed  int // What the transaction has been told of.

	path string
	file vfs.File
	runs []extent
}

// NewSorter returns an empty sorter.
func (tx *Tx) NewSorter() *Sorter { return &Sorter{tx: tx} }

// Add copies an entry.
func (s *Sorter) Add(key, value []byte) {
	if size := len(key) + len(value) + 2*binary.MaxVarintLen32; size > cap(s.entries)-len(s.entries) {
		if limit := s.tx.store.limits().sortBytes; len(s.entries)+size+sorterEntryBytes*len(s.starts) > limit && len(s.starts) > 0 {
			s.writeHeld()
		} else {
			size = max(size, 256, min(len(s.entries), limit/4))
		}
		s.grow(size)
	}
	s.starts = append(s.starts, len(s.entries))
	s.entries = appendBytes(appendBytes(s.entries, key), value)
}

// grow makes room for so many more bytes. While it copies, there are two buffers.
func (s *Sorter) grow(bytes int) {
	if needed := 2*len(s.entries) + bytes + sorterEntryBytes*len(s.starts); needed > s.needed {
		s.tx.NeedBuffer(needed - s.needed)
		s.needed = needed
	}
	s.entries = slices.Grow(s.entries, bytes)
}

func (s *Sorter) entry(i int) (key, value []byte) {
	d := decoder(s.entries[s.starts[i]:])
	return d.bytes(), d.bytes()
}

func (s *Sorter) order() []ranked {
	return sortedOrder(len(s.starts), func(i int) []byte {
		d := decoder(s.entries[s.starts[i]:])
		return d.bytes()
	})
}

func (s *Sorter) fitOneNode() bool { return s.file == nil && len(s.entries) <= 2*nodeBytes }

func (s *Sorter) inArrivalOrder() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for i := range s.starts {
			if !yield(s.entry(i)) {
				return
			}
		}
	}
}

// held yields the entries in memory by key.
func (s *Sorter) held(yield func(key, value []byte) bool) {
	for _, at := range s.order() {
		if !yield(s.entry(at.index)) {
			return
		}
	}
}

// writeHeld moves the entries in memory to the file.
func (s *Sorter) writeHeld() {
	s.writeRun(s.held)
	s.entries, s.starts = s.entries[:0], s.starts[:0]
}

func (s *Sorter) writeRun(sorted iter.Seq2[[]byte, []byte]) {
	var run extent
	if s.file == nil {
		store := s.tx.store
		s.path = store.scratchPath("sort")
		file, err := store.dir.fs.Create(s.path, vfs.WriteCategoryUnspecified)
		must(err)
		s.file, s.tx.sorters = file, append(s.tx.sorters, s)
	} else {
		last := s.runs[len(s.runs)-1]
		run.at = last.at + last.length
	}
	out := bufio.NewWriterSize(io.NewOffsetWriter(s.file, run.at), runBufferBytes)
	for key, value := range sorted {
		for _, text := range [...][]byte{key, value} {
			head := appendNumber(out.AvailableBuffer(), len(text))
			_, _ = out.Write(head) // Flush repeats an error.
			_, _ = out.Write(text)
			run.length += int64(len(head) + len(text))
		}
	}
	must(out.Flush())
	s.runs = append(s.runs, run)
}

// All yields the entries by key, and equal keys in order of arrival. They are
// valid until the next one. Nothing may be added afterwards.
func (s *Sorter) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		if s.file != nil {
			s.merge(yield)
		} else {
			s.held(yield)
		}
	}
}

func (s *Sorter) close() {
	if s.file != nil {
		_ = cmp.Or(s.file.Close(), s.tx.store.dir.fs.Remove(s.path)) // The next start removes what is left.
		s.file = nil
	}
}

func (tx *Tx) closeSorters() {
	for _, s := range tx.sorters {
		s.close()
	}
	tx.sorters = nil
}
