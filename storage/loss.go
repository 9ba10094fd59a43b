package storage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/zeebo/xxh3"

	"cairn/storage/cache"
	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/lookup"
)

// ErrLost is wrapped by the error for a record that a damaged table may have held. So is ErrCorrupt.
var ErrLost = errors.New("this key's data is lost; CAIRN.DAMAGE KEYS lists the keys concerned")

// loss is the records that one damaged table may have held and no longer has.
//
// What the tables say of such a record cannot be trusted: they may have an older
// version of it, or none. It is in doubt until it is written again, and the
// checkpoint that stores it then adds a mark to say so.
type loss struct {
	id    uint64
	file  string
	spans format.SpanSet
	// filter is the table's own, if that survived. It rules out most keys within the spans.
	filter []byte
	// newer is the sorted hashes of the keys that newer tables held when the damage was found.
	newer []uint64
}

func newLoss(file string, spans []format.Span) *loss {
	return &loss{id: rand.Uint64(), file: file, spans: format.NewSpanSet(spans)}
}

// covers reports whether the record is in doubt unless it has a mark.
func (l *loss) covers(key []byte) bool {
	if !l.spans.Contains(key) || l.filter != nil && !(lookup.FilterPolicy{}).MayContain(pebble.TableFilter, l.filter, key) {
		return false
	}
	_, isNewer := slices.BinarySearch(l.newer, xxh3.Hash(key))
	return !isNewer && !isMark(key)
}

// A mark is an empty record under the catalog's tag, followed by the loss's id and a record's key.
func (l *loss) markKey(key []byte) []byte {
	return append(binary.BigEndian.AppendUint64([]byte{format.TagCatalog}, l.id), key...)
}

func isMark(key []byte) bool { return key[0] == format.TagCatalog && len(key) > 1 }

// losses is never changed in place.
type losses []*loss

func (all losses) cover(key []byte) bool {
	return slices.ContainsFunc(all, func(l *loss) bool { return l.covers(key) })
}

// within returns the parts of keys that some loss spans.
func (all losses) within(keys format.Span) format.SpanSet {
	var parts []format.Span
	for _, l := range all {
		for _, lost := range l.spans {
			if part := lost.Within(keys); !part.IsEmpty() {
				parts = append(parts, part)
			}
		}
	}
	return format.NewSpanSet(parts)
}

// doubt returns the loss that puts a record in doubt, or nil.
func (all losses) doubt(key []byte, has func(mark []byte) (bool, error)) (*loss, error) {
	for _, l := range all {
		if !l.covers(key) {
			continue
		}
		if marked, err := has(l.markKey(key)); err != nil || !marked {
			return l, err
		}
	}
	return nil, nil
}

// withMarks adds the marks for a checkpoint's sorted records, of which the first is the catalog.
func (all losses) withMarks(records []*cache.Record) []*cache.Record {
	var marks []*cache.Record
	for _, l := range all {
		for _, r := range records {
			if l.covers(r.Key()) {
				marks = append(marks, cache.NewRecord(l.markKey(r.Key()), nil, true))
			}
		}
	}
	cache.Sort(marks)
	return slices.Insert(records, 1, marks...)
}

// lossBook is a store's losses. They change only while nothing else uses the tables, or to none.
type lossBook struct {
	current atomic.Pointer[losses]
	// unsaved is the last of them, while a replay has added to it and no checkpoint has followed.
	unsaved *loss
}

func (b *lossBook) load() losses {
	if all := b.current.Load(); all != nil {
		return *all
	}
	return nil
}

func (s *Store) setLosses(all losses) {
	s.losses.current.Store(&all)
	s.damage.update(func() {
		s.damage.lostIn = nil
		for _, l := range all {
			s.damage.lostIn = append(s.damage.lostIn, s.dir.TablePath(l.file))
		}
	})
}

func (s *Store) loadLosses() error {
	all, err := readLosses(&s.dir)
	if err == nil {
		if s.losses.unsaved != nil {
			all = append(all, s.losses.unsaved)
		}
		s.setLosses(all)
	}
	return err
}

// saveLosses comes before a checkpoint.
func (s *Store) saveLosses() error {
	if s.losses.unsaved == nil {
		return nil
	}
	err := writeLosses(&s.dir, s.losses.load())
	if err == nil {
		s.losses.unsaved = nil
	}
	return err
}

// doubt returns an ErrLost for a record of which the tables cannot be asked.
func (t *tables) doubt(key []byte) error {
	all := t.losses.load()
	if len(all) == 0 {
		return nil
	}
	return t.refusal(all.doubt(key, func(mark []byte) (found bool, err error) {
		err = t.points.Get(nil, mark, 0, func([]byte) { found = true })
		return found, err
	}))
}

func (t *tables) refusal(l *loss, err error) error {
	if l == nil || err != nil {
		return t.explain(err)
	}
	return fmt.Errorf("%w: %s: %w", fault.ErrCorrupt, t.dir.TablePath(l.file), ErrLost)
}

// isLost reports whether loading a record would fail with ErrLost.
func (s *Store) isLost(key []byte) bool {
	if !s.losses.load().cover(key) || s.cache.Get(cache.Hash(key), key) != nil {
		return false
	}
	err := s.tables.doubt(key)
	if !errors.Is(err, ErrLost) {
		fault.Must(err)
	}
	return err != nil
}

// loseMoved puts a page in doubt to which a replay should have moved a lost one.
func (s *Store) loseMoved(from, to []byte) {
	book, all := &s.losses, s.losses.load()
	if book.unsaved == nil {
		cause := all[slices.IndexFunc(all, func(l *loss) bool { return l.covers(from) })]
		book.unsaved = newLoss(cause.file, nil)
		s.setLosses(append(slices.Clone(all), book.unsaved))
	}
	book.unsaved.spans = format.NewSpanSet(append(book.unsaved.spans, format.Span{Start: bytes.Clone(to), End: format.KeyAfter(to)}))
}
