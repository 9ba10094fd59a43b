// Package remains reads all that is left of a store that is too damaged to open, for a repair, and
// tells for each key how far it can be trusted.
package remains

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"

	"github.com/cockroachdb/pebble/v2/vfs"

	"cairn/storage/catalog"
	"cairn/storage/datadir"
	"cairn/storage/disk"
	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/loss"
	"cairn/storage/pile"
	"cairn/storage/tables"
	"cairn/storage/wal"
)

// Store is all that can be read of a store in any state, for a repair. The records of its
// tables are gathered in a pile, and its log is applied to those that are known to be right.
type Store struct {
	ctx     context.Context
	options Options
	notice  func(text string)
	lock    io.Closer
	// The tables and the log lie in different folders if a crash has cut a move short.
	tables, log datadir.Dir

	pile    *pile.Pile
	losses  loss.List
	catalog catalog.Catalog
	lastGap *wal.Gap
	// newIDs is the first id that was surely given out after the last gap in the log, or 0 while that is not known.
	newIDs uint64
	// countsHold says that the catalog's counts are right, and bindingsHold that its namespaces are.
	countsHold, bindingsHold bool
	// countsMayBeHigh says that they are only upper bounds, since keys may have been deleted without being counted off.
	countsMayBeHigh bool
}

// Options says where a store lies, and what may be used to read it.
type Options struct {
	FS vfs.FS
	// Dir is the directory under which the store's folder lies. No server may be running there.
	Dir string
	// WorkDir needs room for about the data's size until Close, which removes it.
	WorkDir string
	// Databases is how many there are at least.
	Databases                    int
	MemoryBytes, BlockCacheBytes int64
	Log                          *slog.Logger
}

// Read gathers what is left of a store, and changes nothing in it. Notice hears of damage that is not that of a known key.
func Read(ctx context.Context, options Options, notice func(text string)) (*Store, error) {
	r := &Store{ctx: ctx, options: options}
	found, err := datadir.FindParts(disk.Untouched(options.FS), options.Dir)
	if err != nil {
		return nil, err
	}
	r.tables, r.log, r.lock = found.Tables, found.Log, found.Lock
	// The notices of an attempt that is given up must not be heard.
	var notices []string
	r.notice = func(text string) { notices = append(notices, text) }
	if err = r.gather(nil); errors.Is(err, errStaleManifest) {
		notices = nil
		err = r.gather(err)
	}
	if err != nil {
		return nil, cmp.Or(err, r.Close())
	}
	r.notice, r.catalog.Mode = notice, cmp.Or(r.catalog.Mode, found.Mode, format.Standalone)
	if !r.countsHold { // What is lost may have raised the format.
		r.catalog.Format = max(r.catalog.Format, found.Format)
	}
	for _, text := range notices {
		notice(text)
	}
	if err := fault.Guard(r.options.Log, r.settleDatabases); err != nil {
		return nil, cmp.Or(err, r.Close())
	}
	return r, nil
}

// gather does without the manifest if there is a reason to.
func (r *Store) gather(distrust error) (err error) {
	if r.pile != nil {
		if err := r.pile.Close(); err != nil {
			return err
		}
	}
	if r.pile, err = r.newPile("records"); err != nil {
		return err
	}
	return fault.Guard(r.options.Log, func() error { return r.readLog(r.readTables(distrust)) })
}

func (r *Store) newPile(name string) (*pile.Pile, error) {
	return pile.New(r.options.FS, r.options.FS.PathJoin(r.options.WorkDir, name), r.options.MemoryBytes/8, tables.Logger{Log: r.options.Log})
}

// Mode is that of the damaged store.
func (r *Store) Mode() format.Mode { return r.catalog.Mode }

// Format allows all that the damaged store may hold.
func (r *Store) Format() format.Version { return r.catalog.Format }

// Databases is how many databases the store's clients had.
func (r *Store) Databases() int { return r.Mode().Visible(len(r.catalog.Namespaces)) }

// Globals visits the globals whose names begin with prefix. It reports whether others may be lost.
func (r *Store) Globals(prefix string, visit func(name string, value []byte, isRight bool) error) (lacking bool, err error) {
	keys := format.PrefixSpan(append([]byte{format.TagGlobal}, prefix...))
	return len(r.losses.Within(keys)) > 0, r.pile.Walk(keys.Start, keys.End, func(key []byte, record pile.Record) error {
		if !record.Exists {
			return nil
		}
		return visit(string(key[1:]), record.Value, r.pile.IsRight(record))
	})
}

// get raises a fault if the pile cannot be read.
func (r *Store) get(view pile.View, key []byte) (record pile.Record, known bool) {
	fault.Must(r.ctx.Err())
	record, known, err := view.Get(key)
	fault.Must(err)
	return record, known
}

// walk is like get.
func (r *Store) walk(view pile.View, keys format.Span, visit func(key []byte, record pile.Record)) {
	fault.Must(view.Walk(keys.Start, keys.End, func(key []byte, record pile.Record) error {
		visit(key, record)
		return r.ctx.Err()
	}))
}

// isSurelyAbsent reports whether a record of which a view knows nothing did not exist at its moment.
func (r *Store) isSurelyAbsent(view pile.View, key []byte) bool {
	if view.Era > 0 {
		return key[0] == format.TagPage && r.newIDs != 0 && format.SplitPageKey(key).ID >= r.newIDs
	}
	return !r.isInDoubt(view, key)
}

// Close removes the working files.
func (r *Store) Close() (err error) {
	if r.pile != nil {
		err = r.pile.Close()
	}
	return cmp.Or(err, r.options.FS.RemoveAll(r.options.WorkDir), r.lock.Close())
}
