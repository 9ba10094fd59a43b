package sorter

import (
	"bufio"
	"bytes"
	"cmp"
	"container/heap"
	"encoding/binary"
	"io"
	"iter"
	"slices"

	"cairn/storage/fault"
)

const (
	// runHeadBytes is how much of a key or value a run holds. The rest stays in the file
	// until its turn, so that merging takes no more memory for long entries.
	runHeadBytes  = 4 << 10
	minRunBytes   = 3 * runHeadBytes // A key, a value and a buffer.
	minMergedRuns = 4
)

// merge yields the entries of all runs. If those are too many, it first makes fewer and longer ones.
func (s *Sorter) merge(yield func(key, value []byte) bool) {
	if len(s.starts) > 0 {
		s.writeHeld()
	}
	s.entries, s.starts = nil, nil
	most := max(minMergedRuns, s.host.SortBytes()/minRunBytes)
	if len(s.Runs) <= most {
		s.merged(s.Runs)(yield)
		return
	}
	longer := New(s.host)
	defer longer.close()
	for group := range slices.Chunk(s.Runs, most) {
		longer.writeRun(s.merged(group))
	}
	longer.merge(yield)
}

func (s *Sorter) merged(runs []extent) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		heads := runHeap{file: s.file}
		bufferBytes := min(runBufferBytes, max(runHeadBytes, s.host.SortBytes()/len(runs)-2*runHeadBytes))
		for i, rest := range runs {
			r := &run{file: s.file, rest: rest, in: bufio.NewReaderSize(rest.reader(s.file), bufferBytes), index: i}
			if r.advance() {
				heads.runs = append(heads.runs, r)
			}
		}
		heap.Init(&heads)
		var keyRoom, valueRoom []byte
		for len(heads.runs) > 0 {
			first := heads.runs[0]
			if !yield(first.key.whole(s.file, &keyRoom), first.value.whole(s.file, &valueRoom)) {
				return
			}
			if first.advance() {
				heap.Fix(&heads, 0)
			} else {
				heap.Pop(&heads)
			}
		}
	}
}

// extent is a part of a file.
type extent struct{ at, length int64 }

func (e extent) from(offset int64) extent { return extent{e.at + offset, e.length - offset} }

func (e extent) reader(file io.ReaderAt) io.Reader { return io.NewSectionReader(file, e.at, e.length) }

// read returns up to limit bytes from the start, in room if they fit.
func (e extent) read(file io.ReaderAt, room []byte, limit int64) []byte {
	n := int(min(e.length, limit))
	room = slices.Grow(room[:0], n)[:n]
	_, err := file.ReadAt(room, e.at)
	fault.Must(err)
	return room
}

// runText is a key or a value in a run.
type runText struct {
	extent
	head []byte
}

func (t *runText) isCut() bool { return t.length > runHeadBytes }

func (t *runText) whole(file io.ReaderAt, room *[]byte) []byte {
	if !t.isCut() {
		return t.head
	}
	*room = t.read(file, *room, t.length)
	return *room
}

// run reads one sorted run.
type run struct {
	file       io.ReaderAt
	rest       extent
	in         *bufio.Reader // Of rest.
	index      int
	key, value runText
}

func (r *run) advance() bool {
	if r.rest.length == 0 {
		return false
	}
	r.readText(&r.key)
	r.readText(&r.value)
	return true
}

func (r *run) readText(t *runText) {
	length, err := binary.ReadUvarint(r.in)
	fault.Must(err)
	var room [binary.MaxVarintLen64]byte
	r.rest = r.rest.from(int64(binary.PutUvarint(room[:], length)))
	t.extent, r.rest = extent{r.rest.at, int64(length)}, r.rest.from(int64(length))
	held := int(min(length, runHeadBytes))
	t.head = slices.Grow(t.head[:0], held)[:held]
	_, err = io.ReadFull(r.in, t.head)
	fault.Must(err)
	if t.isCut() {
		r.in.Reset(r.rest.reader(r.file))
	}
}

// runHeap has the run with the lowest key on top.
type runHeap struct {
	file  io.ReaderAt
	runs  []*run
	rooms [2][]byte
}

func (h *runHeap) compare(a, b *runText) int {
	order := bytes.Compare(a.head, b.head)
	for at := int64(runHeadBytes); order == 0 && at < min(a.length, b.length); at += runBufferBytes {
		h.rooms[0] = a.from(at).read(h.file, h.rooms[0], runBufferBytes)
		h.rooms[1] = b.from(at).read(h.file, h.rooms[1], runBufferBytes)
		order = bytes.Compare(h.rooms[0], h.rooms[1])
	}
	return cmp.Or(order, cmp.Compare(a.length, b.length))
}

func (h *runHeap) Len() int { return len(h.runs) }

func (h *runHeap) Swap(i, j int) { h.runs[i], h.runs[j] = h.runs[j], h.runs[i] }

func (h *runHeap) Less(i, j int) bool {
	a, b := h.runs[i], h.runs[j]
	return cmp.Or(h.compare(&a.key, &b.key), a.index-b.index) < 0
}

func (h *runHeap) Push(r any) { h.runs = append(h.runs, r.(*run)) }

func (h *runHeap) Pop() any {
	last := h.runs[len(h.runs)-1]
	h.runs = h.runs[:len(h.runs)-1]
	return last
}
