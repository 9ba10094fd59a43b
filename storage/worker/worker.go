// Package worker runs background tasks, when they are woken and at intervals.
package worker

import (
	"context"
	"sync"
	"time"
)

// MaxRetryInterval is how long a task that failed waits at most.
const MaxRetryInterval = 5 * time.Second

// Signal wakes a task. Calls of Wake that come before the task looks count as one.
type Signal chan struct{}

// NewSignal returns a signal that has not been given.
func NewSignal() Signal { return make(Signal, 1) }

// Wake gives the signal. It never waits.
func (s Signal) Wake() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Group is tasks that are stopped together. Reset must come before any other use.
type Group struct {
	// OnError hears of each failure of a task, unless the group is stopping.
	OnError func(task string, err error)

	running sync.WaitGroup
	ctx     context.Context
	cancel  context.CancelFunc
}

// Reset readies a group that is new or has stopped for tasks. No other method may run meanwhile.
func (g *Group) Reset() { g.ctx, g.cancel = context.WithCancel(context.Background()) }

// Context ends once the tasks are asked to stop.
func (g *Group) Context() context.Context { return g.ctx }

// Cancel asks the tasks to stop.
func (g *Group) Cancel() { g.cancel() }

// Wait returns once all tasks have stopped.
func (g *Group) Wait() { g.running.Wait() }

// Go runs a task once. It must end with the group's Context.
func (g *Group) Go(task func()) { g.running.Go(task) }

// Repeat runs task now, when it is woken, and at intervals. The signal may be nil. A task that fails is tried again.
func (g *Group) Repeat(name string, signal Signal, interval time.Duration, task func() error) {
	g.running.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for g.ctx.Err() == nil {
			woken, due := signal, ticker.C
			if err := task(); err != nil && g.ctx.Err() == nil {
				g.OnError(name, err)
				woken, due = nil, time.After(min(interval, MaxRetryInterval))
			}
			select {
			case <-woken:
			case <-due:
			case <-g.ctx.Done():
			}
		}
	})
}
