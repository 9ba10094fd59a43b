package role

import (
	"cairn/server/command"
	"cairn/server/feed"
	"cairn/server/follow"
)

// Feeds is the replicas that are Redis or Valkey.
func (r *Role) Feeds() *feed.Feeds { return r.feeds }

// TakeOverFromRedis makes the server a primary, at the request of the Redis that it follows. That Redis has got
// FAILOVER, stands at a place, and is to go on from there as a replica.
func (r *Role) TakeOverFromRedis(place feed.Place) error {
	r.obeying.Lock()
	defer r.obeying.Unlock()
	if r.executor.IsPrimary() {
		return command.Error("ERR PSYNC FAILOVER can't be sent to a master.")
	}
	var followed *string
	if r.node.Status().Upstream.Foreign && r.node.LinkIsUp() {
		followed = r.Follower().Progress.ID.Load()
	}
	if followed == nil || *followed != place.ID {
		return command.Error("ERR PSYNC FAILOVER replid must match my replid.")
	}
	r.handedOver.Store(&place)
	defer r.handedOver.Store(nil)
	r.node.Promote(0)
	return nil
}

// beforePrimary comes after the last write of a followed Redis, and before the first of a client.
func (r *Role) beforePrimary() {
	follow.ForgetPlace(r.executor.Life.Stopping, r.executor)
	if place := r.handedOver.Load(); place != nil && r.Follower().Progress.Durable.Load() == place.Offset {
		if err := r.feeds.Continue(*place); err != nil {
			r.executor.Log.Warn("the Redis that has handed over needs a full sync", "cause", err)
		}
	}
}
