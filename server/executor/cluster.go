package executor

import (
	"slices"

	"cairn/replication/cluster"
	"cairn/server/pubsub"
	"cairn/server/reply"
	"cairn/server/session"
	"cairn/storage"
)

// FollowView ends the waits and shard subscriptions whose slots are no longer served here. It may wait for a key.
func (e *Executor) FollowView() {
	for _, s := range e.Sessions.All() {
		e.followView(s)
	}
}

func (e *Executor) followView(s *session.Session) {
	if w := s.Waiter.Load(); w != nil && len(w.Keys) > 0 {
		if err := e.Router.RedirectWaiter(&s.Routing, w.Spec, w.Keys[0]); err != nil {
			w.Cancel(err)
		}
	}
	if s.Subscriber.Count(pubsub.ShardChannel) > 0 {
		e.leaveLostChannels(s)
	}
}

func (e *Executor) leaveLostChannels(s *session.Session) {
	e.leaving.Lock()
	defer e.leaving.Unlock()
	for _, name := range e.Hub.Subscriptions(&s.Subscriber, pubsub.ShardChannel) {
		if e.Router.CarriesChannel([]byte(name)) {
			continue
		}
		e.Hub.Unsubscribe(&s.Subscriber, pubsub.ShardChannel, name)
		s.Push(0, func(out *reply.Writer) {
			out.Push(3)
			out.BulkStrings("sunsubscribe", name)
			out.Int(s.Subscriber.Count(pubsub.ShardChannel))
		})
	}
}

// publishToCluster passes on what one of this node's clients has published.
func (e *Executor) publishToCluster(commit storage.Commit) {
	for _, m := range commit.Messages {
		if e.Router != nil && !m.Sharded && !m.IsLocal() && !e.Loading.Load() { // A node that is loading is not on the bus yet.
			e.Router.Node.Publish(cluster.Message{Channel: slices.Clone(m.Channel), Payload: slices.Clone(m.Payload)}, commit.Position)
		}
	}
}
