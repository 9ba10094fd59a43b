package storage

import (
	"bytes"
	"context"

	"github.com/cockroachdb/pebble/v2"
)

// quietDepth is how many checkpoints a quiet store leaves unmerged. Scans pay for each.
const quietDepth = 3

// shape is the tables of each level, from the checkpoints down.
type shape [][]pebble.SSTableInfo

func (t *tables) shape() (shape, error) { return t.db.SSTables() }

func boundsOf(table pebble.SSTableInfo) span {
	return span{table.Smallest.UserKey, keyAfter(table.Largest.UserKey)}
}

// pieces cuts keys at the ends of the bottom tables. A compaction gives back its
// input only once it has written all its output, and holds up others meanwhile.
func (s shape) pieces(keys span) []span {
	var pieces []span
	for _, table := range s[len(s)-1] {
		if end := table.Largest.UserKey; keys.contains(end) && !bytes.Equal(end, keys.start) {
			pieces, keys.start = append(pieces, span{keys.start, end}), keyAfter(end)
		}
	}
	if keys.isEmpty() {
		return pieces
	}
	return append(pieces, keys)
}

// compact pushes everything within keys to the bottom, until enough says so.
func (t *tables) compact(ctx context.Context, keys span, enough func() bool) error {
	levels, err := t.shape()
	if err != nil {
		return err
	}
	for _, piece := range levels.pieces(keys) {
		if enough() || ctx.Err() != nil {
			break
		}
		// On a full disk, a later piece may hold more deletions and make room for this one.
		if err = t.db.Compact(ctx, piece.start, piece.end, false); err != nil && !IsDiskFull(err) {
			break
		}
	}
	return t.explain(err)
}

// mergeCheckpoints does early what Pebble does only once many have piled up.
func (t *tables) mergeCheckpoints(ctx context.Context) error {
	if t.db.Metrics().Levels[0].Sublevels <= quietDepth {
		return nil
	}
	levels, err := t.shape()
	if err != nil {
		return err
	}
	for _, table := range levels[0] {
		// One key takes along all checkpoints that overlap, but only one table of each lower level.
		first := table.Smallest.UserKey
		if err := t.db.Compact(ctx, first, keyAfter(first), false); err != nil {
			return t.explain(err)
		}
	}
	return nil
}

// freedBytes grows by what compactions give back.
func (t *tables) freedBytes() int64 {
	total := t.db.Metrics().Total()
	return int64(total.TableBytesIngested) - total.TablesSize
}
