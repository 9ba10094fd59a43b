package role

import (
	"context"

	"cairn/replication"
	"cairn/replication/cluster"
	"cairn/server/migrate"
	"cairn/storage"
)

// clusterData answers the control plane's questions about the node's keys.
type clusterData struct{ *Role }

var _ cluster.Data = clusterData{}

// HasKeys reports whether a cluster node has any. It counts data that has been set aside.
func HasKeys(store *storage.Store) bool {
	return store.Stats().Databases[0].Keys > 0 || store.Damage().SetAside
}

func (d clusterData) HasKeys() bool { return HasKeys(d.executor.Store) }

func (d clusterData) SlotEmpty(ctx context.Context, slot int) (empty bool, err error) {
	tx, node := d.executor.Store.NewTx(), d.node
	ticket := node.Ticket()
	err = tx.Run(storage.Read, 0, nil, func() error {
		tx.LockStore() // Whoever comes after this sees the current view.
		empty = tx.CountInSlot(0, slot) == 0 && tx.CountInSlot(migrate.DepartureDB, slot) == 0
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

func (d clusterData) ViewChanged(_, _ *cluster.View) { go d.executor.FollowView() }

func (d clusterData) HoldWrites(ctx context.Context, replica string) (resume func(), err error) {
	resume = d.holdWrites()
	_, err = d.catchUp(ctx, func(r replication.ReplicaStatus) bool { return r.ID == replica })
	return resume, err
}

func (d clusterData) Deliver(messages []cluster.Message) {
	hub := &d.executor.Hub
	delivery := hub.Begin(0)
	for _, m := range messages {
		delivery.Send(storage.Message{Channel: m.Channel, Payload: m.Payload})
	}
	delivery.End()
	hub.Flush()
}
