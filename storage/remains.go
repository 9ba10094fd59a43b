package storage

import (
	"cmp"
	"context"
	"errors"
	"io"

	"cairn/storage/catalog"
	"cairn/storage/datadir"
	"cairn/storage/disk"
	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/pile"
	"cairn/storage/wal"
)

// Remains is all that can be read of a store in any state, for a repair. The records of its
// tables are gathered in a pile, and its log is applied to those that are known to be right.
type Remains struct {
	ctx     context.Context
	options Options
	workDir string
	notice  func(text string)
	lock    io.Closer
	// The tables and the log lie in different folders if a crash has cut a move short.
	tables, log datadir.Dir

	tx      *Tx // Of no store. It decodes, and turns faults into errors.
	pile    *pile.Pile
	losses  losses
	catalog catalog.Catalog
	lastGap *wal.Gap
	// newIDs is the first id that was surely given out after the last gap in the log, or 0 while that is not known.
	newIDs uint64
	// countsHold says that the catalog's counts are right, and bindingsHold that its namespaces are.
	countsHold, bindingsHold bool
	// countsMayBeHigh says that they are only upper bounds, since keys may have been deleted without being counted off.
	countsMayBeHigh bool
}

// ReadRemains changes nothing in options.Dir, where no server may be running. It needs about
// the data's size in workDir until Close. Notice hears of damage that is not that of a known key.
func ReadRemains(ctx context.Context, options Options, workDir string, notice func(text string)) (_ *Remains, err error) {
	options = options.withDefaults()
	r := &Remains{ctx: ctx, options: options, workDir: workDir, tx: (&Store{log: options.Log}).NewTx()}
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
	for _, text := range notices {
		notice(text)
	}
	if err := r.tx.guard(r.settleDatabases); err != nil {
		return nil, cmp.Or(err, r.Close())
	}
	return r, nil
}

// gather does without the manifest if there is a reason to.
func (r *Remains) gather(distrust error) (err error) {
	if r.pile != nil {
		if err := r.pile.Close(); err != nil {
			return err
		}
	}
	if r.pile, err = r.newPile("records"); err != nil {
		return err
	}
	return r.tx.guard(func() error { return r.readLog(r.readTables(distrust)) })
}

func (r *Remains) newPile(name string) (*pile.Pile, error) {
	return pile.New(r.options.FS, r.options.FS.PathJoin(r.workDir, name), r.options.MemoryBytes/8, pebbleLogger{r.options.Log})
}

// Mode is that of the damaged store.
func (r *Remains) Mode() format.Mode { return r.catalog.Mode }

// Databases is how many clients had.
func (r *Remains) Databases() int { return r.Mode().Visible(len(r.catalog.Namespaces)) }

// Globals visits the globals whose names begin with prefix. It reports whether others may be lost.
func (r *Remains) Globals(prefix string, visit func(name string, value []byte, isRight bool) error) (lacking bool, err error) {
	keys := format.PrefixSpan(append([]byte{format.TagGlobal}, prefix...))
	return len(r.losses.within(keys)) > 0, r.pile.Walk(keys.Start, keys.End, func(key []byte, record pile.Record) error {
		if !record.Exists {
			return nil
		}
		return visit(string(key[1:]), record.Value, r.pile.IsRight(record))
	})
}

// get raises a fault if the pile cannot be read.
func (r *Remains) get(view pile.View, key []byte) (record pile.Record, known bool) {
	fault.Must(r.ctx.Err())
	record, known, err := view.Get(key)
	fault.Must(err)
	return record, known
}

// walk is like get.
func (r *Remains) walk(view pile.View, keys format.Span, visit func(key []byte, record pile.Record)) {
	fault.Must(view.Walk(keys.Start, keys.End, func(key []byte, record pile.Record) error {
		visit(key, record)
		return r.ctx.Err()
	}))
}

// isSurelyAbsent reports whether a record of which a view knows nothing did not exist at its moment.
func (r *Remains) isSurelyAbsent(view pile.View, key []byte) bool {
	if view.Era > 0 {
		return key[0] == format.TagPage && r.newIDs != 0 && format.SplitPageKey(key).ID >= r.newIDs
	}
	return !r.isInDoubt(view, key)
}

// Close removes the working files.
func (r *Remains) Close() (err error) {
	if r.pile != nil {
		err = r.pile.Close()
	}
	return cmp.Or(err, r.options.FS.RemoveAll(r.workDir), r.lock.Close())
}
