package storage

// IsUnfinished reports whether the store counts as none, as Options.Unfinished asks.
func (s *Store) IsUnfinished() bool { return s.dir.IsUnfinished() }

// Finish makes a store that was opened as Unfinished an ordinary one, durably.
func (s *Store) Finish() error { return s.dir.EndBuild() }

// wipeIfUnfinished is for a store whose files are closed.
func (s *Store) wipeIfUnfinished() error {
	if !s.options.Unfinished || !s.IsUnfinished() {
		return nil
	}
	return s.dir.Wipe()
}
