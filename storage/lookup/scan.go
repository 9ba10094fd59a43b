package lookup

import (
	"bytes"
	"sort"

	"github.com/cockroachdb/pebble/v2/sstable/block"

	"cairn/storage/format"
)

// Layers takes the records of a span from one sorted run after another, the newest first.
type Layers interface {
	// AddRecord's bytes are valid only during the call. A record that does not exist is a deletion.
	AddRecord(key, value []byte, exists bool)
	EndLayer()
}

// Scan reads a short span of members, which lie on one shelf. It skips the tables whose filters
// lack the shelf. If a compaction disturbs it, it gives all layers again, as older ones.
func (r *Reader) Scan(budget Budget, keys format.Span, into Layers) error {
	return r.read(budget, 0, func(v *view, s *search) error {
		s.probe.init(keys.Start[:format.ShelfKeyBytes])
		for _, tables := range *v {
			err := tables.scan(s, keys, into)
			if into.EndLayer(); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r run) scan(s *search, keys format.Span, into Layers) error {
	first := sort.Search(len(r), func(i int) bool { return bytes.Compare(r[i].last, keys.Start) >= 0 })
	for _, t := range r[first:] {
		if bytes.Compare(t.first, keys.End) >= 0 {
			break
		}
		if filter := t.filter.get(); filter != nil && !s.probe.isIn(s.probe.line(*filter)) {
			continue
		}
		if err := t.scan(s, keys, into); err != nil {
			return &Error{t.path, err, t.table}
		}
	}
	return nil
}

func (t *table) scan(s *search, keys format.Span, into Layers) error {
	l, err := t.loadLayout()
	if err != nil {
		return err
	}
	taken := 0
	for from := keys.Start; bytes.Compare(from, keys.End) < 0; from = s.resume {
		at, within, err := t.locate(s, l, from)
		if err != nil {
			return err
		} else if !within {
			break
		}
		s.resume = append(append(s.resume[:0], s.index.Separator()...), 0)
		if err := t.decodeBlock(s, l, at); err != nil {
			return err
		}
		if err := s.rows.Init(&s.decoder, block.NoTransforms); err != nil {
			return err
		}
		row := s.rows.SeekGE(keys.Start, 0)
		for ; row != nil && bytes.Compare(row.K.UserKey, keys.End) < 0; row = s.rows.Next() {
			a, err := answerOf(row.Kind())
			if err != nil {
				return err
			}
			into.AddRecord(row.K.UserKey, row.InPlaceValue(), a == present)
			taken++
		}
		if row != nil {
			break
		}
	}
	if taken == 0 && t.filter.get() == nil {
		return t.noteWastedRead(l)
	}
	return nil
}
