package storage

import (
	"cmp"
	"slices"
	"sync"
)

// allowance shares out the memory in which transactions work on large things.
//
// A claim grows step by step, and waits with what it has. So that they cannot all
// wait for each other, one claim at a time is the overdraft: it takes whatever it
// needs, outside the limit. The oldest that waits is next, so none starves.
type allowance struct {
	mu        sync.Mutex
	used      int64
	overdraft *claim
	waiting   []*claim // The oldest first.
	tickets   uint64
}

// claim is one transaction's part of an allowance.
type claim struct {
	ticket        uint64
	bytes, wanted int64
	limit         int64 // Of the allowance, when the claim last asked.
	granted       chan struct{}
}

// ask raises a claim to bytes. It returns nil if that is done, and otherwise a
// channel that closes once it is.
func (a *allowance) ask(c *claim, bytes, limit int64) <-chan struct{} {
	a.mu.Lock()
	defer a.mu.Unlock()
	if c.ticket == 0 {
		a.tickets++
		c.ticket = a.tickets
	}
	c.wanted, c.limit = bytes, limit
	if a.grant(c) {
		if c == a.overdraft {
			a.serve() // It may have left its share just now.
		}
		return nil
	}
	c.granted = make(chan struct{})
	at, _ := slices.BinarySearchFunc(a.waiting, c, func(x, y *claim) int { return cmp.Compare(x.ticket, y.ticket) })
	a.waiting = slices.Insert(a.waiting, at, c)
	return c.granted
}

func (a *allowance) grant(c *claim) bool {
	limit := c.limit
	if c.bytes == 0 {
		limit /= 2 // The rest lets those that have begun finish side by side.
	}
	switch {
	case c == a.overdraft:
	case a.used-c.bytes+c.wanted <= limit:
		a.used += c.wanted - c.bytes
	case a.overdraft == nil:
		a.overdraft, a.used = c, a.used-c.bytes
	default:
		return false
	}
	c.bytes = c.wanted
	return true
}

// serve grants what it can to those that wait.
func (a *allowance) serve() {
	a.waiting = slices.DeleteFunc(a.waiting, func(c *claim) bool {
		granted := a.grant(c)
		if granted {
			close(c.granted)
		}
		return granted
	})
}

// claimedBytes is what all claims hold.
func (a *allowance) claimedBytes() int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.overdraft != nil {
		return a.used + a.overdraft.bytes
	}
	return a.used
}

// release ends a claim, also one that waits.
func (a *allowance) release(c *claim) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if c == a.overdraft {
		a.overdraft = nil
	} else {
		a.used -= c.bytes
	}
	a.waiting = slices.DeleteFunc(a.waiting, func(other *claim) bool { return other == c })
	*c = claim{}
	a.serve()
}
