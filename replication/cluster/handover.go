package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// FailoverMode is how far CLUSTER FAILOVER may go.
type FailoverMode int

const (
	// Agreed has the primary pause its writes and hand over.
	Agreed FailoverMode = iota
	// Forced does without the primary, but needs a replica that is in sync.
	Forced
	// Takeover promotes any replica, and so may lose writes.
	Takeover
)

// handoverTimeout bounds the pause of the primary's writes.
const handoverTimeout = 5 * time.Second

// handoverCall asks a primary to let the replica with that id succeed it.
var handoverCall = procedure[string, *Map]{path: "/handover"}

// Failover makes this replica its shard's primary, or lets a primary that has lost its data serve what it has.
func (n *Node) Failover(mode FailoverMode) (err error) {
	ctx, cancel := n.commandContext()
	defer cancel()
	view := n.View()
	switch {
	case n.isSetAside():
		return errSetAside
	case view.IsPrimary() && !view.Self.LacksData:
		return Refusal("You should send CLUSTER FAILOVER to a replica")
	case view.IsPrimary() && mode != Takeover:
		return Refusal("This master may lack acknowledged writes. CLUSTER FAILOVER TAKEOVER has it serve what it has")
	case view.IsPrimary():
		err = n.serveOwnData(ctx, view)
	case mode == Takeover:
		err = n.promoteSelf(ctx, takeOver)
	case n.isDamaged():
		return errDamaged + ". CLUSTER FAILOVER TAKEOVER promotes it anyway"
	case mode == Forced:
		err = n.promoteSelf(ctx, promote)
	case !view.IsServed(view.Shard()):
		return Refusal("Master is down or failed, please use CLUSTER FAILOVER FORCE")
	default:
		var m *Map
		if m, err = handoverCall.call(ctx, n, n.peer(view.Shard().Primary), view.Self.ID); err != nil && !isRefusal(err) {
			err = fmt.Errorf("The master did not hand over: %w", err) //nolint:staticcheck // It is a reply.
		}
		n.adopt(m)
	}
	if err == nil {
		n.AwaitPromotion()
		n.spread(ctx)
	}
	return err
}

// serveOwnData ends the wait of a primary whose data was lost, restored or repaired.
// An in-sync replica has every acknowledged write, so its copy is never given up.
func (n *Node) serveOwnData(ctx context.Context, view *View) error {
	if !n.isGreeted() {
		return Refusal("This node has yet to reach the cluster's voters")
	}
	if inSync := view.Shard().InSync; len(inSync) > 0 {
		return refusef("The replica %s has every acknowledged write: let it take over, or FORGET it if it is gone for good", inSync[0])
	}
	return n.disownCopies(ctx, view.replicasWithData())
}

func (v *View) replicasWithData() []*Member {
	return slices.DeleteFunc(v.Replicas(v.Shard()), func(r *Member) bool { return r.LacksData })
}

// disownCopies declares this primary's replicas to lack its data. Once all do, the map lets it serve.
func (n *Node) disownCopies(ctx context.Context, replicas []*Member) error {
	for _, replica := range replicas {
		// The first fails if the shard has changed, and keeps the replica from being promoted meanwhile.
		changes := []change{n.View().fenced(change{Kind: removeInSync, Other: replica.ID}), {Kind: restart, Node: replica.ID, LostData: true}}
		if replica.Failed {
			changes = append(changes, change{Kind: fail, Node: replica.ID})
		}
		for _, c := range changes {
			if err := n.commit(ctx, c); err != nil {
				return err
			}
		}
	}
	return nil
}

// promoteSelf tries again if the node had yet to hear of the shard's epoch.
func (n *Node) promoteSelf(ctx context.Context, how kind) error {
	for view := n.View(); !view.IsPrimary(); view = n.View() {
		err := n.commit(ctx, change{Kind: how, Node: view.Self.ID, Epoch: view.Shard().Epoch})
		if !errors.Is(err, errOutdated) || n.View().Map == view.Map {
			return err
		}
	}
	return nil
}

// handOver is only for comfort: with writes paused no reply is lost, and the old
// primary follows the new one without a full copy. Safety needs none of it.
func (n *Node) handOver(ctx context.Context, successor string) (*Map, error) {
	ctx, cancel := context.WithTimeout(ctx, handoverTimeout)
	defer cancel()
	d := n.View().duty
	view, err := n.await(ctx, func(v *View) bool { return v.duty != d || v.Shard().HasInSync(successor) })
	if err != nil {
		return nil, errNotInSync
	}
	if view.duty != d || view.Tenure == nil {
		return nil, errOutdated
	}
	resume, err := n.options.Data.HoldWrites(ctx, successor)
	defer resume()
	if err != nil {
		return nil, err
	}
	n.releasing.Lock() // Only now, since HoldWrites waits for running commands.
	defer n.releasing.Unlock()
	return n.passOn(ctx, successor, change{Kind: promote, Node: successor, Epoch: d.epoch})
}
