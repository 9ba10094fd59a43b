package storage

import "cairn/storage/format"

// A store's format is what its catalog says, and one record in the log raises it. The format file only keeps
// older binaries out. So it is raised before anything newer can be in the folder, and lowered after all that has gone.

// Format is the storage format of the data. Only what it allows may be written. It does not change during a
// transaction, and the record that raised it comes before every transaction that sees the new one.
func (s *Store) Format() format.Version { return format.Version(s.format.Load()) }

// RaiseFormat durably raises the store's format, if that is lower. It rewrites no data.
func (s *Store) RaiseFormat(to format.Version) error {
	tx := s.NewTx()
	err := tx.Run(Write, 0, nil, func() error {
		tx.LockStore()
		if to <= s.Format() {
			return nil
		}
		if s.role.following.Load() {
			return ErrFollowing
		}
		tx.effects.format = to
		return s.dir.AllowFormat(to)
	})
	if err != nil {
		return err
	}
	return s.wal.Sync(s.end())
}

// beginEmptyLog writes the first record of a store, which gives it the format of its folder.
func (s *Store) beginEmptyLog() error {
	tx := s.NewTx()
	if s.dir.Format > format.First {
		tx.effects.format = s.dir.Format
	}
	return tx.commitNewHistory()
}

// settleFormatFile has the format file say what the data needs, which is less after a raise that a crash
// cut short, or after a full sync of an older format. A stand-in's speaks for the data that is set aside.
func (s *Store) settleFormatFile() error {
	if s.dir.StandIn {
		return nil
	}
	return s.dir.SetFormat(s.Format())
}
