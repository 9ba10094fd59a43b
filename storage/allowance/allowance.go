// Package allowance shares out the memory in which transactions work on large things, without deadlock.
package allowance

import (
	"cmp"
	"slices"
	"sync"
)

// Allowance shares out the memory in which transactions work on large things.
//
// A claim grows step by step, and waits with what it has. So that they cannot all
// wait for each other, one claim at a time is the overdraft: it takes whatever it
// needs, outside the limit. The oldest that waits is next, so none starves.
type Allowance struct {
	mu        sync.Mutex
	used      int64
	overdraft *Claim
	waiting   []*Claim // The oldest first.
	tickets   uint64
}

// Claim is one transaction's part of an allowance.
type Claim struct {
	ticket        uint64
	bytes, wanted int64
	limit         int64 // Of the allowance, when the claim last asked.
	granted       chan struct{}
}

// Ask raises a claim to bytes. It returns nil if that is done, and otherwise a
// channel that closes once it is.
func (a *Allowance) Ask(c *Claim, bytes, limit int64) <-chan struct{} {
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
	at, _ := slices.BinarySearchFunc(a.waiting, c, func(x, y *Claim) int { return cmp.Compare(x.ticket, y.ticket) })
	a.waiting = slices.Insert(a.waiting, at, c)
	return c.granted
}

func (a *Allowance) grant(c *Claim) bool {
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
func (a *Allowance) serve() {
	a.waiting = slices.DeleteFunc(a.waiting, func(c *Claim) bool {
		granted := a.grant(c)
		if granted {
			close(c.granted)
		}
		return granted
	})
}

// ClaimedBytes is what all claims hold.
func (a *Allowance) ClaimedBytes() int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.overdraft != nil {
		return a.used + a.overdraft.bytes
	}
	return a.used
}

// Release ends a claim, also one that waits.
func (a *Allowance) Release(c *Claim) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if c == a.overdraft {
		a.overdraft = nil
	} else {
		a.used -= c.bytes
	}
	a.waiting = slices.DeleteFunc(a.waiting, func(other *Claim) bool { return other == c })
	*c = Claim{}
	a.serve()
}

// SharedBytes is what the claims other than the overdraft hold, which stays within the limit.
func (a *Allowance) SharedBytes() int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.used
}
