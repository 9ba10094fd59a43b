package remains

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"

	"cairn/storage/catalog"
	"cairn/storage/datadir"
	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/salvage"
	"cairn/storage/tables"
	"cairn/storage/wal"
)

// Without a manifest, the age of a table has to be told from its content. A catalog tells it
// exactly. The tables that one checkpoint or compaction writes have rising numbers and keys, so
// those that follow a catalog's table in both are guessed to share its age. The others have
// been through compactions that left the catalog alone, and are guessed to be older.

type unlistedTable struct {
	name       string
	keys       format.Span
	hasCatalog bool
	position   wal.Position
	newest     pebble.SeqNum
}

// surveyUnlisted lists the tables in the folder from the oldest on, as if all lay in level 0.
// It also returns what tells whether a table's place above an older version of a key is a guess.
func (r *Store) surveyUnlisted() (*tables.Survey, func(index int, key []byte) bool) {
	names, err := r.tables.FS.List(r.tables.TablesDir())
	if !errors.Is(err, fs.ErrNotExist) {
		fault.Must(err)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !datadir.IsTable(name) })
	slices.SortFunc(names, tables.CompareNames)
	found := make([]unlistedTable, len(names))
	for i, name := range names {
		found[i] = r.describeUnlisted(name)
		if t := &found[i]; !t.hasCatalog && i > 0 && bytes.Compare(found[i-1].keys.End, t.keys.Start) <= 0 {
			t.position = found[i-1].position
		}
	}
	slices.SortStableFunc(found, func(a, b unlistedTable) int {
		return cmp.Or(cmp.Compare(a.position, b.position), cmp.Compare(a.newest, b.newest))
	})
	for i, t := range found {
		names[i] = t.name
	}
	return tables.SurveyOf(&r.tables, names), func(index int, key []byte) bool {
		return slices.ContainsFunc(found[:index+1], func(t unlistedTable) bool { return !t.hasCatalog && t.keys.Contains(key) })
	}
}

func (r *Store) describeUnlisted(name string) unlistedTable {
	table, err := salvage.Open(r.tables.FS, r.tables.TablePath(name))
	fault.Must(err)
	defer table.Close()
	t := unlistedTable{name: name}
	_, err = table.Records(nil, func(key sstable.InternalKey, value []byte) bool {
		if bytes.Equal(key.UserKey, format.CatalogKey) {
			t.hasCatalog, t.position = true, catalog.Decode(value).Position
		}
		if t.keys.Start == nil {
			t.keys.Start = bytes.Clone(key.UserKey)
		}
		t.keys.End, t.newest = append(append(t.keys.End[:0], key.UserKey...), 0), max(t.newest, key.SeqNum())
		return r.ctx.Err() == nil
	})
	fault.Must(cmp.Or(err, r.ctx.Err()))
	return t
}
