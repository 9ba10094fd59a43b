package lookup

import (
	"slices"
	"sync"
	"sync/atomic"
)

// clock bounds the total weight of things that can be loaded again, by CLOCK eviction.
type clock struct {
	limit int64

	mu      sync.Mutex
	weight  int64
	members []member
	hand    int
}

type member struct {
	owner  *table
	used   *mark
	weight int64
	evict  func()
}

// mark says that something was used since the hand last passed it.
type mark struct{ atomic.Bool }

// touch writes only when it must, since all processors read the mark.
func (m *mark) touch() {
	if !m.Load() {
		m.Store(true)
	}
}

func (c *clock) admit(m member) {
	c.mu.Lock()
	// The steps are bounded because readers may set marks as fast as they are cleared.
	evicted := c.sweep(m.weight, false, nil)
	evicted = c.sweep(m.weight, true, evicted)
	c.members, c.weight = append(c.members, m), c.weight+m.weight
	c.mu.Unlock()
	for _, victim := range evicted {
		victim.evict()
	}
}

// makeRoom evicts only what has not been used since the hand last passed it, and reports whether that is enough.
func (c *clock) makeRoom(weight int64) bool {
	c.mu.Lock()
	evicted := c.sweep(weight, false, nil)
	fits := c.weight+weight <= c.limit
	c.mu.Unlock()
	for _, victim := range evicted {
		victim.evict()
	}
	return fits
}

// sweep moves the hand for at most one round, until there is room. It needs c.mu, and adds the members that it removes to evicted.
func (c *clock) sweep(room int64, evenIfUsed bool, evicted []member) []member {
	for steps := len(c.members); steps > 0 && c.weight+room > c.limit; steps-- {
		c.hand = (c.hand + 1) % len(c.members)
		if victim := c.members[c.hand]; !victim.used.Swap(false) || evenIfUsed {
			last := len(c.members) - 1
			c.members[c.hand], c.members[last] = c.members[last], member{}
			c.members, c.weight, evicted = c.members[:last], c.weight-victim.weight, append(evicted, victim)
		}
	}
	return evicted
}

// forgetRetired makes room at once, and lets Go free what the members refer to.
func (c *clock) forgetRetired() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.members = slices.DeleteFunc(c.members, func(m member) bool {
		retired := m.owner.file.retired.Load()
		if retired {
			c.weight -= m.weight
		}
		return retired
	})
}

func (c *clock) size() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.weight
}

// cached is a place for a block that a clock may empty.
type cached[T any] struct {
	value atomic.Pointer[T]
	used  mark
}

func (c *cached[T]) get() *T {
	value := c.value.Load()
	if value != nil {
		c.used.touch()
	}
	return value
}

// put keeps value, unless another reader was faster.
func (c *cached[T]) put(value *T, bytes int, owner *table) {
	if c.value.CompareAndSwap(nil, value) {
		c.used.touch()
		owner.reader.blocks.admit(member{owner, &c.used, int64(bytes), c.clear})
	}
}

func (c *cached[T]) clear() { c.value.Store(nil) }
