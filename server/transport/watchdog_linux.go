package transport

import (
	"sync/atomic"
	"time"
)

// stallLimit is how often a watchdog looks. A step that it finds twice has stalled.
const stallLimit = 2 * time.Millisecond

// watchdog takes a job away from a goroutine whose step has stalled, and gives it to a new one.
type watchdog struct {
	// relieve goes on with the job.
	relieve func()

	// steps is odd during a step. Whoever makes it even again has the job.
	steps    atomic.Uint64
	watching atomic.Bool
	stalled  atomic.Int32
}

// begin comes before a step. Until end, the caller must not touch the job's state.
func (w *watchdog) begin() (step uint64) {
	step = w.steps.Add(1)
	if !w.watching.Load() && !w.watching.Swap(true) {
		go w.watch()
	}
	return step
}

// end reports whether the caller still has the job.
func (w *watchdog) end(step uint64) bool {
	kept := w.steps.CompareAndSwap(step, step+1)
	if !kept {
		w.stalled.Add(-1)
	}
	return kept
}

// anyStalled reports whether a step that has lost the job is still running. Others may then stall for the same cause.
func (w *watchdog) anyStalled() bool { return w.stalled.Load() > 0 }

// watch ends when there are no steps, so that an idle server never wakes.
func (w *watchdog) watch() {
	for seen := uint64(0); ; {
		time.Sleep(stallLimit)
		switch step := w.steps.Load(); {
		case step != seen:
			seen = step
		case step%2 == 0:
			w.watching.Store(false)
			if w.steps.Load() == step || w.watching.Swap(true) {
				return
			}
		case w.steps.CompareAndSwap(step, step+1):
			w.stalled.Add(1)
			go w.relieve()
		}
	}
}
