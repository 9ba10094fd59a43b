package storage

import (
	"cmp"
	"fmt"

	"cairn/storage/cache"
	"cairn/storage/catalog"
	"cairn/storage/disk"
	"cairn/storage/format"
	"cairn/storage/oplog"
	"cairn/storage/tables"
	"cairn/storage/wal"
)

// recovery is a store's start. It writes only once it knows that it can go on, so
// that a start which is refused leaves everything for `cairn repair`.
type recovery struct {
	*Store
	wasClean  bool
	isWriting bool
}

func (s *Store) recover() error {
	r := recovery{Store: s, wasClean: s.dir.WasClean()}
	harmless, err := s.replayAround(r.makeRoom)
	if err != nil {
		return err
	}
	for db := s.databases; db < len(s.catalog.Namespaces); db++ {
		if s.catalog.Counts(s.catalog.Namespaces[db]).Keys > 0 {
			return fmt.Errorf("database %d holds keys, so the setting databases must be at least %d", db, db+1)
		}
	}
	if err := r.openLog(); err != nil {
		return err
	}
	if err := s.dropLogBehind(harmless); err != nil {
		return err
	}
	if len(s.catalog.Histories) == 0 {
		return s.beginEmptyLog()
	}
	// A replica may hold records that this log lost, at positions about to be used again.
	s.role.needsHistory = !r.wasClean
	if s.Format() > s.dir.Format { // Someone has written the format file by hand.
		return s.dir.AllowFormat(s.Format())
	}
	return nil
}

// makeRoom takes a checkpoint during the replay. The budget may be smaller than it was when the log was written.
func (r *recovery) makeRoom() error {
	if !r.checkpoints.overfull.Load() {
		return nil
	}
	if !r.isWriting {
		if _, err := r.readLog(func([]byte, Position) error { return nil }); err != nil {
			return err
		}
		if err := r.beginWriting(); err != nil {
			return err
		}
	}
	return r.checkpointInReplay()
}

func (r *recovery) beginWriting() error {
	if r.isWriting {
		return nil
	}
	r.isWriting = true
	if err := r.dir.Begin(); err != nil {
		return fmt.Errorf("prepare %s: %w", r.dir.Root, err)
	}
	if !r.tables.IsReadOnly() {
		return nil
	}
	writable, err := tables.Open(r.tableConfig(), false)
	if err != nil {
		return err
	}
	readOnly := r.tables
	r.tables = writable
	return readOnly.Close()
}

// openLog begins a segment. A new store first needs its format file. An old one must
// not forget a clean stop before that, since its log may be missing.
func (r *recovery) openLog() (err error) {
	if r.dir.IsNew {
		err = r.beginWriting()
	} else {
		err = r.dir.MakeFolders()
	}
	if err != nil {
		return err
	}
	if r.wal, err = wal.Open(r.dir.FS, r.dir.LogDir(), r.catalog.Position, r.limits().segmentBytes); err != nil {
		return err
	}
	r.wal.OnDamage(func(gap *wal.Gap) { r.NoteDamage(gapError(gap)) })
	return r.beginWriting()
}

func (s *Store) storedCatalog() (c catalog.Catalog, err error) {
	err = s.NewTx().guard(func() error {
		stored, err := s.tables.Get(format.CatalogKey)
		c = catalog.New()
		if err == nil && stored.Exists() {
			c = catalog.Decode(stored.Value())
		}
		return err
	})
	if err != nil {
		return c, fmt.Errorf("read the last checkpoint: %w", err)
	}
	return c, nil
}

// loadCatalog puts the store in the state of its last checkpoint.
func (s *Store) loadCatalog() (err error) {
	s.catalog, err = s.storedCatalog()
	s.nextID.Store(s.catalog.NextID)
	s.checkpoints.nextID.Store(s.catalog.NextID)
	s.format.Store(int64(s.catalog.Format))
	s.dirty = cache.FirstEpoch(s.catalog.Position)
	if err = cmp.Or(err, s.catalog.Format.RefuseUnknown(s.dir.Root)); err != nil {
		return err
	}
	return s.settleMode()
}

// replay applies the log after the last checkpoint.
func (s *Store) replay(afterEach func() error) error {
	_, err := s.replayAround(afterEach)
	return err
}

// replayAround also returns the damage that the replay could do without.
func (s *Store) replayAround(afterEach func() error) (harmless []*wal.Gap, err error) {
	if err := s.loadCatalog(); err != nil {
		return nil, err
	}
	batch := replayBatch{replayer: replayer{tx: s.NewTx()}, afterEach: afterEach}
	harmless, err = s.readLog(batch.add)
	return harmless, cmp.Or(batch.err, batch.apply(), err) // What precedes a gap is applied too.
}

// readLog visits the records that the store has yet to apply. It fails if any are lost.
func (s *Store) readLog(visit func(record []byte, end Position) error) (harmless []*wal.Gap, err error) {
	from, wasClean := s.catalog.Position, s.dir.WasClean()
	_, err = wal.Replay(s.dir.FS, s.dir.LogDir(), from, visit, func(gap *wal.Gap) error {
		if suspicion := s.tables.Suspicion(); suspicion != nil && gap.From <= from && gap.To > from {
			return suspicion // The log would not reach back to an older checkpoint.
		}
		if !oplog.IsHarmless(gap, from, wasClean) {
			return gap
		}
		harmless = append(harmless, gap)
		return nil
	})
	return harmless, gapError(err)
}

func (tx *Tx) commitNewHistory() error {
	s := tx.store
	tx.effects.history = NewHistoryID()
	end, err := tx.commit()
	if err != nil || s.wal == nil {
		return err
	}
	return s.wal.Sync(end)
}

// settleMode makes the directory and the catalog agree. Only the catalog of a
// restored base knows the mode that it was made in.
func (s *Store) settleMode() error {
	said := cmp.Or(s.dir.Mode, format.Standalone)
	s.catalog.Mode = cmp.Or(s.catalog.Mode, said)
	if err := s.dir.AdoptMode(s.catalog.Mode); err != nil {
		return err
	}
	if s.Mode() == format.Cluster && s.databases != 1+format.HiddenDatabases { // Once the store is open, others read it.
		s.databases = 1 + format.HiddenDatabases
	}
	s.catalog.Grow(s.databases)
	if s.Mode() != said {
		return s.dir.SetFormat(s.dir.Format)
	}
	return nil
}

// checkpointInReplay keeps a start within the budget, unless the disk is too full for that.
func (s *Store) checkpointInReplay() error {
	if !s.checkpoints.overfull.Load() || disk.IsDiskFull(s.checkpoints.err) {
		return nil
	}
	if err := s.Checkpoint(); !disk.IsDiskFull(err) {
		return err
	}
	return nil
}
