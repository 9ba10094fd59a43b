package lookup

import (
	"bytes"
	"sort"

	"github.com/cockroachdb/pebble/v2/sstable/block"

	"cairn/storage/format"
)

// Layers takes the records of a span from one sorted run after another, the newest first.
type Layers interface {
	// Keys is the span, which lies on one shelf, and whether its records are wanted from the last to the first.
	Keys() (keys format.Span, backward bool)
	// AddRecord reports whether it wants more of the layer. The bytes are valid only during the call.
	// A record that does not exist is a deletion.
	AddRecord(key, value []byte, exists bool) (more bool)
	EndLayer()
}

// Scan reads a short span of members. It skips the tables whose filters lack the shelf.
// If a compaction disturbs it, it gives all layers again, as older ones.
func (r *Reader) Scan(budget Budget, into Layers) error {
	return r.read(budget, 0, func(v *view, s *search) (err error) {
		scan := scan{search: s, into: into}
		scan.keys, scan.backward = into.Keys()
		s.probe.init(scan.keys.Start[:format.ShelfKeyBytes])
		for _, tables := range *v {
			err = scan.run(tables)
			if into.EndLayer(); err != nil {
				break
			}
		}
		r.unmergedReads.Add(scan.unmergedReads)
		return err
	})
}

// TakeUnmergedReads returns how often scans have read a table that awaits its first merge, since the last call.
func (r *Reader) TakeUnmergedReads() int64 { return r.unmergedReads.Swap(0) }

// blocksReadSingly is how many of a table's blocks a short span can touch.
const blocksReadSingly = 2

type scan struct {
	*search
	into          Layers
	keys          format.Span
	backward      bool
	unmergedReads int64
}

func (s *scan) run(tables run) (err error) {
	tables = tables[sort.Search(len(tables), func(i int) bool { return bytes.Compare(tables[i].last, s.keys.Start) >= 0 }):]
	overlapping := 0
	for overlapping < len(tables) && bytes.Compare(tables[overlapping].first, s.keys.End) < 0 {
		overlapping++
	}
	for i, more := 0, true; i < overlapping && more; i++ {
		t := &tables[i]
		if s.backward {
			t = &tables[overlapping-1-i]
		}
		if filter := t.filter.get(); filter != nil && !s.probe.isIn(s.probe.line(*filter)) {
			continue
		}
		if t.isUnmerged.Load() {
			s.unmergedReads++
		}
		if more, err = s.table(t.table); err != nil {
			return &Error{t.path, err, t.table}
		}
	}
	return nil
}

// table reports whether the layer may go on in the next table.
func (s *scan) table(t *table) (more bool, err error) {
	l, err := t.loadLayout()
	if err != nil {
		return false, err
	}
	from, taken, blocks := s.keys.Start, 0, 0
	if s.backward {
		from = s.keys.End
	}
	for more, s.buffers.wanted, s.buffers.batchLimit = true, 0, 0; more; from, s.buffers.wanted = s.resume, s.readAhead() {
		if blocks == blocksReadSingly && !s.backward {
			last, _, err := t.locate(s.search, l, s.keys.End, true)
			if err != nil {
				return false, err
			}
			s.buffers.batchLimit = last.Offset + last.Length + block.TrailerLen
		}
		at, within, err := t.locate(s.search, l, from, s.backward)
		if err != nil {
			return false, err
		} else if !within {
			break
		}
		if s.resume = append(s.resume[:0], s.previous...); !s.backward {
			s.resume = append(append(s.resume[:0], s.index.Separator()...), 0)
		}
		blocks++
		if err := t.decodeBlock(s.search, l, at); err != nil {
			return false, err
		}
		if more, err = s.block(&taken); err != nil {
			return false, err
		} else if !s.keys.Contains(s.resume) {
			break
		}
	}
	if taken == 0 && t.filter.get() == nil {
		err = t.noteWastedRead(l)
	}
	return more, err
}

// readAhead is how much to ask of the disk at once, when a span has turned out to have several blocks.
func (s *scan) readAhead() int {
	if s.backward {
		return 0
	}
	return 32 << 10
}

// block reports whether the layer is wanted beyond the decoded block.
func (s *scan) block(taken *int) (more bool, err error) {
	rows := &s.rows
	from, _ := rows.keys.Search(s.keys.Start)
	to, _ := rows.keys.Search(s.keys.End)
	for i := range to - from {
		row := from + i
		if s.backward {
			row = to - 1 - i
		}
		value, a, err := rows.answerAt(row)
		if *taken++; err != nil || !s.into.AddRecord(rows.keyAt(row), value, a == present) {
			return false, err
		}
	}
	return s.backward && from == 0 || !s.backward && to == rows.keys.Rows(), nil
}
