package tables

import (
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"

	"cairn/storage/datadir"
	"cairn/storage/format"
	"cairn/storage/salvage"
)

// listedTable is a table as the manifest has it.
type listedTable struct {
	pebble.TableInfo
	name  string
	level int
}

func (t listedTable) bounds() format.Span {
	if t.Largest.IsExclusiveSentinel() {
		return format.Span{Start: t.Smallest.UserKey, End: t.Largest.UserKey}
	}
	return format.Span{Start: t.Smallest.UserKey, End: format.KeyAfter(t.Largest.UserKey)}
}

// Survey is the tables of a closed database.
type Survey struct {
	dir     *datadir.Dir
	options *pebble.Options
	format  sstable.TableFormat
	tables  []listedTable // Level by level. Level 0 is in the order of age.
}

func surveyTables(dir *datadir.Dir, options *pebble.Options) (*Survey, error) {
	options = options.Clone()
	options.ReadOnly, options.EventListener = true, nil
	db, err := pebble.Open(dir.TablesDir(), options)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", dir.TablesDir(), err)
	}
	v := &Survey{dir: dir, options: options, format: db.TableFormat()}
	for level, tables := range db.DebugCurrentVersion().Levels { // SSTables fails if a file is missing.
		for table := range tables.All() {
			v.tables = append(v.tables, listedTable{table.TableInfo(), table.TableBacking.DiskFileNum.String() + ".sst", level})
		}
	}
	return v, db.Close()
}

// checkEnd finds a table that is missing or cut short. One that was rewritten has another size too.
func (v *Survey) checkEnd(table listedTable) error {
	path := v.dir.TablePath(table.name)
	if info, err := v.dir.FS.Stat(path); err == nil && uint64(info.Size()) == table.Size {
		return nil
	}
	return blame(path, salvage.CheckEnd(v.dir.FS, path))
}

func (v *Survey) checkEnds() error {
	for _, table := range v.tables {
		if err := v.checkEnd(table); err != nil {
			return err
		}
	}
	return nil
}

// hasUnlisted reports whether the folder has tables that the manifest lacks.
func (v *Survey) hasUnlisted() (bool, error) {
	names, err := v.dir.FS.List(v.dir.TablesDir())
	return slices.ContainsFunc(names, func(name string) bool {
		return datadir.IsTable(name) && !slices.ContainsFunc(v.tables, func(t listedTable) bool { return t.name == name })
	}), err
}

// SurveyClosed surveys the tables after Close.
func (t *Tables) SurveyClosed() (*Survey, error) { return surveyTables(&t.dir, t.options) }

// SurveyOf lists tables without a manifest, as if all lay in level 0 and could hold any key. The names go from the oldest on.
func SurveyOf(dir *datadir.Dir, names []string) *Survey {
	v := &Survey{dir: dir}
	anyKeys := pebble.TableInfo{Smallest: pebble.InternalKey{UserKey: format.CatalogKey}, Largest: pebble.InternalKey{UserKey: []byte{format.TagCount}}}
	for _, name := range names {
		v.tables = append(v.tables, listedTable{TableInfo: anyKeys, name: name})
	}
	return v
}

// Path is where the table with an index lies.
func (v *Survey) Path(index int) string { return v.dir.TablePath(v.tables[index].name) }

// LacksFiles reports whether any of the tables is missing.
func (v *Survey) LacksFiles() bool {
	return slices.ContainsFunc(v.tables, func(t listedTable) bool { return !datadir.Exists(v.dir.FS, v.dir.TablePath(t.name)) })
}

// OldestFirst returns the tables' indexes from the bottom level up.
func (v *Survey) OldestFirst() []int {
	order := make([]int, len(v.tables))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return v.tables[b].level - v.tables[a].level })
	return order
}
