package storage

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"cairn/storage/fault"
)

const (
	// scrubNote keeps the weekly scrub's place, so that restarts do not put it off for good.
	scrubNote = "SCRUB"
	// A scrub that nobody asked for takes half of its interval, but is no slower than this.
	minScrubBytesPerSecond = 1 << 20
	// askedScrubBytesPerSecond leaves a fast disk most of its time for clients.
	askedScrubBytesPerSecond = 256 << 20
)

// errScrubOff ends a scrub that nobody asked for. It goes on from its place once there is an interval again.
var errScrubOff = errors.New("scrubs have been turned off")

// scrubPlace is the scrub note.
type scrubPlace struct {
	Began time.Time `json:"began"`
	Ended time.Time `json:"ended,omitzero"` // Of the last scrub that was completed.
	// After is the last table that the running scrub has checked, or "" if none is running.
	After string `json:"after,omitempty"`
}

type scrubState struct {
	interval atomic.Int64 // In nanoseconds.
	changed  worker
	running  atomic.Int32
	bytes    atomic.Int64

	mu    sync.Mutex
	place scrubPlace
}

// ScrubStatus is for INFO.
type ScrubStatus struct {
	Running   bool
	LastEnded time.Time // Zero if there has been none.
	Bytes     int64     // Read since Open.
}

// ScrubStatus reports on the checking of all stored data.
func (s *Store) ScrubStatus() ScrubStatus {
	state := &s.damage.scrub
	state.mu.Lock()
	defer state.mu.Unlock()
	return ScrubStatus{state.running.Load() > 0, state.place.Ended, state.bytes.Load()}
}

// SetScrubInterval says how often all stored data is read and checked unasked. At first it is 0, for never.
func (s *Store) SetScrubInterval(interval time.Duration) {
	s.damage.scrub.interval.Store(int64(interval))
	s.damage.scrub.changed.wake()
}

// Scrub checks all stored data now, and returns once what it found has been dealt with.
func (s *Store) Scrub(ctx context.Context) error {
	if err := s.scrub(ctx, scrubPlace{Began: time.Now()}, func() (int64, error) { return askedScrubBytesPerSecond, nil }); err != nil {
		return err
	}
	return s.AwaitContainment(ctx)
}

func (s *Store) scrubNowAndThen() {
	ctx, state := s.damage.open, &s.damage.scrub
	s.loadScrubPlace()
	for ctx.Err() == nil {
		state.mu.Lock()
		place, interval := state.place, time.Duration(state.interval.Load())
		state.mu.Unlock()
		var due <-chan time.Time
		if interval > 0 && place.After != "" {
			due = time.After(0)
		} else if interval > 0 {
			due = time.After(min(interval, time.Until(place.Began.Add(interval)))) // The clock may have been set back.
		}
		select {
		case <-due:
		case <-state.changed:
			continue
		case <-ctx.Done():
			return
		}
		if place.After == "" {
			place.Began = time.Now()
		}
		stats := s.Stats()
		err := s.scrub(ctx, place, func() (int64, error) {
			interval := time.Duration(state.interval.Load())
			if interval == 0 {
				return 0, errScrubOff
			}
			return max(minScrubBytesPerSecond, int64(float64(stats.TableBytes+stats.LogBytes)/max(1, interval.Seconds()/2))), nil
		})
		if err != nil && ctx.Err() == nil && !errors.Is(err, errScrubOff) {
			s.log.Error("background work failed", "task", "scrub", "error", err)
			sleep(ctx, time.Minute)
		}
	}
}

// loadScrubPlace counts from the store's creation if there is no note that can be read.
func (s *Store) loadScrubPlace() {
	var place scrubPlace
	if text, _ := s.Note(scrubNote); json.Unmarshal([]byte(text), &place) != nil {
		if created, err := s.dir.CreatedAt(); err == nil {
			place = scrubPlace{Began: created}
		}
	}
	s.damage.scrub.mu.Lock()
	defer s.damage.scrub.mu.Unlock()
	s.damage.scrub.place = place
}

func (s *Store) saveScrubPlace(place scrubPlace) {
	state := &s.damage.scrub
	state.mu.Lock()
	place.Ended = cmp.Or(place.Ended, state.place.Ended)
	state.place = place
	state.mu.Unlock()
	if s.Space().Low { // The write would wait for space.
		return
	}
	s.damage.scrubNote.Lock()
	defer s.damage.scrubNote.Unlock()
	text, err := json.Marshal(place)
	if err = cmp.Or(err, s.SetNote(scrubNote, string(text))); err != nil {
		s.log.Warn("saving the scrub's place failed", "error", err)
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

func (s *Store) scrub(ctx context.Context, place scrubPlace, bytesPerSecond func() (int64, error)) error {
	state := &s.damage.scrub
	state.running.Add(1)
	defer state.running.Add(-1)
	var owed time.Duration
	pace := func(bytes int) error {
		state.bytes.Add(int64(bytes))
		rate, err := bytesPerSecond()
		if err != nil {
			return err
		}
		if owed += time.Duration(bytes) * time.Second / time.Duration(rate); owed > 10*time.Millisecond {
			sleep(ctx, owed)
			owed = 0
		}
		return ctx.Err()
	}
	saved := time.Now()
	err := s.scrubTables(ctx, place.After, pace, func(name string) {
		if place.After = name; time.Since(saved) > time.Minute {
			s.saveScrubPlace(place)
			saved = time.Now()
		}
	})
	if err == nil {
		err = cmp.Or(s.scrubManifest(), s.scrubLosses(), s.scrubLog(ctx, pace))
	}
	if err != nil {
		return err
	}
	s.saveScrubPlace(scrubPlace{Began: place.Began, Ended: time.Now()})
	return nil
}

// scrubTables checks the tables whose names follow after. Those that are written meanwhile were made from checked blocks.
func (s *Store) scrubTables(ctx context.Context, after string, pace func(int) error, checked func(name string)) error {
	names, err := s.tableNames()
	for _, name := range names {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if compareTableNames(name, after) <= 0 {
			continue
		}
		err = checkTableFile(s.dir.FS, s.dir.TablePath(name), true, pace)
		if errors.Is(err, fault.ErrCorrupt) {
			err = s.confirmDamage(ctx, name)
		}
		if err == nil {
			checked(name)
		}
	}
	return err
}

// confirmDamage looks again, since the table may have been compacted, rewritten or replaced while it was read.
func (s *Store) confirmDamage(ctx context.Context, name string) error {
	s.role.contents.RLock()
	defer s.role.contents.RUnlock()
	path := s.dir.TablePath(name)
	err := checkTableFile(s.dir.FS, path, true, func(int) error { return ctx.Err() })
	if errors.Is(err, fs.ErrNotExist) {
		if names, listErr := s.tables.names(); listErr != nil || !slices.Contains(names, name) {
			return listErr
		}
	}
	if s.NoteDamage(err); errors.Is(err, fault.ErrCorrupt) {
		return nil
	}
	return err
}

func (s *Store) tableNames() ([]string, error) {
	s.role.contents.RLock()
	defer s.role.contents.RUnlock()
	return s.tables.names()
}

// compareTableNames orders them by their numbers.
func compareTableNames(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) }
