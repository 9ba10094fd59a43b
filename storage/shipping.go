package storage

import (
	"errors"
	"io"
	"slices"

	"cairn/storage/catalog"
	"cairn/storage/oplog"
	"cairn/storage/wal"
)

// LogReader follows the synced log. Until it is closed, the log is kept for it.
type LogReader = wal.Reader

var (
	// ErrLogTrimmed is returned for a position that the log no longer has.
	ErrLogTrimmed = wal.ErrTrimmed
	// ErrLogDamaged is wrapped, beside ErrLogTrimmed, by the error for a part of the log that is not as it was written.
	ErrLogDamaged = wal.ErrDamaged
	// ErrOtherHistory is returned for a place in a log that this one does not continue.
	ErrOtherHistory = errors.New("the log has another history")
)

// PlaceOf returns the place of a position of this store's log.
func (s *Store) PlaceOf(p Position) catalog.Place {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.catalog.PlaceOf(p)
}

// ReadLog follows the log from a place that PlaceOf or a Base gave, perhaps in
// an earlier run.
func (s *Store) ReadLog(from catalog.Place) (*LogReader, error) {
	if from.History == "" || from != s.PlaceOf(from.Position) || from.Position > s.wal.Synced() {
		return nil, ErrOtherHistory
	}
	return s.wal.NewReader(from.Position)
}

// Fingerprint is a digest of the log just before a synced position, or "" if that
// has been trimmed or damaged. Copies of a data directory share their history, so
// only this tells them apart once both have been written to.
func (s *Store) Fingerprint(p Position) (string, error) {
	window := make([]byte, min(p, oplog.FingerprintBytes))
	reader, err := s.wal.NewReader(p - Position(len(window)))
	if err == nil {
		defer reader.Close()
		_, err = io.ReadFull(reader, window)
	}
	if errors.Is(err, ErrLogTrimmed) {
		return "", nil
	}
	return oplog.Fingerprint(window), err
}

// SyncLog makes everything committed so far durable, and so visible to readers
// of the log, also with RelaxedSync. It returns how far that is, and a time that
// no later record is before.
func (s *Store) SyncLog() (end Position, time int64, err error) {
	s.mu.Lock()
	s.catalog.Time = max(s.catalog.Time, s.Now())
	end, time = s.catalog.Position, s.catalog.Time
	s.mu.Unlock()
	return end, time, s.wal.Sync(end)
}

// Mark is a synced place in a log, with what tells that log from others.
type Mark struct {
	catalog.Place
	Fingerprint string
	// Time is that of the record before it, in Unix milliseconds.
	Time int64
	// Histories are the recent ones that lead to it. If some have been forgotten, Origin is the id of the first.
	Histories []catalog.History
	Origin    string
	// Format allows all that the log holds up to there.
	Format Format
}

// markOf needs the contents to stay as they are.
func (s *Store) markOf(c *catalog.Catalog) (Mark, error) {
	fingerprint, err := s.Fingerprint(c.Position)
	return Mark{c.PlaceOf(c.Position), fingerprint, c.Times.Record, slices.Clone(c.Histories), c.Origin, c.Format}, err
}

// SealLog syncs the log, and marks its end. Records that the store itself writes later get a time after until.
func (s *Store) SealLog(until int64) (Mark, error) {
	s.role.contents.RLock()
	defer s.role.contents.RUnlock()
	s.mu.Lock()
	s.catalog.Time = max(s.catalog.Time, until+1)
	c := s.catalog // A new history only appends, so its histories stay as they are.
	s.mu.Unlock()
	if err := s.wal.Sync(c.Position); err != nil {
		return Mark{}, err
	}
	return s.markOf(&c)
}

// Histories returns the recent histories of the log. The last is the current one.
func (s *Store) Histories() []catalog.History {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.catalog.Histories)
}

// LogTimes tells when the log was last added to.
func (s *Store) LogTimes() catalog.LogTimes {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.catalog.Times
}
