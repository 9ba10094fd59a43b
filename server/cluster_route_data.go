package server

import (
	"context"

	"cairn/codec"
	"cairn/replication/cluster"
	"cairn/server/pubsub"
	"cairn/storage"
)

// clusterData answers the control plane's questions about the node's keys.
type clusterData struct{ server *Server }

var _ cluster.Data = clusterData{}

// HasKeys counts data that has been set aside.
func (d clusterData) HasKeys() bool {
	return d.server.store.Stats().Databases[0].Keys > 0 || d.server.store.Damage().SetAside
}

func (d clusterData) SlotEmpty(ctx context.Context, slot int) (empty bool, err error) {
	tx, node := d.server.store.NewTx(), d.server.replication.node
	ticket := node.Ticket()
	err = tx.Run(storage.Read, 0, nil, func() error {
		tx.LockStore() // Whoever comes after this sees the current view.
		empty = tx.CountInSlot(0, slot) == 0 && tx.CountInSlot(storage.DepartureDB, slot) == 0
		return nil
	})
	if err != nil || !empty {
		return false, err
	}
	durable := make(chan error, 1)
	go func() { durable <- node.Confirm(ticket, tx.TakePosition()) }()
	select {
	case err := <-durable:
		return err == nil, err
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

func (d clusterData) ViewChanged(_, _ *cluster.View) {
	go func() { // A blocked command that is being tried may wait for a key.
		for _, c := range d.server.clients.all() {
			c.followView()
		}
	}()
}

// followView ends a client's wait and shard subscriptions, if their slots are
// no longer served here. Any goroutine may call it.
func (c *client) followView() {
	view := c.server.cluster.View()
	if w := c.waiter.Load(); w != nil && len(w.keys) > 0 {
		slot := codec.Slot(w.keys[0])
		if err := c.redirect(placeWaiter(w, view, slot), view, slot); err != nil {
			w.cancel(err)
		}
	}
	if c.messaging.subscriber.Count(pubsub.ShardChannel) > 0 {
		c.leaveLostChannels(view)
	}
}

func placeWaiter(w *waiter, view *cluster.View, slot int) placement {
	switch route := view.Route(slot); {
	case !view.Up:
		return placedInDownCluster
	case route.Mine, route.ImportingFrom != nil && view.IsPrimary(),
		route.Replicated && w.command.flags&write == 0 && w.client.routing.readOnly.Load():
		return placedHere
	case route.Owner == nil:
		return placedNowhere
	}
	return placedAtOwner
}

func (c *client) leaveLostChannels(view *cluster.View) {
	c.routing.leaving.Lock()
	defer c.routing.leaving.Unlock()
	hub, subscriber := &c.server.messaging.hub, &c.messaging.subscriber
	for _, name := range hub.Subscriptions(subscriber, pubsub.ShardChannel) {
		if route := view.Route(codec.Slot([]byte(name))); route.Mine || route.Replicated || route.ImportingFrom != nil {
			continue
		}
		hub.Unsubscribe(subscriber, pubsub.ShardChannel, name)
		out := c.server.spareWriter()
		out.RESP3 = c.SpeaksRESP3()
		out.Push(3)
		out.BulkString("sunsubscribe")
		out.BulkString(name)
		out.Int(subscriber.Count(pubsub.ShardChannel))
		c.outbox.pushWriter(out, 0)
	}
}
