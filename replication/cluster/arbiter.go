package cluster

import (
	"context"
	"errors"
	"time"

	"cairn/replication"
	"cairn/storage"
)

// Arbiter keeps a primary's in-sync set in the map.
func (n *Node) Arbiter() replication.Arbiter { return arbiter{n} }

type arbiter struct{ *Node }

var (
	// placeCall asks where a node's log ends.
	placeCall = procedure[nothing, storage.Place]{path: "/place"}
	// holdCall is answered once a node's log durably holds a place.
	holdCall = procedure[storage.Place, nothing]{path: "/hold"}

	errNotGreeted = errors.New("the cluster does not know yet that this node has started")
)

// Add asks the replica itself, after reading the revision. One that has lost its
// data since it last acknowledged then either says so, or has changed the revision.
func (a arbiter) Add(ctx context.Context, epoch uint64, replica string) error {
	view, store := a.View(), a.options.Store
	if member := view.Members[replica]; member == nil || member.Failed || view.duty.epoch != epoch {
		return errOutdated
	}
	if _, err := holdCall.call(ctx, a.Node, a.peer(replica), store.PlaceOf(store.LogEnd())); err != nil {
		return err
	}
	return a.commit(ctx, view.fenced(change{Kind: addInSync, Other: replica}))
}

// Remove is committed even if the replica seems not to be in the set: that voids an Add which is still on its way.
func (a arbiter) Remove(ctx context.Context, epoch uint64, replica string) error {
	for {
		view := a.View()
		if !view.duty.leads || view.duty.epoch != epoch {
			return errOutdated
		}
		err := a.commit(ctx, view.fenced(change{Kind: removeInSync, Other: replica}))
		if !errors.Is(err, errOutdated) || a.View() == view {
			return err
		}
	}
}

func (n *Node) holds(place storage.Place) bool {
	store := n.options.Store
	return place.Position <= store.LogEnd() && store.PlaceOf(place.Position) == place
}

// vouch returns why the node's log may say nothing of its data.
func (n *Node) vouch() error {
	switch {
	case !n.isGreeted(): // It may yet turn out to have lost its data.
		return errNotGreeted
	case n.isDamaged():
		return errDamaged
	}
	return nil
}

func (n *Node) answerPlace(context.Context, nothing) (storage.Place, error) {
	return n.options.Store.PlaceOf(n.options.Store.LogEnd()), n.vouch()
}

func (n *Node) answerHold(ctx context.Context, place storage.Place) (nothing, error) {
	if err := n.vouch(); err != nil {
		return nothing{}, err
	}
	for !n.holds(place) {
		if !sleep(ctx, 5*time.Millisecond) {
			return nothing{}, ctx.Err()
		}
	}
	return nothing{}, n.options.Store.WaitDurable(place.Position)
}
