package storage

import (
	"fmt"

	"cairn/storage/wal"
)

func (s *Store) recover() error {
	wasClean, err := s.dir.begin()
	if err != nil {
		return fmt.Errorf("prepare %s: %w", s.dir.root, err)
	}
	// The budget may be smaller than it was when the log was written.
	if err = s.replay(s.checkpointInReplay); err != nil {
		return err
	}
	for db := s.databases; db < len(s.catalog.namespaces); db++ {
		if s.catalog.counts(s.catalog.namespaces[db]).Keys > 0 {
			return fmt.Errorf("database %d holds keys, so the setting databases must be at least %d", db, db+1)
		}
	}
	if s.wal, err = wal.Open(s.dir.fs, s.dir.path(logFolder), s.catalog.position, s.limits().segmentBytes); err != nil {
		return err
	}
	if len(s.catalog.histories) == 0 {
		return s.beginHistory()
	}
	// A replica may hold records that this log lost, at positions about to be used again.
	s.role.needsHistory = !wasClean
	return nil
}

func (s *Store) storedCatalog() (c catalog, err error) {
	err = s.NewTx().guard(func() error {
		stored, err := s.tables.get(catalogKey)
		if c = newCatalog(); err == nil && stored.exists() {
			c = decodeCatalog(stored.value())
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
	s.nextID.Store(s.catalog.nextID)
	s.epochFirstID.Store(s.catalog.nextID)
	s.dirty = &epoch{firstGeneration: s.generation, start: s.catalog.position}
	if err != nil {
		return err
	}
	return s.settleMode()
}

// replay applies the log after the last checkpoint.
func (s *Store) replay(afterEach func() error) error {
	if err := s.loadCatalog(); err != nil {
		return err
	}
	r := replayer{tx: s.NewTx()}
	_, err := wal.Replay(s.dir.fs, s.dir.path(logFolder), s.catalog.position, func(record []byte, end Position) error {
		if err := r.apply(record, end); err != nil {
			return err
		}
		return afterEach()
	})
	return err
}

func (s *Store) beginHistory() error {
	tx := s.NewTx()
	tx.effects.history = newHistoryID()
	end, err := tx.commit()
	if err != nil || s.wal == nil {
		return err
	}
	return s.wal.Sync(end)
}
