package cluster

import (
	"context"
	"net"
	"strconv"
	"time"

	"cairn/replication"
)

// duty is what the map asks of this node's store. The zero one asks it to do nothing.
type duty struct {
	shard, primary string
	epoch          uint64
	leads          bool
}

// duty needs n.mu.
func (n *Node) duty() duty {
	shard := n.current.ShardOf(n.current.Members[n.id])
	if !n.greeted || n.expelled || n.current.Members[shard.Primary].LacksData || shard.Primary == n.id && n.isSetAside() {
		return duty{}
	}
	return duty{shard.ID, shard.Primary, shard.Epoch, shard.Primary == n.id}
}

// Tenure is one stretch of this node as a serving primary.
type Tenure struct {
	duty
	replicator *replication.Node
	vacancy    time.Duration
	ctx        context.Context
	cancel     context.CancelFunc
	// intact means that the lease still held when the tenure ended. It is set before ctx ends.
	intact bool
}

// end must follow the publishing of a view that admits nothing more to the tenure.
func (t *Tenure) end() {
	t.intact = t.replicator.Leased()
	t.cancel()
}

// Holds reports whether no other node can have served the shard before now, or
// before the tenure ended. It waits for a lease that has lapsed, until ctx ends.
func (t *Tenure) Holds(ctx context.Context) bool {
	leased := t.replicator.Leased()
	if !leased {
		ctx, cancel := context.WithTimeout(ctx, MaxLease+t.vacancy)
		defer cancel()
		defer context.AfterFunc(t.ctx, cancel)()
		leased = t.replicator.AwaitLease(ctx) == nil
	}
	if t.ctx.Err() != nil { // The lease may be a later tenure's.
		return t.intact
	}
	return leased
}

// IsCurrent reports whether Holds would answer at once.
func (t *Tenure) IsCurrent() bool { return t.replicator.Leased() }

// AwaitPromotion returns when the node serves the shard that the map has given it, or after a while.
func (n *Node) AwaitPromotion() *View {
	ctx, cancel := context.WithTimeout(n.ctx, MaxLease+time.Second)
	defer cancel()
	_, _ = n.await(ctx, func(v *View) bool { return !v.Promoting }) // The view tells the outcome.
	return n.View()
}

// AwaitLoneStart lets a node that depends on no other be ready before its first client comes.
func (n *Node) AwaitLoneStart() {
	ctx, cancel := context.WithTimeout(n.ctx, commandTimeout)
	defer cancel()
	_, _ = n.await(ctx, func(v *View) bool { return len(v.Members) > 1 || !v.Stale }) // A client is told if it is not.
}

// succession is what the node must wait for before it may be a primary.
type succession struct {
	// following is the primary that the node last followed, and so may have granted a lease.
	following string
	// earlierLeases is when those that it granted to others end.
	earlierLeases time.Time
}

// keepRole makes the store do its duty, until the node stops.
func (n *Node) keepRole() {
	s := succession{earlierLeases: n.replicator.GrantedLeaseEnd()}
	for {
		view, changed := n.views.get()
		switch {
		case view.Tenure != nil:
			n.evictAbsent()
		case view.duty.leads:
			n.succeed(view, &s)
		case view.expelled && view.IsPrimary():
			// RESET needs a FLUSHALL first. The view refuses all keys, and no replica follows this epoch.
			n.replicator.Promote(0)
		case view.duty == duty{}:
			n.replicator.Detach()
		default:
			if s.following != view.duty.primary {
				n.replicator.Detach()
				s = succession{view.duty.primary, n.replicator.GrantedLeaseEnd()}
			}
			n.replicator.Rename(view.Self.ID) // A hard reset changes it.
			primary := view.Members[view.duty.primary]
			port := primary.ClientPort(n.settings.Load().ReplicatesByTLS)
			n.replicator.Follow(net.JoinHostPort(primary.IP, strconv.Itoa(port)), view.duty.epoch)
		}
		select {
		case <-changed:
		case <-time.After(time.Second):
		case <-n.ctx.Done():
			return
		}
	}
}

// succeed makes the node the primary, unless its duty changes first.
func (n *Node) succeed(view *View, s *succession) {
	ctx, cancel := context.WithCancel(n.ctx)
	defer cancel()
	go func() {
		_, _ = n.await(ctx, func(v *View) bool { return v.duty != view.duty }) // Either end cancels.
		cancel()
	}()
	n.replicator.Detach()
	if view.Shard().HadReplicas {
		n.outwaitLeases(ctx, view, s)
		if s.following == "" && n.yieldToBetterReplica(ctx, view.duty) {
			return
		}
	}
	current := n.View()
	if ctx.Err() != nil || current.duty != view.duty {
		return
	}
	n.replicator.Promote(view.duty.epoch, current.Shard().InSync...)
	tenure := &Tenure{duty: view.duty, replicator: n.replicator, vacancy: n.timing().vacancy}
	tenure.ctx, tenure.cancel = context.WithCancel(context.Background())
	n.update(func() { n.tenure = tenure })
}

// outwaitLeases need not wait for a predecessor that says it has the new map.
func (n *Node) outwaitLeases(ctx context.Context, view *View, s *succession) {
	leased, cancel := context.WithDeadline(ctx, n.replicator.GrantedLeaseEnd().Add(clockMargin))
	defer cancel()
	if s.following == "" || !n.deliverMap(leased, s.following, view.Map) {
		<-leased.Done()
	}
	sleep(ctx, time.Until(s.earlierLeases.Add(clockMargin)))
}

// yieldToBetterReplica is for a primary that has restarted. If its disk forgot
// something that an in-sync replica has, following it would erase the last copy.
func (n *Node) yieldToBetterReplica(ctx context.Context, d duty) bool {
	for _, id := range n.View().Shard().InSync {
		for view := n.View(); view.Shard().HasInSync(id) && !view.Members[id].Failed; view = n.View() {
			brief, cancel := context.WithTimeout(ctx, n.timing().patience)
			place, err := placeCall.call(brief, n, n.peer(id), nothing{})
			cancel()
			if err == nil && n.holds(place) {
				break
			}
			if err == nil {
				n.log.Warn("a replica holds more than this primary, and takes over", "node", id)
				if n.commit(ctx, change{Kind: promote, Node: id, Epoch: d.epoch}) == nil {
					return true
				}
			}
			if !sleep(ctx, 2*retryPause) {
				return true
			}
		}
	}
	return false
}

// evictAbsent stops the primary from waiting for replicas that the map has given up on.
func (n *Node) evictAbsent() {
	replicas := n.replicator.Status().Replicas
	view := n.View() // Not older than the status.
	for _, replica := range replicas {
		if replica.InSync && !view.Shard().HasInSync(replica.ID) {
			n.replicator.Evict(replica.ID)
		}
	}
	for _, id := range view.Shard().InSync {
		if view.Members[id].Failed {
			n.replicator.Evict(id)
		}
	}
}
