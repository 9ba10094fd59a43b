package replication

import (
	"errors"
	"time"
)

// A replica whose store has lost data heals by a full sync, in a cluster too. It first asks as any other,
// to learn that the primary has its data. It then stops calling itself promotable, and asks again as a
// damaged one, which the primary drops from the in-sync set and gives a copy. A primary that has lost data
// itself gives none, and the replica follows its log meanwhile.

var (
	errNeedsCopy      = errors.New("the data is damaged, so a new copy is asked for")
	errDamageForgiven = errors.New("the data no longer counts as damaged")
	errPrimaryDamaged = errors.New("its data is damaged, so it gives no copy")
	errPrimaryMended  = errors.New("the damaged replica can now have a copy")
	errReplicaDamaged = errors.New("the replica's data is damaged")
	errLogUnreadable  = errors.New("the log that the replica needs cannot be read")
)

func (n *Node) hasLostData() bool { return n.store.Damage().Lost }

// StandsIn reports whether the store is an empty stand-in for data that could not be opened. It is cheap.
func (n *Node) StandsIn() bool {
	if n == nil || !n.setAside.Load() {
		return false
	}
	still := n.store.Damage().SetAside
	n.setAside.Store(still)
	return still
}

// asksForCopy leaves a handover alone, which must not fail for want of a copy once the other side has taken over.
func (u *upstream) asksForCopy() bool {
	return u.node.hasLostData() && !u.promotable.Load() && u.handover == nil
}

// checkDamage ends a link whose primary no longer knows the truth about the replica's data.
func (u *upstream) checkDamage(saidDamaged bool) error {
	switch lost := u.node.hasLostData(); {
	case lost && !saidDamaged:
		u.setPromotable(false)
		return errNeedsCopy
	case !lost && saidDamaged:
		return errDamageForgiven
	}
	return nil
}

// judgeYielding decides whether a primary that has lost data wants Sentinel to promote a replica. Once
// one is promoted it stops, since Sentinel gives orders only to nodes that are up. It needs n.mu.
func (n *Node) judgeYielding(t *term, settings *Settings, now time.Duration) {
	yielding := false
	if n.memory.watched.Load() && n.hasLostData() {
		for id, m := range t.members {
			if m.isBeingPromoted(settings, now) {
				yielding = false
				break
			}
			f := n.feeds[id]
			yielding = yielding || f != nil && m.inSync() && !f.hello.NeverPromoted && m.heard != 0 && m.silence(now) <= settings.AckTimeout
		}
	}
	if yielding {
		t.yieldedAt = max(now, 1)
	}
	if !n.yielding.Swap(yielding) && yielding {
		n.log.Warn("the data is damaged, so Sentinel is told to promote an in-sync replica")
	}
}

// Yields reports whether the node is a damaged primary that Sentinel should take for down, though it serves its clients.
func (n *Node) Yields() bool { return n != nil && n.yielding.Load() && n.Role() == Primary }
