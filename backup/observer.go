package backup

import "sync"

// Observer hears how a job goes. Its methods are called from one goroutine at a time.
type Observer interface {
	// Begin starts a part of the job that moves about total bytes. The caller tells
	// advance of each share, and calls end also after a failure.
	Begin(label string, total int64) (advance func(bytes int64), end func())
	// Published tells of a step that is now part of the repository.
	Published(Step)
	// Warn tells of something that the operator should know, and that does not stop the job.
	Warn(message string)
}

// beginFunc is Observer.Begin.
type beginFunc func(label string, total int64) (advance func(bytes int64), end func())

// unseen is the beginFunc of work that goes on behind another's progress.
func unseen(string, int64) (func(int64), func()) { return func(int64) {}, func() {} }

// serialObserver lets several goroutines share an Observer.
type serialObserver struct {
	mu       sync.Mutex
	observer Observer
}

func (o *serialObserver) Begin(label string, total int64) (advance func(bytes int64), end func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.observer.Begin(label, total)
}

func (o *serialObserver) Published(step Step) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.observer.Published(step)
}

func (o *serialObserver) Warn(message string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.observer.Warn(message)
}

// Step is what one step of a backup added.
type Step struct {
	// Chain is the one that the step begins or extends.
	Chain Chain
	// Bytes were read from the server, and take StoredBytes in the destination.
	Bytes, StoredBytes int64
	// ReusedBytes of a base were in the destination already.
	ReusedBytes int64
}

// IsBase reports whether the step is a base, and not log.
func (s Step) IsBase() bool { return s.Chain.First == s.Chain.Last }
