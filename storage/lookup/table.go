package lookup

import (
	"sync/atomic"
	"unsafe"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable/block"
	"github.com/cockroachdb/pebble/v2/sstable/colblk"
)

const (
	// wastedReadBytes of a filter cost about as much to load as one read that finds nothing.
	wastedReadBytes = 4 << 10
	// keptBufferBytes is the largest buffer that one search leaves to the next.
	keptBufferBytes = 256 << 10
)

// table is one of Pebble's files. Its parts are loaded as they are needed.
type table struct {
	reader *Reader
	path   string
	file   file
	layout atomic.Pointer[layout]
	index  cached[indexBlock]
	filter cached[[]byte]
	// wastedReads counts the reads that the filter would have spared. It is loaded
	// only once they have cost as much as loading it. So a table that has the keys
	// asked for takes no memory for one, and a lack of memory at most doubles the cost.
	wastedReads atomic.Uint64
	// isUnmerged says that it is a checkpoint's. Such a table spans many keys, so its filter is asked most.
	isUnmerged atomic.Bool
}

type indexBlock struct {
	decoder    colblk.IndexBlockDecoder
	partitions []cached[indexBlock] // Of a top index that has any.
}

// answer is what a table knows of a key.
type answer uint8

const (
	unknown answer = iota
	present
	deleted
)

// search is the reusable state of one look-up.
type search struct {
	comparer *pebble.Comparer
	schema   *colblk.KeySchema

	probe      probe
	candidates []candidate
	fetched    byte // Keeps the compiler from dropping loads that are only to warm the cache.

	buffers blockBuffers
	index   colblk.IndexIter
	rows    rows
	// resume is the key from which a scan goes on. Previous is the index's key for the block before
	// the one that was located going backward, or empty.
	resume, previous []byte
	// decoded is the block in the buffers. A key's pages often share one.
	decoded blockID
}

type blockID struct {
	table  *table
	offset uint64
}

func newSearch(options *pebble.Options) *search {
	return &search{comparer: options.Comparer, schema: options.KeySchemas[options.KeySchema]}
}

func (s *search) shrink() {
	if cap(s.buffers.stored)+cap(s.buffers.expanded) > keptBufferBytes {
		*s = search{comparer: s.comparer, schema: s.schema}
	}
}

func (t *table) loadLayout() (l *layout, err error) {
	if l = t.layout.Load(); l == nil {
		if l, err = t.readLayout(); err == nil {
			t.layout.Store(l)
		}
	}
	return l, err
}

// decodeBlock leaves a data block in the search's rows.
func (t *table) decodeBlock(s *search, l *layout, at block.Handle) error {
	if block := (blockID{t, at.Offset}); block != s.decoded {
		s.decoded = blockID{}
		data, err := t.readBlock(l, at, &s.buffers)
		if err != nil {
			return err
		}
		s.rows.init(s.schema, data)
		s.decoded = block
	}
	return nil
}

func (t *table) find(s *search, key []byte) (value []byte, a answer, err error) {
	l, err := t.loadLayout()
	if err != nil {
		return nil, unknown, err
	}
	at, within, err := t.locate(s, l, key, false)
	if err != nil || !within {
		return nil, unknown, err
	}
	if err := t.decodeBlock(s, l, at); err != nil {
		return nil, unknown, err
	}
	if value, a, err = s.rows.find(key); err == nil && a == unknown && t.filter.get() == nil {
		err = t.noteWastedRead(l)
	}
	return value, a, err
}

// locate returns the data block that would hold key, unless it lies past them all. Going backward, that gives the last.
func (t *table) locate(s *search, l *layout, key []byte, backward bool) (at block.Handle, within bool, err error) {
	place, partitions := &t.index, l.partitions
	s.previous = s.previous[:0]
	for at = l.index; ; partitions = 0 {
		index := place.get()
		if index == nil {
			if index, err = t.loadIndex(l, at, partitions, place); err != nil {
				return at, false, err
			}
		}
		s.index.InitWithDecoder(s.comparer, &index.decoder, block.NoTransforms)
		if !s.index.SeekGE(key) && (!backward || !s.index.Last()) {
			return at, false, nil
		}
		if backward && s.index.RowIndex() > 0 {
			s.index.Prev()
			s.previous = append(s.previous[:0], s.index.Separator()...)
			s.index.Next()
		}
		next, err := s.index.BlockHandleWithProperties()
		if at = next.Handle; err != nil || partitions == 0 {
			return at, true, err
		}
		place = &index.partitions[s.index.RowIndex()]
	}
}

func (t *table) loadIndex(l *layout, at block.Handle, partitions int, place *cached[indexBlock]) (*indexBlock, error) {
	data, err := t.readBlock(l, at, new(blockBuffers))
	if err != nil {
		return nil, err
	}
	index := &indexBlock{partitions: make([]cached[indexBlock], partitions)}
	index.decoder.Init(data)
	place.put(index, cap(data)+int(unsafe.Sizeof(*index))+partitions*int(unsafe.Sizeof(*place)), t)
	return index, nil
}

func (t *table) noteWastedRead(l *layout) error {
	if size := l.filter.Length; size == 0 || int64(size) > t.reader.blocks.limit/4 || t.wastedReads.Add(1) != size/wastedReadBytes+1 {
		return nil
	}
	defer t.wastedReads.Store(0)
	// Where the filters do not all fit, pushing out one that is in use would only add the cost of loading them in turn.
	if !t.isUnmerged.Load() && !t.reader.blocks.makeRoom(int64(l.filter.Length)) {
		return nil
	}
	filter, err := t.readBlock(l, l.filter, new(blockBuffers))
	if err == nil {
		t.filter.put(&filter, cap(filter), t)
	}
	return err
}

// retire lets go of a table that Pebble no longer has.
func (t *table) retire() {
	t.file.retired.Store(true)
	t.file.close()
}
