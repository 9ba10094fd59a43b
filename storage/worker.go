package storage

import "time"

// maxRetryInterval is how long a task that failed waits at most.
const maxRetryInterval = 5 * time.Second

// worker is a background task that runs when woken, and at intervals.
type worker chan struct{}

func newWorker() worker { return make(worker, 1) }

func (w worker) wake() {
	select {
	case w <- struct{}{}:
	default:
	}
}

// start runs task until the store closes. A task that fails is tried again.
func (s *Store) start(name string, w worker, interval time.Duration, task func() error) {
	s.workers.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for s.closing.Err() == nil {
			woken, due := w, ticker.C
			if err := task(); err != nil && s.closing.Err() == nil {
				if !s.isPassing(err) { // Damage is logged once.
					s.log.Error("background work failed", "task", name, "error", err)
				}
				woken, due = nil, time.After(min(interval, maxRetryInterval))
			}
			select {
			case <-woken:
			case <-due:
			case <-s.closing.Done():
			}
		}
	})
}
