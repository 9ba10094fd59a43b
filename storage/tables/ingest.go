package tables

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"cairn/storage/cache"
	"cairn/storage/format"
)

// minPartBytes is the least that is worth tables of its own.
const minPartBytes = 1 << 20

// Ingest adds sorted records and range deletions: durably, and all or none.
// No record may lie within a deleted range.
func (t *Tables) Ingest(records []*cache.Record, drops format.SpanSet) error {
	defer t.width.noteCheckpoint(records) // Only once it adds to the depth.
	var paths []string
	for _, end := range partEnds(records) {
		part, partDrops := records[:cache.CountBefore(records, end)], drops
		records, drops = records[len(part):], nil
		if len(records) > 0 {
			n, _ := slices.BinarySearchFunc(partDrops, end, func(d format.Span, end []byte) int { return bytes.Compare(d.Start, end) })
			partDrops, drops = partDrops[:n], partDrops[n:]
		}
		for len(part)+len(partDrops) > 0 {
			path := t.dir.FS.PathJoin(t.dir.ScratchDir(), fmt.Sprintf("checkpoint-%d.sst", len(paths)))
			paths = append(paths, path)
			var err error
			if part, partDrops, err = t.writeTable(path, part, partDrops); err != nil {
				return err
			}
		}
	}
	if err := t.db.Ingest(context.Background(), paths); err != nil {
		return t.explain(err)
	}
	return t.points.Refresh()
}

// partEnds returns the keys before which a table must end. Pebble places a table
// as deep as it overlaps nothing, so a run of new pages, kept apart from the rest,
// goes straight to the bottom and is not rewritten on the way.
func partEnds(records []*cache.Record) (ends [][]byte) {
	pagesStart, pagesEnd := []byte{format.TagPage}, []byte{format.TagPage + 1}
	from, to := cache.CountBefore(records, pagesStart), cache.CountBefore(records, pagesEnd)
	pages := records[from:to]
	manyPages := isLarge(pages)
	if manyPages || isLarge(records[:from]) {
		ends = append(ends, pagesStart)
	}
	for manyPages && len(pages) > 0 {
		run := 0
		for run < len(pages) && !pages[run].ShadowsTables() {
			run++
		}
		if isLarge(pages[:run]) {
			ends = append(ends, pages[0].Key(), format.KeyAfter(pages[run-1].Key()))
		}
		pages = pages[max(run, 1):]
	}
	if manyPages || isLarge(records[to:]) {
		ends = append(ends, pagesEnd)
	}
	return append(ends, []byte{format.TagCount})
}

func isLarge(records []*cache.Record) bool {
	size := 0
	for _, r := range records {
		size += r.StoredBytes()
		if size >= minPartBytes {
			return true
		}
	}
	return false
}

// writeTable fills one table, and returns what is left for the next.
func (t *Tables) writeTable(path string, records []*cache.Record, drops format.SpanSet) ([]*cache.Record, format.SpanSet, error) {
	file, err := t.options.FS.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, nil, err
	}
	// Syncing as it goes keeps the log's syncs from queueing behind a whole table.
	file = vfs.NewSyncingFile(file, vfs.SyncingFileOptions{BytesPerSync: t.options.BytesPerSync})
	w := sstable.NewWriter(objstorageprovider.NewFileWritable(file), t.options.MakeWriterOptions(0, t.db.TableFormat()))
	for size := 0; err == nil && size < tableBytes && len(records)+len(drops) > 0; {
		if len(records) == 0 || len(drops) > 0 && bytes.Compare(drops[0].Start, records[0].Key()) < 0 {
			err, drops = w.DeleteRange(drops[0].Start, drops[0].End), drops[1:]
			continue
		}
		r := records[0]
		if r.Exists() {
			err = w.Set(r.Key(), r.Value())
		} else {
			err = w.Delete(r.Key())
		}
		records, size = records[1:], size+r.StoredBytes()
	}
	return records, drops, cmp.Or(err, w.Close())
}

// RemoveFailedIngest frees what a failed checkpoint wrote. The next start removes what it cannot.
func (t *Tables) RemoveFailedIngest() {
	names, _ := t.dir.FS.List(t.dir.ScratchDir())
	for _, name := range names {
		if strings.HasPrefix(name, "checkpoint-") {
			_ = t.dir.FS.Remove(t.dir.FS.PathJoin(t.dir.ScratchDir(), name))
		}
	}
}
