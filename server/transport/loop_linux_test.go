package transport

import (
	"runtime"
	"sync/atomic"
	"testing"
)

// restless is ready again after each turn, until a goroutine that its first turn starts has run.
type restless struct {
	echo
	turns    int
	otherRan atomic.Bool
}

func (r *restless) Serve(int) bool {
	if r.turns++; r.turns == 1 {
		go r.otherRan.Store(true)
	}
	r.conn.Wake()
	return !r.otherRan.Load()
}

func TestALoopThatNeverRestsSharesTheOnlyProcessor(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	network, r := newNetwork(t), &restless{}
	_, far := socketPair(t)
	r.conn = network.NewConn(far, r)
	r.conn.Start()
	r.conn.Wake()
	network.Life.Tasks.Wait()
	if r.turns > 4*turnsPerYield {
		t.Errorf("another goroutine waited for %d turns", r.turns)
	}
}
