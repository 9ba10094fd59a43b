package luavm

import (
	"runtime"
	"runtime/metrics"
	"sync/atomic"

	lua "github.com/yuin/gopher-lua"
)

const (
	// leastCreditBytes is how much a call may allocate before it is first measured.
	leastCreditBytes = 64 << 10
	// growingBytes is about what an instruction allocates in a loop that builds tables.
	growingBytes = 24
)

// liveHeap is what the last garbage collection found in use.
var liveHeap atomic.Int64

func init() { trackLiveHeap(struct{}{}) }

// trackLiveHeap runs again after each collection, which frees the object that it makes.
func trackLiveHeap(struct{}) {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	liveHeap.Store(int64(sample[0].Value.Uint64()))
	runtime.AddCleanup(new(*byte), trackLiveHeap, struct{}{})
}

// meter applies the memory limit. Go counts only the whole process's memory, so a
// call's own is found by a census of what it can reach. That is taken whenever the
// call may have grown by half. Other calls can bring a census on, but not change its result.
type meter struct {
	limit int
	need  func(bytes int)

	given            int // What the caller has passed in, which does not count against the limit.
	waiting          int // In results that are being built while their function calls back into Lua.
	step             int // By how much the call may grow from the last census to the next.
	credit           int // What is left of that.
	held             int // At the last census.
	objects          int // The same.
	instructionBytes int // What an instruction is taken to allocate.
	// The live heap at the last collection, and its least since the last census.
	seenHeap, leastHeap int64
}

func (m *meter) start() {
	m.seenHeap = liveHeap.Load()
	m.leastHeap, m.waiting, m.step, m.credit = m.seenHeap, 0, leastCreditBytes, leastCreditBytes
	m.held, m.objects, m.instructionBytes = 0, 0, growingBytes
}

// Allow lets calls hold so many bytes beyond the limit, for their arguments.
func (s *State) Allow(bytes int) { s.watch.given = bytes }

// review follows a collection, or the end of the credit. One instruction can allocate
// megabytes for a table, which only the collector notices.
func (s *State) review() {
	m := &s.watch.meter
	m.seenHeap = liveHeap.Load()
	if m.leastHeap = min(m.leastHeap, m.seenHeap); m.credit < 0 || m.seenHeap-m.leastHeap > int64(m.step) {
		s.measure(0)
	}
}

// measure takes the size of a result that is being built, and so cannot be reached yet.
func (s *State) measure(building int) {
	m := &s.watch.meter
	most := m.limit + m.given
	held := building + m.waiting + s.census(most)
	if held > most {
		panic(abort{ErrMemory})
	}
	if held-m.held > m.step/8 {
		m.instructionBytes = growingBytes
	} else { // A call that only computes is seldom measured.
		m.instructionBytes = max(1, m.instructionBytes/4)
	}
	m.held, m.step = held, max(leastCreditBytes, min(held/2, most/4))
	if m.need != nil {
		m.need(held)
	}
	m.credit, m.leastHeap = m.step, m.seenHeap
}

// Tally counts the memory of a result while a host function builds it. Its methods
// may wait for memory, or end the call. The zero Tally is ready for use.
type Tally struct{ bytes int }

// Add comes before the result grows by so many bytes.
func (t *Tally) Add(L *lua.LState, bytes int) {
	t.bytes += bytes
	s := stateOf(L)
	if s.watch.credit -= bytes; s.watch.credit < 0 {
		s.measure(t.bytes)
	}
}

// AddTable comes before the result gets a table with so many items and fields.
func (t *Tally) AddTable(L *lua.LState, items, fields int) { t.Add(L, tableBytes(items, fields)) }

// Grow comes before a string that is being built reaches a size. It refuses one that is too long.
func (t *Tally) Grow(L *lua.LState, size int) {
	if size > MaxStringSize {
		RaiseValue(L, lua.LString(ErrMemory.Error()))
	}
	if size > t.bytes {
		t.Add(L, size-t.bytes)
	}
}

// hold counts the result during a call back into Lua, until release is called.
func (t *Tally) hold(L *lua.LState) (release func()) {
	m, bytes := &stateOf(L).watch.meter, t.bytes
	m.waiting += bytes
	return func() { m.waiting -= bytes }
}

// allocateString comes before a string is made in one piece.
func allocateString(L *lua.LState, size int) { new(Tally).Grow(L, size) }
