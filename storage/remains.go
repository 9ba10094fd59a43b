package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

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
	tables, log directory

	tx      *Tx // Of no store. It decodes, and turns faults into errors.
	pile    *pile.Pile
	losses  losses
	catalog catalog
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
	root := directoryIn(untouchedFS{readingFS{options.FS}}, options.Dir)
	if r.tables, r.log = root.holderOf(tablesFolder), root.holderOf(logFolder); root.has(buildingFile) {
		return nil, fmt.Errorf("%s: %w", root.root, ErrUnfinished)
	} else if !r.tables.has(tablesFolder) && !r.log.has(logFolder) {
		return nil, fmt.Errorf("no cairn data in %s", options.Dir)
	}
	if r.lock, err = root.fs.Lock(root.path(lockFile)); err != nil {
		return nil, fmt.Errorf("lock %s (is a server using it?): %w", root.root, err)
	}
	if err := root.checkFormat(); err != nil && !errors.Is(err, ErrCorrupt) {
		return nil, cmp.Or(err, r.Close())
	}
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
	r.notice, r.catalog.mode = notice, cmp.Or(r.catalog.mode, root.mode, Standalone)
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
func (r *Remains) Mode() Mode { return r.catalog.mode }

// Databases is how many clients had.
func (r *Remains) Databases() int { return r.Mode().visible(len(r.catalog.namespaces)) }

// Globals visits the globals whose names begin with prefix. It reports whether others may be lost.
func (r *Remains) Globals(prefix string, visit func(name string, value []byte, isRight bool) error) (lacking bool, err error) {
	keys := prefixSpan(append([]byte{tagGlobal}, prefix...))
	return len(r.losses.within(keys)) > 0, r.pile.Walk(keys.start, keys.end, func(key []byte, record pile.Record) error {
		if !record.Exists {
			return nil
		}
		return visit(string(key[1:]), record.Value, r.pile.IsRight(record))
	})
}

// get raises a fault if the pile cannot be read.
func (r *Remains) get(view pile.View, key []byte) (record pile.Record, known bool) {
	must(r.ctx.Err())
	record, known, err := view.Get(key)
	must(err)
	return record, known
}

// walk is like get.
func (r *Remains) walk(view pile.View, keys span, visit func(key []byte, record pile.Record)) {
	must(view.Walk(keys.start, keys.end, func(key []byte, record pile.Record) error {
		visit(key, record)
		return r.ctx.Err()
	}))
}

// isSurelyAbsent reports whether a record of which a view knows nothing did not exist at its moment.
func (r *Remains) isSurelyAbsent(view pile.View, key []byte) bool {
	if view.Era > 0 {
		return key[0] == tagPage && r.newIDs != 0 && splitPageKey(key).id >= r.newIDs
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
