package luavm

import (
	"context"
	"errors"
	"runtime"
	"runtime/metrics"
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

// liveHeap is what the last garbage collection found in use.
var liveHeap atomic.Int64

func init() {
	// A store at an index below this fills the array up to it.
	lua.MaxArrayIndex = 1 << 22
	trackLiveHeap(struct{}{})
}

// trackLiveHeap runs again after each collection, which frees the object that it makes.
func trackLiveHeap(struct{}) {
	measureLiveHeap()
	runtime.AddCleanup(new(*byte), trackLiveHeap, struct{}{})
}

// reclaim keeps what a greedy script left from counting as the next one's starting point.
func reclaim() {
	runtime.GC()
	measureLiveHeap()
}

func measureLiveHeap() {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	liveHeap.Store(int64(sample[0].Value.Uint64()))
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
	limit     int64

	// What the running call has seen of the live heap.
	seen, least int64
	collections int
}

var _ context.Context = (*watchdog)(nil)

func (w *watchdog) start() {
	live := liveHeap.Load()
	w.seen, w.least, w.collections = live, live, 0
}

func (w *watchdog) Done() <-chan struct{} {
	if w.cancelled.Load() {
		panic(abort{ErrCancelled})
	}
	if live := liveHeap.Load(); live != w.seen {
		w.noteCollection(live)
	}
	return nil
}

// noteCollection applies the memory limit. Go counts only the whole process's memory,
// so a script too short to see two collections is spared: another may be to blame.
func (w *watchdog) noteCollection(live int64) {
	w.seen, w.least = live, min(w.least, live)
	if w.collections++; w.collections > 1 && live-w.least > w.limit {
		panic(abort{ErrMemory})
	}
}

func (*watchdog) Deadline() (time.Time, bool) { return time.Time{}, false }
func (*watchdog) Err() error                  { return nil }
func (*watchdog) Value(any) any               { return nil }

// checkSize refuses to build a string that is too long.
func checkSize(L *lua.LState, size int) {
	if size > MaxStringSize {
		RaiseValue(L, lua.LString(ErrMemory.Error()))
	}
}
