// Package sorter sorts byte strings: any number of them in bounded memory, with a scratch file for the rest.
package sorter

import (
	"bufio"
	"encoding/binary"
	"io"
	"iter"
	"slices"

	"cairn/storage/fault"
	"cairn/storage/format"
)

const (
	// sorterEntryBytes is what sorting an entry takes besides its bytes.
	sorterEntryBytes = 24
	runBufferBytes   = 128 << 10
)

// Sorter sorts any number of entries by key, in bounded memory: what does not
// fit goes to a scratch file in sorted runs. It lasts as long as its host keeps the file.
type Sorter struct {
	host    Host
	entries []byte // Each is a key and a value, after their lengths.
	starts  []int
	needed  int // What the host has been told of.

	file File
	Runs []extent
}

// Host gives a sorter its memory and its file. A method that fails panics with a fault.
type Host interface {
	// SortBytes is how much memory one sorter may fill.
	SortBytes() int
	// NeedBuffer comes before so many more bytes are allocated, and may wait for them.
	NeedBuffer(bytes int)
	// NewFile returns an empty file, which the host closes in the end if the sorter has not.
	NewFile() File
}

// File is a scratch file that is removed when it is closed.
type File interface {
	io.ReaderAt
	io.WriterAt
	Close()
}

// keptSorterBytes is the largest buffer that one sorter leaves to the next.
const keptSorterBytes = 32 << 10

// New returns an empty sorter.
func New(host Host) *Sorter { return &Sorter{host: host} }

// Renew is New, but takes over the memory of a small sorter that is done with. Old may be nil.
func Renew(host Host, old *Sorter) *Sorter {
	if old == nil || old.file != nil || cap(old.entries) > keptSorterBytes {
		return New(host)
	}
	*old = Sorter{host: host, entries: old.entries[:0], starts: old.starts[:0]}
	return old
}

// Add copies an entry.
func (s *Sorter) Add(key, value []byte) {
	if size := len(key) + len(value) + 2*binary.MaxVarintLen32; size > cap(s.entries)-len(s.entries) {
		if limit := s.host.SortBytes(); len(s.entries)+size+sorterEntryBytes*len(s.starts) > limit && len(s.starts) > 0 {
			s.writeHeld()
		} else {
			size = max(size, 256, min(len(s.entries), limit/4))
		}
		s.grow(size)
	}
	s.starts = append(s.starts, len(s.entries))
	s.entries = format.AppendBytes(format.AppendBytes(s.entries, key), value)
}

// grow makes room for so many more bytes. While it copies, there are two buffers.
func (s *Sorter) grow(bytes int) {
	if needed := 2*len(s.entries) + bytes + sorterEntryBytes*len(s.starts); needed > s.needed {
		s.host.NeedBuffer(needed - s.needed)
		s.needed = needed
	}
	s.entries = slices.Grow(s.entries, bytes)
}

func (s *Sorter) entry(i int) (key, value []byte) {
	d := format.Decoder(s.entries[s.starts[i]:])
	return d.Bytes(), d.Bytes()
}

func (s *Sorter) order() []ranked {
	return Order(len(s.starts), func(i int) []byte {
		d := format.Decoder(s.entries[s.starts[i]:])
		return d.Bytes()
	})
}

// HoldsAtMost reports whether all entries are in memory, and take no more than so many bytes.
func (s *Sorter) HoldsAtMost(bytes int) bool { return s.file == nil && len(s.entries) <= bytes }

// InArrivalOrder yields the entries as they were added. It is only for a sorter of which HoldsAtMost is true.
func (s *Sorter) InArrivalOrder() iter.Seq2[[]byte, []byte] {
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
		if !yield(s.entry(at.Index)) {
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
		s.file = s.host.NewFile()
	} else {
		last := s.Runs[len(s.Runs)-1]
		run.at = last.at + last.length
	}
	out := bufio.NewWriterSize(io.NewOffsetWriter(s.file, run.at), runBufferBytes)
	for key, value := range sorted {
		for _, text := range [...][]byte{key, value} {
			head := format.AppendNumber(out.AvailableBuffer(), len(text))
			_, _ = out.Write(head) // Flush repeats an error.
			_, _ = out.Write(text)
			run.length += int64(len(head) + len(text))
		}
	}
	fault.Must(out.Flush())
	s.Runs = append(s.Runs, run)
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
		s.file.Close()
	}
}
