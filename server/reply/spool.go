package reply

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	// freeBytes is what any writer may hold without asking the budget.
	freeBytes = 64 << 10
	// maxHeldBytes keeps one writer from taking the whole budget.
	maxHeldBytes = 16 << 20
	// maxPassedBytes is the largest buffer that one large reply leaves to the next.
	maxPassedBytes = 2 << 20
)

// Budget is the memory that all writers share, and where they put the rest.
type Budget struct {
	Dir         string
	Limit, Used atomic.Int64
	FileBudget

	spares  sync.Pool // Of *Writer.
	buffers sync.Pool // Of *[]byte, which large replies have left.
}

// Mark is a place in a writer's output.
type Mark int64

// spool is a queue of bytes whose start may lie in a file.
type spool struct {
	budget    *Budget
	buffer    []byte
	own       []byte // The writer's usual buffer, while it uses a large one.
	allowance int    // What buffer may hold: freeBytes and what the budget granted.

	file         *os.File
	fileBytes    Mark
	chargedBytes int64       // The most that the file has held.
	insertions   []insertion // Into the part in the file. Marks do not count them.
	err          error
}

type insertion struct {
	at    Mark
	bytes []byte
}

// take adopts the buffer after an append.
func (s *spool) take(buffer []byte) {
	if s.buffer = buffer; len(buffer) > s.allowance {
		s.makeRoom()
	}
}

func (s *spool) makeRoom() {
	if s.reserve(2 * len(s.buffer)) {
		return
	}
	if s.err == nil {
		s.spill()
	}
	s.fileBytes += Mark(len(s.buffer))
	s.buffer = s.buffer[:0]
}

// reserve makes room for a buffer of this size in one step, if the budget allows it.
func (s *spool) reserve(size int) bool {
	if size <= s.allowance {
		return true
	}
	if !s.allow(size) {
		return false
	}
	if size > cap(s.buffer) {
		if s.own == nil {
			s.own = s.buffer
		}
		s.buffer = append(s.largeBuffer(size), s.buffer...)
	}
	return true
}

func (s *spool) largeBuffer(size int) []byte {
	if left, ok := s.budget.buffers.Get().(*[]byte); ok && cap(*left) >= size && s.allow(cap(*left)) {
		return *left
	}
	return make([]byte, 0, size)
}

// allow raises the allowance to a size, if the budget has room.
func (s *spool) allow(size int) bool {
	if size > maxHeldBytes {
		return false
	}
	more := int64(size - s.allowance)
	if s.budget.Used.Add(more) > s.budget.Limit.Load() {
		s.budget.Used.Add(-more)
		return false
	}
	s.allowance = size
	return true
}

// Raw writes bytes that are already RESP, or part of a string.
func (s *spool) Raw(b []byte) {
	for part := range slices.Chunk(b, freeBytes) {
		s.take(append(s.buffer, part...))
	}
}

// Write is Raw as an io.Writer.
func (s *spool) Write(b []byte) (int, error) {
	s.Raw(b)
	return len(b), s.err
}

// Mark returns the current end of the output, which is about its size.
func (s *spool) Mark() Mark { return s.fileBytes + Mark(len(s.buffer)) }

// Truncate takes back everything written since m.
func (s *spool) Truncate(m Mark) {
	if m >= s.fileBytes {
		s.buffer = s.buffer[:m-s.fileBytes]
		return
	}
	s.fileBytes, s.buffer = m, s.buffer[:0]
	s.insertions = slices.DeleteFunc(s.insertions, func(i insertion) bool { return i.at >= m })
}

func (s *spool) insert(at Mark, b []byte) {
	if at >= s.fileBytes {
		s.take(slices.Insert(s.buffer, int(at-s.fileBytes), b...))
		return
	}
	// An outer aggregate is enclosed last, and its header comes first.
	i, _ := slices.BinarySearchFunc(s.insertions, at, func(i insertion, at Mark) int { return cmp.Compare(i.at, at) })
	s.insertions = slices.Insert(s.insertions, i, insertion{at, bytes.Clone(b)})
}

// Bytes returns the output, unless some of it is in a file.
func (s *spool) Bytes() (output []byte, whole bool) {
	return s.buffer, s.fileBytes == 0 && s.err == nil
}

// WriteTo sends the output to w. It fails if the temporary file did.
func (s *spool) WriteTo(w io.Writer) (total int64, err error) {
	if s.err != nil {
		return 0, s.err
	}
	var from Mark
	for _, next := range append(s.insertions, insertion{s.fileBytes, s.buffer}) {
		if next.at > from {
			n, err := io.Copy(w, io.NewSectionReader(s.file, int64(from), int64(next.at-from)))
			if total, from = total+n, next.at; err != nil {
				return total, err
			}
		}
		n, err := w.Write(next.bytes)
		if total += int64(n); err != nil {
			return total, err
		}
	}
	return total, nil
}

// Reset empties the writer and gives back its memory and its file. Call it
// before dropping a writer.
func (s *spool) Reset() {
	s.buffer = s.buffer[:0]
	if s.allowance == freeBytes && s.fileBytes == 0 && s.file == nil && s.err == nil {
		return
	}
	s.budget.Used.Add(int64(freeBytes - s.allowance))
	s.closeFile()
	if large := s.buffer; s.own != nil {
		if s.buffer = s.own[:0]; cap(large) <= maxPassedBytes {
			s.budget.buffers.Put(&large)
		}
	}
	if cap(s.buffer) > 8*freeBytes {
		s.buffer = nil
	}
	*s = spool{budget: s.budget, buffer: s.buffer, allowance: freeBytes}
}
