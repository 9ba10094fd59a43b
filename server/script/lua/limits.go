package luavm

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	lua "github.com/yuin/gopher-lua"
)

const (
	// MaxStringSize is the longest string that a script can build.
	MaxStringSize = 512 << 20

	maxValues      = 8000 // That a library function may put on the stack.
	maxNesting     = 200  // Of protected calls and coroutines, and of syntax.
	nestingMessage = "C stack overflow"

	initialRegisters  = 256
	registersPerFrame = 16
	spareRegisters    = 4 * maxValues

	// An idle State keeps so many threads, unless they have grown.
	keptThreads, keptRegisters = 8, 6000

	defaultMemoryLimit = 1 << 30
)

// framesAt is how deep calls may go within so many protected calls. Metamethods
// recurse on Go's stack, so the sum over all depths has to be bounded too.
func framesAt(depth int) int {
	if depth < 3 {
		return 20000
	}
	return 1000
}

var (
	// ErrCancelled ends a call after Cancel.
	ErrCancelled = errors.New("script cancelled")
	// ErrMemory ends a call that passed Options.MemoryLimit.
	ErrMemory = errors.New("not enough memory")
)

// abort is the panic that ends a call, past every pcall.
type abort struct{ reason error }

func init() {
	// A store at an index below this fills the array up to it.
	lua.MaxArrayIndex = 1 << 22
}

// Cancel ends the running call with ErrCancelled, and every later one until
// ClearCancel. A call that has not quite begun is therefore not missed.
func (s *State) Cancel() { s.watch.cancelled.Store(true) }

// ClearCancel undoes Cancel.
func (s *State) ClearCancel() { s.watch.cancelled.Store(false) }

// Poll lets a cancellation or the memory limit end a host function's long loop.
func Poll(L *lua.LState) { L.Context().Done() }

// watchdog is the context of a State's threads. The machine calls Done before each
// instruction, which makes it the place to stop a script.
type watchdog struct {
	state     *State
	cancelled atomic.Bool
	meter
}

var _ context.Context = (*watchdog)(nil)

func (w *watchdog) Done() <-chan struct{} {
	if w.cancelled.Load() {
		panic(abort{ErrCancelled})
	}
	if w.credit -= w.instructionBytes; w.credit < 0 || liveHeap.Load() != w.seenHeap {
		w.state.review()
	}
	return nil
}

func (*watchdog) Deadline() (time.Time, bool) { return time.Time{}, false }
func (*watchdog) Err() error                  { return nil }
func (*watchdog) Value(any) any               { return nil }
