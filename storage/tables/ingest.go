package tables

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"cairn/storage/cache"
	"cairn/storage/format"
	"cairn/storage/members"
)

// minPartBytes is the least that is worth tables of its own.
const minPartBytes = 1 << 20

// Ingest adds sorted records, members and range deletions: durably, and all or none.
// No record may lie within a deleted range. Members that do are left out.
func (t *Tables) Ingest(records []*cache.Record, loose *members.Table, drops format.SpanSet) error {
	defer t.width.noteCheckpoint(records) // Only once it adds to the depth.
	w := checkpointWriter{tables: t, drops: drops, ends: partEnds(records, loose)}
	for _, r := range records {
		w.add(r.Key(), r.Value(), r.Exists())
	}
	for key, value := range loose.Records {
		if !drops.Contains(key) {
			w.add(key, value, value != nil)
		}
	}
	paths, err := w.finish()
	if err != nil {
		return err
	}
	defer t.spares.discard()
	if err := t.db.Ingest(context.Background(), paths); err != nil {
		return t.explain(err)
	}
	return t.points.Refresh()
}

// partEnds returns the keys before which a table must end. Pebble places a table
// as deep as it overlaps nothing, so a run of new pages, kept apart from the rest,
// goes straight to the bottom and is not rewritten on the way.
func partEnds(records []*cache.Record, loose *members.Table) (ends [][]byte) {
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
	if !loose.IsEmpty() { // Otherwise merging the few roots would rewrite the many members.
		ends = append(ends, []byte{format.TagMember})
	}
	return ends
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

// checkpointWriter fills the tables of one checkpoint. After a failure it does nothing more.
type checkpointWriter struct {
	tables *Tables
	drops  format.SpanSet // Those that are yet to be written.
	ends   [][]byte       // The same for the keys before which a table must end.
	paths  []string
	open   *sstable.Writer
	bytes  int // Of the open table.
	err    error
}

// add takes records in order.
func (w *checkpointWriter) add(key, value []byte, exists bool) {
	w.addDropsBefore(key)
	if !w.prepare(key) {
		return
	}
	if w.bytes += len(key) + len(value); exists {
		w.err = w.open.Set(key, value)
	} else {
		w.err = w.open.Delete(key)
	}
}

func (w *checkpointWriter) addDropsBefore(key []byte) {
	for ; len(w.drops) > 0 && bytes.Compare(w.drops[0].Start, key) < 0; w.drops = w.drops[1:] {
		if w.prepare(w.drops[0].Start) {
			w.err = w.open.DeleteRange(w.drops[0].Start, w.drops[0].End)
		}
	}
}

// prepare opens the table in which a key belongs, and reports whether all is well.
func (w *checkpointWriter) prepare(key []byte) bool {
	ended := w.bytes >= tableBytes
	for len(w.ends) > 0 && bytes.Compare(w.ends[0], key) <= 0 {
		w.ends, ended = w.ends[1:], true
	}
	if ended {
		w.closeTable()
	}
	if w.open != nil || w.err != nil {
		return w.err == nil
	}
	t := w.tables
	path := t.dir.FS.PathJoin(t.dir.ScratchDir(), fmt.Sprintf("checkpoint-%d.sst", len(w.paths)))
	var file vfs.File
	if file, w.err = t.options.FS.Create(path, vfs.WriteCategoryUnspecified); w.err != nil {
		return false
	}
	// Syncing as it goes keeps the log's syncs from queueing behind a whole table.
	file = vfs.NewSyncingFile(file, vfs.SyncingFileOptions{BytesPerSync: t.options.BytesPerSync})
	w.open = sstable.NewWriter(objstorageprovider.NewFileWritable(file), t.options.MakeWriterOptions(0, t.db.TableFormat()))
	w.paths = append(w.paths, path)
	return true
}

func (w *checkpointWriter) closeTable() {
	if w.open != nil {
		w.err = cmp.Or(w.err, w.open.Close())
	}
	w.open, w.bytes = nil, 0
}

func (w *checkpointWriter) finish() (paths []string, err error) {
	w.addDropsBefore([]byte{format.TagCount})
	w.closeTable()
	return w.paths, w.err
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
