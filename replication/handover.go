package replication

import (
	"cmp"
	"context"
	"errors"
	"sync"
)

// HoldUpkeep keeps a primary from writing unasked, until release is called.
func (n *Node) HoldUpkeep() (release func()) {
	hold := func(change int) {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.holds += change
		n.reviewLocked()
	}
	hold(1)
	return sync.OnceFunc(func() { hold(-1) })
}

// CatchUp waits until a sound replica that wanted accepts holds the whole log, and returns
// it. The caller stops the clients' writes first, and uses HoldUpkeep.
func (n *Node) CatchUp(ctx context.Context, wanted func(ReplicaStatus) bool) (found ReplicaStatus, err error) {
	n.store.FlushLog()
	primary := true
	err = n.await(ctx, func() bool {
		for _, f := range n.feeds {
			if found = n.describe(f); found.Online && !found.Damaged && found.Acked >= n.store.LogEnd() && wanted(found) {
				return true
			}
		}
		primary = n.term != nil
		return !primary
	})
	if !primary {
		err = ErrReadOnly
	}
	return found, err
}

// Drain waits until every replica that is online holds the whole log.
func (n *Node) Drain(ctx context.Context) error {
	n.store.FlushLog()
	return n.await(ctx, func() bool {
		for _, f := range n.feeds {
			if f.streaming && f.ack.durable < n.store.LogEnd() {
				return false
			}
		}
		return true
	})
}

// HandOver makes a standalone primary the replica of one of its own, and that one
// the primary. If it refuses or ctx ends first, the node is a primary again.
func (n *Node) HandOver(ctx context.Context, address string) error {
	answer := make(chan error, 1)
	var members []string
	var u *upstream
	n.changing.Lock()
	if n.Role() == Primary && !n.inCluster() {
		members = n.memory.awaited()
		n.switchRole(func() {
			n.commandFollowing(address)
			n.beginFollowing(address, 0, answer)
		})
		u = n.upstream.Load()
	}
	n.changing.Unlock()
	if u == nil {
		return ErrReadOnly
	}
	var err error
	select {
	case err = <-answer:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	n.changing.Lock()
	defer n.changing.Unlock()
	if err != nil && n.upstream.Load() == u {
		n.switchRole(func() {
			n.memory.update(n.log, func(m *remembered) { m.InSync = members })
			n.beginTerm(0, n.memory.awaited())
		})
	}
	return err
}

// takeOver is the other side of HandOver.
func (n *Node) takeOver(h hello) error {
	if err := n.identity(0).mismatch(h.identity); err != nil || n.inCluster() {
		return cmp.Or(err, errors.New("a cluster chooses its primaries itself"))
	}
	if n.Role() != Replica || n.store.PlaceOf(n.store.LogEnd()).History != h.Place.History {
		return errors.New("it is not a replica of the node that hands over")
	}
	if n.hasLostData() {
		return errReplicaDamaged
	}
	n.log.Info("taking over from the primary, at its request")
	n.Promote(0)
	return nil
}
