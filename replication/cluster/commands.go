package cluster

import (
	"context"
	"errors"
	"fmt"
)

// command makes an operator's change, and returns once the working nodes have applied it.
func (n *Node) command(c change) error {
	ctx, cancel := n.commandContext()
	defer cancel()
	err := n.commit(ctx, c)
	if err == nil {
		n.spread(ctx)
	}
	return err
}

// SetConfigEpoch is for a lone node.
func (n *Node) SetConfigEpoch(epoch uint64) error {
	return n.command(change{Kind: setConfigEpoch, Node: n.View().Self.ID, ConfigEpoch: epoch})
}

// BumpEpoch makes the config epoch of this node's shard the highest.
func (n *Node) BumpEpoch() error { return n.command(change{Kind: bumpEpoch, Node: n.View().Self.ID}) }

// Replicate makes this node a replica of a primary.
func (n *Node) Replicate(id string) error {
	return n.command(change{Kind: replicate, Node: n.View().Self.ID, Other: id, HasKeys: n.options.Data.HasKeys()})
}

// AddSlots gives unassigned slots to this node.
func (n *Node) AddSlots(slots SlotSet) error { return n.addSlots(n.View().Self, slots) }

func (n *Node) addSlots(to *Member, slots SlotSet) error {
	view := n.View()
	for _, shard := range view.Shards {
		if dropped := shard.Dropped.within(slots); len(dropped) > 0 && shard.ID != to.Shard {
			if err := n.askToRelease(shard.ID, release{Slots: dropped}); err != nil {
				return err
			}
		}
	}
	return n.command(change{Kind: addSlots, Node: to.ID, Slots: slots})
}

// DropSlots leaves slots without an owner. Another shard can take them only once they are empty.
func (n *Node) DropSlots(slots SlotSet) error {
	return n.command(change{Kind: dropSlots, Node: n.View().Self.ID, Slots: slots})
}

// otherPrimary finds the node that a SETSLOT names.
func (v *View) otherPrimary(id string, unknown error) (*Member, error) {
	other := v.Members[id]
	switch {
	case other == nil:
		return nil, unknown
	case v.PrimaryOf(other) != other:
		return nil, Refusal("Target node is not a master")
	}
	return other, nil
}

func (n *Node) mark(how kind, slot int, id string) error {
	view := n.View()
	if _, err := view.otherPrimary(id, refusef("I don't know about node %s", id)); err != nil {
		return err
	}
	return n.command(change{Kind: how, Node: view.Self.ID, Other: id, Slots: oneSlot(slot)})
}

// SetMigrating sends clients to another primary for the keys of a slot that are not here.
func (n *Node) SetMigrating(slot int, to string) error {
	if !n.View().Route(slot).Mine {
		return errNotOwner(slot)
	}
	return n.mark(markMigrating, slot, to)
}

// SetImporting serves a slot to clients that were sent here.
func (n *Node) SetImporting(slot int, from string) error {
	if n.View().Route(slot).Mine {
		return errAlreadyOwner(slot)
	}
	return n.mark(markImporting, slot, from)
}

// SetStable ends this node's part in a slot's move.
func (n *Node) SetStable(slot int) error {
	return n.command(change{Kind: markStable, Node: n.View().Self.ID, Slots: oneSlot(slot)})
}

// SetOwner gives a slot to a primary. Whichever node is asked, it is the source that does it.
func (n *Node) SetOwner(slot int, id string) error {
	view := n.View()
	target, err := view.otherPrimary(id, errUnknownNode(id))
	if err != nil {
		return err
	}
	switch route := view.Route(slot); {
	case route.Owner == nil:
		return n.addSlots(target, oneSlot(slot))
	case route.Owner != target:
		return n.askToRelease(route.Owner.Shard, release{oneSlot(slot), id})
	case route.MigratingTo != nil:
		ctx, cancel := n.commandContext()
		defer cancel()
		if empty, err := n.options.Data.SlotEmpty(ctx, slot); err != nil || !empty {
			return err
		}
		return n.SetStable(slot)
	}
	return nil
}

// release asks a primary to part with slots, if they are empty. Without To they are ones that it has dropped.
type release struct {
	Slots SlotSet
	To    string
}

var releaseCall = procedure[release, *Map]{path: "/release"}

func (n *Node) askToRelease(shardID string, r release) error {
	ctx, cancel := n.commandContext()
	defer cancel()
	for {
		view := n.View()
		shard := view.Shards[shardID]
		if shard == nil { // It went with its last slot.
			if target := view.Members[r.To]; target != nil && len(r.Slots.minus(view.ShardOf(target).Slots)) == 0 {
				return nil
			}
			return errOutdated
		}
		m, err := releaseCall.call(ctx, n, n.peer(shard.Primary), r)
		n.adopt(m)
		switch {
		case err == nil:
			n.spread(ctx)
			return nil
		case isRefusal(err) && !errors.Is(err, errOutdated):
			return err
		case !sleep(ctx, retryPause):
			return fmt.Errorf("The slot's master %s did not release it in time: %w", shard.Primary, err) //nolint:staticcheck // It is a reply.
		}
	}
}

func (n *Node) release(ctx context.Context, r release) (*Map, error) {
	n.releasing.Lock()
	defer n.releasing.Unlock()
	view := n.View()
	if !r.Slots.isValid() || len(r.Slots) == 0 {
		return nil, Refusal("Invalid or out of range slot")
	}
	if target := view.Members[r.To]; target != nil && len(r.Slots.minus(view.ShardOf(target).Slots)) == 0 {
		return view.Map, nil // The caller is behind, or did not get the first answer.
	}
	if !view.IsPrimary() || view.Stale {
		return nil, errOutdated
	}
	if r.To != "" {
		return n.give(ctx, view, r)
	}
	if err := n.checkEmpty(ctx, r.Slots); err != nil {
		return nil, err
	}
	return n.propose(ctx, view.fenced(change{Kind: vacateSlots, Slots: r.Slots}))
}

// fenced completes a change that holds only if the shard is still as this view has it.
func (v *View) fenced(c change) change {
	c.Node, c.Epoch, c.Revision = v.Self.ID, v.Shard().Epoch, v.Shard().Revision
	return c
}

func (n *Node) checkEmpty(ctx context.Context, slots SlotSet) error {
	for slot := range slots.All() {
		// If no key is left at all, one wait for the log covers every slot.
		bare := !n.options.Data.HasKeys()
		if empty, err := n.options.Data.SlotEmpty(ctx, slot); err != nil {
			return err
		} else if !empty {
			return errHoldsKeys(slot)
		}
		if bare && !n.options.Data.HasKeys() {
			break
		}
	}
	return nil
}

func (n *Node) give(ctx context.Context, view *View, r release) (*Map, error) {
	// An empty slot stays so only while it is migrating. The first look spares a full one the mark.
	if view.Route(r.Slots[0].First).MigratingTo == nil {
		if err := n.checkEmpty(ctx, r.Slots); err != nil {
			return nil, err
		}
		if err := n.commit(ctx, change{Kind: markMigrating, Node: view.Self.ID, Other: r.To, Slots: r.Slots}); err != nil {
			return nil, err
		}
		view = n.View()
	}
	if err := n.checkEmpty(ctx, r.Slots); err != nil {
		return nil, err
	}
	return n.passOn(ctx, r.To, view.fenced(change{Kind: giveSlots, Other: r.To, Slots: r.Slots}))
}
