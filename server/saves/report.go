package saves

import "time"

// Report is the state of snapshots and of BGREWRITEAOF, for INFO.
type Report struct {
	Saving, Rewriting bool
	// Keys of TotalKeys have been written by the running save, in Took. That is negative without one.
	Keys, TotalKeys int64
	Took            time.Duration

	UnsavedChanges      int64
	LastSave            time.Time
	LastTook            time.Duration // Negative before the first.
	LastErr, RewriteErr error
	Count, FailedInARow int64
}

// Report returns the state now.
func (s *Saver) Report() Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := Report{
		Rewriting: s.rewriting.Load(), Took: -time.Second, UnsavedChanges: s.Changes.Load() - s.savedChanges, LastSave: s.lastSaveTime(),
		LastTook: -time.Second, LastErr: s.lastErr, RewriteErr: s.rewriteErr, Count: s.count, FailedInARow: s.failedInARow,
	}
	if job := s.running; job != nil {
		r.Saving, r.Keys, r.TotalKeys, r.Took = true, job.keys.Load(), job.total.Load(), time.Since(job.began)
	}
	if !s.lastEnd.IsZero() {
		r.LastTook = s.lastTook
	}
	return r
}
