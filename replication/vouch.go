package replication

import (
	"context"
	"slices"
	"time"
)

// Vouch returns the Unix millisecond up to which no node has taken a write that this
// log lacks, or 0 if the node cannot tell. Now is the store's clock before the call.
//
// A quiet log shows nothing by itself, since the writes may be going to another node. So a
// replica vouches only for what precedes its last record, and a primary for the present only
// if all who could succeed it still follow. Otherwise it does so up to its last confirmed write.
func (n *Node) Vouch(ctx context.Context, now int64) int64 {
	linked, times, changed := n.LinkIsUp(), n.store.LogTimes(), n.store.LastChange()
	ctx, cancel := context.WithTimeout(ctx, n.settings.Load().AckTimeout)
	defer cancel()
	n.mu.Lock()
	t, asked := n.term, n.now()
	for _, f := range n.feeds {
		signal(f.beatNow)
	}
	n.mu.Unlock()
	if t == nil {
		if linked {
			return times.Record - 1 // More may come with the same time.
		}
		return 0
	}
	// The map decides who may succeed a cluster's primary, and they all wait for its lease to end.
	if n.inCluster() && !n.settings.Load().Async {
		if n.AwaitLease(ctx) != nil {
			return 0
		}
		return now
	}
	n.forgetFollowers(t)
	followers, until := n.memory.read().Followers, int64(0)
	// A promoted node's old primary may still be the one that clients use.
	untried := n.heard.Load() != 0 && len(followers) == 0 && (changed <= t.start || times.Change < t.absences.termBegan)
	_ = n.await(ctx, func() bool { // What was known last is the outcome.
		if until = 0; n.term != t || n.refusing.Load() {
			return true
		}
		if uint64(changed) <= n.confirmed.Load() {
			until = min(now, times.Change)
		}
		for _, f := range n.feeds {
			if f.streaming && f.ack.stamp < asked || f.ackedAt < asked {
				return false
			}
		}
		if !untried && !slices.ContainsFunc(followers, func(id string) bool { return n.feeds[id] == nil }) {
			until = now
		}
		return uint64(changed) <= n.confirmed.Load() || until == now
	})
	return until
}

// absences is when a primary's followers left, on the store's clock. Node.mu guards it.
type absences struct {
	termBegan int64 // It stands for those that have not come in this term.
	leftAt    map[string]int64
}

// noteFollower remembers a replica, also across restarts, as one that may be promoted.
func (n *Node) noteFollower(id string) {
	n.mu.Lock()
	t := n.term
	n.mu.Unlock()
	if t == nil || n.inCluster() && !n.settings.Load().Async {
		return
	}
	n.forgetFollowers(t)
	n.memory.update(n.log, func(m *remembered) {
		if !slices.Contains(m.Followers, id) {
			m.Followers = append(slices.Clip(m.Followers), id)
		}
	})
}

// noteAbsence needs n.mu.
func (n *Node) noteAbsence(id string) {
	if t := n.term; t != nil {
		t.absences.leftAt[id] = n.store.Now()
	}
}

// forgetFollowers drops those that had long been gone when clients still wrote to this node.
func (n *Node) forgetFollowers(t *term) {
	longAgo := time.UnixMilli(n.store.LogTimes().Change).Add(-n.settings.Load().LinkTimeout).UnixMilli()
	followers, gone := n.memory.read().Followers, []string(nil)
	n.mu.Lock()
	for _, id := range followers {
		if n.feeds[id] == nil && max(t.absences.termBegan, t.absences.leftAt[id]) < longAgo {
			gone = append(gone, id)
			delete(t.absences.leftAt, id)
		}
	}
	n.mu.Unlock()
	n.memory.update(n.log, func(m *remembered) {
		m.Followers = slices.DeleteFunc(slices.Clone(m.Followers), func(id string) bool { return slices.Contains(gone, id) })
	})
}
