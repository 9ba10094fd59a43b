// Package lookup reads single keys, and short spans of them, straight from a Pebble database's tables.
//
// Pebble's own reads open an iterator in every level and pass each block through
// a cache, which costs several times what the read itself does. Here a table that
// lacks the key costs a probe of its filter, and the one that has it one pread.
// The blocks are still decoded by Pebble's packages.
//
// It suits only a database like cairn's: written by ingestion alone, without
// merges, snapshots or separated values. Range deletions are not applied, so
// keys within one must never be asked for again.
package lookup

import (
	"bytes"
	"cairn/storage/format"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// refreshDelay gathers the deletions of one compaction.
const refreshDelay = 20 * time.Millisecond

// Limits bound what a Reader holds.
type Limits struct {
	MemoryBytes int64 // For indexes and filters.
	OpenFiles   int
}

// Reader is safe for concurrent use.
type Reader struct {
	db      *pebble.DB
	options *pebble.Options
	dir     string

	blocks, files clock
	searches      sync.Pool // Of *search.
	view          atomic.Pointer[view]
	refreshDue    atomic.Bool
	unmergedReads atomic.Int64

	mu     sync.Mutex // Orders refreshes.
	tables map[uint64]*table
	closed bool
}

// view is the tables at one moment, as runs from the newest to the oldest.
type view []run

// run is tables in the order of their keys, which do not overlap.
type run []placedTable

type placedTable struct {
	first, last []byte
	*table
}

// Require sets the options that a Reader depends on, whatever Pebble's defaults are.
func Require(options *pebble.Options) {
	options.Experimental.EnableColumnarBlocks = func() bool { return true }
	options.Experimental.EnableValueBlocks = func() bool { return false }
	options.Experimental.ValueSeparationPolicy = func() pebble.ValueSeparationPolicy { return pebble.ValueSeparationPolicy{Enabled: false} }
	for level := range options.Levels {
		options.Levels[level].FilterPolicy = FilterPolicy{Fine: level == 0} // A read asks the filter of every unmerged checkpoint.
	}
}

// New reads db, which was opened in dir with options.
func New(db *pebble.DB, options *pebble.Options, dir string, limits Limits) (*Reader, error) {
	if o := options.Experimental; o.EnableValueBlocks != nil && o.EnableValueBlocks() || o.ValueSeparationPolicy().Enabled {
		return nil, errors.New("values must lie in their keys' blocks")
	}
	r := &Reader{db: db, options: options, dir: dir}
	r.blocks.limit, r.files.limit = limits.MemoryBytes, int64(limits.OpenFiles)
	r.searches.New = func() any { return newSearch(options) }
	return r, r.Refresh()
}

// Budget is told the size of each block of data before it is read. It may wait, or panic.
type Budget interface{ NeedRecord(bytes int) }

// Get calls use with the key's value, if it has one. The value is valid only during the call.
// If the disk must be asked, it is asked at once for about the next wanted bytes of values.
// The budget may be nil.
func (r *Reader) Get(budget Budget, key []byte, wanted int, use func(value []byte)) error {
	return r.read(budget, wanted, func(v *view, s *search) error {
		value, found, err := v.find(s, key)
		if found {
			use(value)
		}
		return err
	})
}

// read calls try with the current tables, and again if one of them has gone meanwhile.
func (r *Reader) read(budget Budget, wanted int, try func(*view, *search) error) error {
	s := r.searches.Get().(*search)
	s.buffers.wanted, s.buffers.budget, s.buffers.batchLimit = wanted, budget, 0
	defer r.searches.Put(s)
	defer s.shrink()
	for {
		err := try(r.view.Load(), s)
		if err == nil {
			return nil
		}
		var failure *Error
		if !errors.Is(err, fs.ErrNotExist) || !errors.As(err, &failure) {
			return err
		}
		// A compaction may have replaced the table.
		if refreshErr := r.Refresh(); refreshErr != nil || !failure.table.file.retired.Load() {
			return errors.Join(err, refreshErr)
		}
	}
}

func (v *view) find(s *search, key []byte) (value []byte, found bool, err error) {
	s.candidates = s.candidates[:0]
	s.probe.init(format.FilterKey(key))
	for _, tables := range *v {
		if t := tables.covering(key); t != nil {
			c := candidate{table: t, line: &fullLine}
			if filter := t.filter.get(); filter != nil {
				c.line = s.probe.line(*filter)
			}
			s.candidates = append(s.candidates, c)
		}
	}
	for _, c := range s.candidates { // In a loop this tight, the processor waits for all lines at once.
		s.fetched += c.line[0]
	}
	for _, c := range s.candidates {
		if !s.probe.isIn(c.line) {
			continue
		}
		switch value, answer, err := c.table.find(s, key); {
		case err != nil:
			return nil, false, &Error{c.table.path, err, c.table}
		case answer != unknown:
			return value, answer == present, nil
		}
	}
	return nil, false, nil
}

// candidate is a table whose bounds include a key, and the key's line of its filter.
type candidate struct {
	table *table
	line  *[lineBytes]byte
}

// fullLine stands in for a filter that is not in memory.
var fullLine = [lineBytes]byte(bytes.Repeat([]byte{0xff}, lineBytes))

func (r run) covering(key []byte) *table {
	for len(r) > 1 {
		if middle := len(r) / 2; bytes.Compare(key, r[middle].first) < 0 {
			r = r[:middle]
		} else {
			r = r[middle:]
		}
	}
	if bytes.Compare(key, r[0].last) > 0 || bytes.Compare(key, r[0].first) < 0 {
		return nil
	}
	return r[0].table
}

// Refresh makes later reads see the newest tables, and lets go of the others.
// It must follow each ingestion.
func (r *Reader) Refresh() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil
	}
	levels, err := r.db.SSTables()
	if err != nil {
		return err
	}
	var next view
	tables := make(map[uint64]*table, len(r.tables))
	for depth, level := range levels {
		for _, run := range slices.Backward(r.runsOf(level, depth == 0, tables)) {
			next = append(next, run)
		}
	}
	r.view.Store(&next)
	r.replaceTables(tables)
	return nil
}

// RefreshSoon refreshes in the background, so that the space of deleted tables comes back.
func (r *Reader) RefreshSoon() {
	if !r.refreshDue.Swap(true) {
		time.AfterFunc(refreshDelay, func() {
			r.refreshDue.Store(false)
			_ = r.Refresh() // Reads go on with the tables that they have.
		})
	}
}

// runsOf returns a level's runs from the oldest to the newest, and enters their
// tables in kept. Only level 0, which is listed by age, has more than one.
func (r *Reader) runsOf(level []pebble.SSTableInfo, isUnmerged bool, kept map[uint64]*table) []run {
	var runs []run
	for i, info := range level {
		number := uint64(info.BackingSSTNum)
		if kept[number] == nil {
			if kept[number] = r.tables[number]; kept[number] == nil {
				kept[number] = &table{reader: r, path: r.options.FS.PathJoin(r.dir, info.BackingSSTNum.String()+".sst")}
			}
		}
		kept[number].isUnmerged.Store(isUnmerged)
		if i == 0 || !precedes(level[i-1].Largest, info.Smallest) {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], placedTable{info.Smallest.UserKey, info.Largest.UserKey, kept[number]})
	}
	return runs
}

func precedes(end, start pebble.InternalKey) bool {
	order := bytes.Compare(end.UserKey, start.UserKey)
	return order < 0 || order == 0 && end.IsExclusiveSentinel()
}

// replaceTables needs r.mu.
func (r *Reader) replaceTables(tables map[uint64]*table) {
	for number, t := range r.tables {
		if tables[number] == nil {
			t.retire()
		}
	}
	r.tables = tables
	r.blocks.forgetRetired()
	r.files.forgetRetired()
}

// MemoryBytes is the size of the indexes and filters that are held.
func (r *Reader) MemoryBytes() int64 { return r.blocks.size() }

// Close must come before the database's. No read may be running.
func (r *Reader) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	r.replaceTables(nil)
}

// Error is a failure to read a table.
type Error struct {
	Path  string
	Err   error
	table *table
}

func (e *Error) Error() string { return e.Path + ": " + e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }
