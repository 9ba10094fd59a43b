package storage

import "cairn/storage/format"

// A store's format is what its catalog says, and one record in the log raises it. The format file only keeps older
// binaries out. So it is raised before anything newer can be in the folder, and only a full sync lowers it.

// Format is the storage format of the data. Only what it allows may be written. It does not change during a
// transaction, and the record that raised it comes before every transaction that sees the new one.
func (s *Store) Format() format.Version { return format.Version(s.format.Load()) }

// RaiseFormat durably raises the store's format, and reports whether it did. It rewrites no data.
// It does nothing if the format is that high already, or while the store may write nothing unasked.
func (s *Store) RaiseFormat(to format.Version) (raised bool, err error) {
	tx := s.NewTx()
	err = tx.Run(Write, 0, nil, func() error {
		tx.LockStore()
		if raised = to > s.Format() && s.upkeep() != NoUpkeep; !raised {
			return nil
		}
		tx.effects.format = to
		return s.dir.AllowFormat(to)
	})
	if err == nil && raised {
		err = s.wal.Sync(s.end())
		s.logRaise()
	}
	return raised && err == nil, err
}

func (s *Store) logRaise() {
	s.log.Info("the storage format is raised, so older releases can no longer read the data", "format", s.Format())
}

// beginEmptyLog writes the first record of a store, which gives it the format of its folder.
func (s *Store) beginEmptyLog() error {
	tx := s.NewTx()
	if s.dir.Format > format.First {
		tx.effects.format = s.dir.Format
	}
	return tx.commitNewHistory()
}
