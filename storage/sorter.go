package storage

import (
	"bufio"
	"bytes"
	"cmp"
	"container/heap"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// sorterEntryBytes is what sorting an entry takes besides its bytes.
const sorterEntryBytes = 24

// Sorter sorts any number of entries by key, in bounded memory: what does not
// fit goes to a scratch file in sorted runs. It lasts until its transaction ends.
type Sorter struct {
	tx      *Tx
	entries []byte // Each is a key and a value, after their lengths.
	starts  []int

	path string
	file vfs.File
	runs []int64 // Where each ends in the file.
}

// NewSorter returns an empty sorter.
func (tx *Tx) NewSorter() *Sorter { return &Sorter{tx: tx} }

// Add copies an entry.
func (s *Sorter) Add(key, value []byte) {
	if size := len(key) + len(value) + 2*binary.MaxVarintLen32; size > cap(s.entries)-len(s.entries) {
		if limit := s.tx.store.limits().sortBytes; len(s.entries)+size+sorterEntryBytes*len(s.starts) > limit && len(s.starts) > 0 {
			s.writeRun()
		} else {
			s.entries = slices.Grow(s.entries, max(size, 256, min(len(s.entries), limit/4)))
		}
	}
	s.starts = append(s.starts, len(s.entries))
	s.entries = appendBytes(appendBytes(s.entries, key), value)
}

func (s *Sorter) entry(i int) (key, value, whole []byte) {
	rest := s.entries[s.starts[i]:]
	d := decoder(rest)
	key, value = d.bytes(), d.bytes()
	return key, value, rest[:len(rest)-len(d)]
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
			if key, value, _ := s.entry(i); !yield(key, value) {
				return
			}
		}
	}
}

func (s *Sorter) writeRun() {
	var end int64
	if s.file == nil {
		store := s.tx.store
		s.path = store.scratchPath("sort")
		file, err := store.dir.fs.Create(s.path, vfs.WriteCategoryUnspecified)
		must(err)
		s.file, s.tx.sorters = file, append(s.tx.sorters, s)
	} else {
		end = s.runs[len(s.runs)-1]
	}
	out := bufio.NewWriterSize(io.NewOffsetWriter(s.file, end), 128<<10)
	for _, at := range s.order() {
		_, _, whole := s.entry(at.index)
		_, _ = out.Write(whole) // Flush repeats an error.
	}
	must(out.Flush())
	s.runs = append(s.runs, end+int64(len(s.entries)))
	s.entries, s.starts = s.entries[:0], s.starts[:0]
}

// All yields the entries by key, and equal keys in order of arrival. They are
// valid until the next one. Nothing may be added afterwards.
func (s *Sorter) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		if s.file != nil {
			s.merge(yield)
			return
		}
		for _, at := range s.order() {
			if key, value, _ := s.entry(at.index); !yield(key, value) {
				return
			}
		}
	}
}

func (s *Sorter) merge(yield func(key, value []byte) bool) {
	s.writeRun()
	s.entries, s.starts = nil, nil
	var heads runHeap
	var start int64
	bufferBytes := min(128<<10, max(4<<10, s.tx.store.limits().sortBytes/len(s.runs)))
	for i, end := range s.runs {
		r := &run{in: bufio.NewReaderSize(io.NewSectionReader(s.file, start, end-start), bufferBytes), index: i}
		if start = end; r.advance() {
			heads = append(heads, r)
		}
	}
	heap.Init(&heads)
	for len(heads) > 0 && yield(heads[0].key, heads[0].value) {
		if heads[0].advance() {
			heap.Fix(&heads, 0)
		} else {
			heap.Pop(&heads)
		}
	}
}

func (tx *Tx) closeSorters() {
	for _, s := range tx.sorters {
		_ = cmp.Or(s.file.Close(), tx.store.dir.fs.Remove(s.path)) // The next start removes what is left.
	}
	tx.sorters = nil
}

// run reads one sorted run.
type run struct {
	in         *bufio.Reader
	index      int
	key, value []byte
}

func (r *run) advance() bool {
	if _, err := r.in.Peek(1); errors.Is(err, io.EOF) {
		return false
	}
	r.key, r.value = r.readInto(r.key), r.readInto(r.value)
	return true
}

func (r *run) readInto(buffer []byte) []byte {
	length, err := binary.ReadUvarint(r.in)
	must(err)
	buffer = slices.Grow(buffer[:0], int(length))[:length]
	_, err = io.ReadFull(r.in, buffer)
	must(err)
	return buffer
}

type runHeap []*run

func (h runHeap) Len() int      { return len(h) }
func (h runHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h runHeap) Less(i, j int) bool {
	return cmp.Or(bytes.Compare(h[i].key, h[j].key), h[i].index-h[j].index) < 0
}
func (h *runHeap) Push(r any) { *h = append(*h, r.(*run)) }
func (h *runHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
