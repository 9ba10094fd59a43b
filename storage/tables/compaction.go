package tables

import (
	"bytes"
	"context"

	"github.com/cockroachdb/pebble/v2"

	"cairn/storage/disk"
	"cairn/storage/format"
)

// quietDepth is how many checkpoints a quiet store leaves unmerged. Scans pay for each.
const quietDepth = 3

// shape is the tables of each level, from the checkpoints down.
type shape [][]pebble.SSTableInfo

func (t *Tables) shape() (shape, error) { return t.db.SSTables() }

func boundsOf(table pebble.SSTableInfo) format.Span {
	return format.Span{Start: table.Smallest.UserKey, End: format.KeyAfter(table.Largest.UserKey)}
}

// pieces cuts keys at the ends of the bottom tables. A compaction gives back its
// input only once it has written all its output, and holds up others meanwhile.
func (s shape) pieces(keys format.Span) []format.Span {
	var pieces []format.Span
	for _, table := range s[len(s)-1] {
		if end := table.Largest.UserKey; keys.Contains(end) && !bytes.Equal(end, keys.Start) {
			pieces, keys.Start = append(pieces, format.Span{Start: keys.Start, End: end}), format.KeyAfter(end)
		}
	}
	if keys.IsEmpty() {
		return pieces
	}
	return append(pieces, keys)
}

// Compact pushes everything within keys to the bottom level. It stops early once enough returns true.
func (t *Tables) Compact(ctx context.Context, keys format.Span, enough func() bool) error {
	levels, err := t.shape()
	if err != nil {
		return err
	}
	for _, piece := range levels.pieces(keys) {
		if enough() || ctx.Err() != nil {
			break
		}
		// On a full disk, a later piece may hold more deletions and make room for this one.
		if err = t.db.Compact(ctx, piece.Start, piece.End, false); err != nil && !disk.IsDiskFull(err) {
			break
		}
	}
	return t.explain(err)
}

// mergeCheckpoints does early what Pebble does only once many have piled up.
func (t *Tables) mergeCheckpoints(ctx context.Context) error {
	levels, err := t.shape()
	if err != nil {
		return err
	}
	for _, table := range levels[0] {
		// One key takes along all checkpoints that overlap, but only one table of each lower level.
		first := table.Smallest.UserKey
		if err := t.db.Compact(ctx, first, format.KeyAfter(first), false); err != nil {
			return t.explain(err)
		}
	}
	return nil
}

// freedBytes grows by what compactions give back.
func (t *Tables) freedBytes() int64 {
	total := t.db.Metrics().Total()
	return int64(total.TableBytesIngested) - total.TablesSize
}
