// Package scrub decides when and how fast all of a store's files are read and checked, so that damage
// is found before a client needs the data.
package scrub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"cairn/storage/worker"
)

const (
	// MinBytesPerSecond is the least pace of a scrub that nobody asked for, which otherwise takes half of its interval.
	MinBytesPerSecond = 1 << 20
	// askedBytesPerSecond leaves a fast disk most of its time for clients.
	askedBytesPerSecond = 256 << 20
)

// errOff ends a scrub that nobody asked for. It goes on from its place once there is an interval again.
var errOff = errors.New("scrubs have been turned off")

// progress is how far the scrubs have come, as it is saved.
type progress struct {
	Began time.Time `json:"began"`
	Ended time.Time `json:"ended,omitzero"` // Of the last scrub that was completed.
	// After is the last table that the running scrub has checked, or "" if none is running.
	After string `json:"after,omitempty"`
}

// Data is what a scrubber reads, and where it keeps its place.
type Data interface {
	// Check reads the tables whose names follow after, and then all other files. It calls pace after each
	// read, and stops if that fails. It calls checked after each table. Damage that it finds is no error.
	Check(ctx context.Context, after string, pace func(bytes int) error, checked func(table string)) error
	// Bytes is about how much a whole Check reads.
	Bytes() int64
	// CreatedAt is when the data began, from which the first interval counts.
	CreatedAt() (time.Time, error)
	// LoadPlace returns what SavePlace was last given, also in an earlier run, or "".
	LoadPlace() string
	// SavePlace keeps a text, so that restarts do not put a scrub off for good.
	SavePlace(text string) error
}

// Scrubber runs the scrubs of one store. It is safe for concurrent use.
type Scrubber struct {
	data     Data
	log      *slog.Logger
	interval atomic.Int64 // In nanoseconds.
	changed  worker.Signal
	running  atomic.Int32
	bytes    atomic.Int64
	saving   sync.Mutex

	mu    sync.Mutex
	place progress
}

// New returns a scrubber without an interval.
func New(data Data, log *slog.Logger) *Scrubber {
	return &Scrubber{data: data, log: log, changed: worker.NewSignal()}
}

// Status is how far scrubs have come.
type Status struct {
	Running   bool
	LastEnded time.Time // Zero if there has been none.
	Bytes     int64     // Read since New.
}

// Status reports on the checking of all stored data.
func (s *Scrubber) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Status{s.running.Load() > 0, s.place.Ended, s.bytes.Load()}
}

// SetInterval says how often all stored data is read and checked unasked. At first it is 0, for never.
func (s *Scrubber) SetInterval(interval time.Duration) {
	s.interval.Store(int64(interval))
	s.changed.Wake()
}

// Run checks all data now, at a pace that a fast disk can bear beside its clients.
func (s *Scrubber) Run(ctx context.Context) error {
	return s.scrub(ctx, progress{Began: time.Now()}, func() (int64, error) { return askedBytesPerSecond, nil })
}

// RunAtIntervals runs each scrub that comes due, until ctx ends.
func (s *Scrubber) RunAtIntervals(ctx context.Context) {
	s.loadPlace()
	for ctx.Err() == nil {
		s.mu.Lock()
		place, interval := s.place, time.Duration(s.interval.Load())
		s.mu.Unlock()
		var due <-chan time.Time
		if interval > 0 && place.After != "" {
			due = time.After(0)
		} else if interval > 0 {
			due = time.After(min(interval, time.Until(place.Began.Add(interval)))) // The clock may have been set back.
		}
		select {
		case <-due:
		case <-s.changed:
			continue
		case <-ctx.Done():
			return
		}
		if place.After == "" {
			place.Began = time.Now()
		}
		dataBytes := s.data.Bytes()
		err := s.scrub(ctx, place, func() (int64, error) {
			interval := time.Duration(s.interval.Load())
			if interval == 0 {
				return 0, errOff
			}
			return max(MinBytesPerSecond, int64(float64(dataBytes)/max(1, interval.Seconds()/2))), nil
		})
		if err != nil && ctx.Err() == nil && !errors.Is(err, errOff) {
			s.log.Error("background work failed", "task", "scrub", "error", err)
			sleep(ctx, time.Minute)
		}
	}
}

// loadPlace counts from the store's creation if there is no note that can be read.
func (s *Scrubber) loadPlace() {
	var place progress
	if json.Unmarshal([]byte(s.data.LoadPlace()), &place) != nil {
		if created, err := s.data.CreatedAt(); err == nil {
			place = progress{Began: created}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.place = place
}

func (s *Scrubber) savePlace(place progress) {
	s.mu.Lock()
	place.Ended = cmp.Or(place.Ended, s.place.Ended)
	s.place = place
	s.mu.Unlock()
	s.saving.Lock()
	defer s.saving.Unlock()
	text, err := json.Marshal(place)
	if err = cmp.Or(err, s.data.SavePlace(string(text))); err != nil {
		s.log.Warn("saving the scrub's place failed", "error", err)
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

func (s *Scrubber) scrub(ctx context.Context, place progress, bytesPerSecond func() (int64, error)) error {
	s.running.Add(1)
	defer s.running.Add(-1)
	var owed time.Duration
	pace := func(bytes int) error {
		s.bytes.Add(int64(bytes))
		rate, err := bytesPerSecond()
		if err != nil {
			return err
		}
		owed += time.Duration(bytes) * time.Second / time.Duration(rate)
		if owed > 10*time.Millisecond {
			sleep(ctx, owed)
			owed = 0
		}
		return ctx.Err()
	}
	saved := time.Now()
	err := s.data.Check(ctx, place.After, pace, func(table string) {
		place.After = table
		if time.Since(saved) > time.Minute {
			s.savePlace(place)
			saved = time.Now()
		}
	})
	if err != nil {
		return err
	}
	s.savePlace(progress{Began: place.Began, Ended: time.Now()})
	return nil
}
