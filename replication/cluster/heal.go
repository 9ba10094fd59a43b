package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	errDamaged  Refusal = "This node's data is damaged"
	errSetAside Refusal = "This node's data is damaged and has been set aside"
)

// isDamaged reports whether the store lacks data that it should have. A replica then asks for a new copy by itself.
func (n *Node) isDamaged() bool { return n.options.Store.Damage().Lost }

// isSetAside reports whether the store is an empty stand-in, which must never pass for the shard's data.
func (n *Node) isSetAside() bool { return n.options.Store.Damage().SetAside }

// stepAsideWhenDamaged keeps a shard from depending on this node while its data is damaged, if another has a sound copy.
func (n *Node) stepAsideWhenDamaged() {
	setAside, failure := n.isSetAside(), ""
	for {
		damageChanged := n.options.Store.DamageChanged()
		if was := setAside; n.isSetAside() != was {
			setAside = !was
			n.update(func() {}) // Its duty depends on that.
		}
		view, changed := n.views.get()
		var again <-chan time.Time
		if n.isGreeted() && n.isDamaged() {
			again = time.After(time.Second)
			if err := n.stepAside(view); err != nil && err.Error() != failure && n.ctx.Err() == nil {
				failure = err.Error()
				n.log.Warn("this node's data is damaged, and it cannot step aside yet", "cause", err)
			}
		}
		select {
		case <-damageChanged:
		case <-changed:
		case <-again:
		case <-n.ctx.Done():
			return
		}
	}
}

func (n *Node) stepAside(view *View) error {
	ctx, cancel := n.commandContext()
	defer cancel()
	shard := view.Shard()
	if shard.HasInSync(view.Self.ID) {
		n.log.Warn("leaving the in-sync set, since this node's data is damaged")
		return n.commit(ctx, change{Kind: removeInSync, Node: shard.Primary, Other: view.Self.ID, Epoch: shard.Epoch, Revision: shard.Revision})
	}
	serving := view.Tenure != nil && !view.Stale
	if !view.IsPrimary() || !serving && !n.isSetAside() {
		return nil
	}
	successor, err := n.soundReplica(ctx, view)
	if err != nil {
		return err
	}
	n.log.Warn("handing over, since this node's data is damaged", "successor", successor)
	if !serving {
		return n.commit(ctx, change{Kind: promote, Node: successor, Epoch: shard.Epoch})
	}
	_, err = n.handOver(ctx, successor)
	return err
}

// soundReplica asks the replicas themselves, since one that is damaged too may have yet to leave the set.
func (n *Node) soundReplica(ctx context.Context, view *View) (string, error) {
	failure := errors.New("no replica that may take over is in sync")
	for _, id := range view.Shard().InSync {
		if replica := view.Members[id]; replica.Failed || replica.NoFailover {
			continue
		}
		brief, cancel := context.WithTimeout(ctx, n.timing().patience)
		_, err := placeCall.call(brief, n, n.peer(id), nothing{})
		if cancel(); err == nil {
			return id, nil
		}
		failure = fmt.Errorf("the replica %s: %w", id, err)
	}
	return "", failure
}
