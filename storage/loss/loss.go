// Package loss records which records a damaged table may have held, so that none is ever read in an
// older version, and keeps that list on disk until no key depends on it.
package loss

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/zeebo/xxh3"

	"cairn/storage/cache"
	"cairn/storage/format"
	"cairn/storage/lookup"
	"cairn/storage/members"
)

// ErrLost is wrapped by the error for a record that a damaged table may have held. So is ErrCorrupt.
var ErrLost = errors.New("this key's data is lost; CAIRN.DAMAGE KEYS lists the keys concerned")

// Loss is the records that one damaged table may have held and no longer has.
//
// What the tables say of such a record cannot be trusted: they may have an older
// version of it, or none. It is in doubt until it is written again, and the
// checkpoint that stores it then adds a mark to say so.
type Loss struct {
	id    uint64
	file  string
	spans format.SpanSet
	// filter is the table's own, if that survived. It rules out most keys within the spans.
	filter []byte
	// newer is the sorted hashes of the keys that newer tables held when the damage was found.
	newer []uint64
}

// New returns the loss of the records that a table may have held within the spans. Filter is the table's, or nil.
func New(file string, spans []format.Span, filter []byte) *Loss {
	return &Loss{id: rand.Uint64(), file: file, spans: format.NewSpanSet(spans), filter: filter}
}

// File is the name of the damaged table.
func (l *Loss) File() string { return l.file }

// Exempt takes the keys that newer tables hold out of a new loss. NewerKeys must offer them all.
func (l *Loss) Exempt(newerKeys func(offer func(key []byte)) error) error {
	var hashes []uint64
	err := newerKeys(func(key []byte) {
		if l.Covers(key) {
			hashes = append(hashes, xxh3.Hash(key))
		}
	})
	slices.Sort(hashes)
	l.newer = slices.Compact(hashes)
	return err
}

// Marks covers the records that say which keys are no longer in doubt.
func (l *Loss) Marks() format.Span { return format.PrefixSpan(l.markKey(nil)) }

// Covers reports whether the record is in doubt unless it has a mark.
func (l *Loss) Covers(key []byte) bool {
	if !l.spans.Contains(key) || l.filter != nil && !(lookup.FilterPolicy{}).MayContain(pebble.TableFilter, l.filter, key) {
		return false
	}
	_, isNewer := slices.BinarySearch(l.newer, xxh3.Hash(key))
	return !isNewer && !isMark(key)
}

// Overlaps reports whether the loss spans any of the keys.
func (l *Loss) Overlaps(keys format.Span) bool { return slices.ContainsFunc(l.spans, keys.Overlaps) }

// A mark is an empty record under the catalog's tag, followed by the loss's id and a record's key.
func (l *Loss) markKey(key []byte) []byte {
	return append(binary.BigEndian.AppendUint64([]byte{format.TagCatalog}, l.id), key...)
}

func isMark(key []byte) bool { return key[0] == format.TagCatalog && len(key) > 1 }

// List is several losses. It is never changed in place.
type List []*Loss

// Cover reports whether any loss covers a record.
func (all List) Cover(key []byte) bool {
	return slices.ContainsFunc(all, func(l *Loss) bool { return l.Covers(key) })
}

// Within returns the parts of keys that some loss spans.
func (all List) Within(keys format.Span) format.SpanSet {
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

// Doubt returns the loss that puts a record in doubt, or nil.
func (all List) Doubt(key []byte, has func(mark []byte) (bool, error)) (*Loss, error) {
	for _, l := range all {
		if !l.Covers(key) {
			continue
		}
		if marked, err := has(l.markKey(key)); err != nil || !marked {
			return l, err
		}
	}
	return nil, nil
}

// WithMarks adds the marks for a checkpoint's members and sorted records, of which the first is the catalog.
func (all List) WithMarks(records []*cache.Record, loose *members.Table) []*cache.Record {
	var marks []*cache.Record
	for _, l := range all {
		mark := func(key []byte) {
			if l.Covers(key) {
				marks = append(marks, cache.NewRecord(l.markKey(key), nil, true))
			}
		}
		for _, r := range records {
			mark(r.Key())
		}
		for key := range loose.Records {
			mark(key)
		}
	}
	cache.Sort(marks)
	return slices.Insert(records, 1, marks...)
}
