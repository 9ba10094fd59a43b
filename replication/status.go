package replication

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"cairn/storage"
)

type counters struct {
	fullSyncs, resumes, failedResumes, drops atomic.Int64
	bytesIn, bytesOut                        atomic.Int64
}

// Status is a node's state at one moment.
type Status struct {
	Role  Role
	Epoch uint64
	// Offset is where the log ends.
	Offset   storage.Position
	Upstream UpstreamStatus // Only for a replica.
	Replicas []ReplicaStatus
	// InSync is how many replicas are in the in-sync set, whether connected or not.
	InSync int
	// GoodReplicas is how many count towards Settings.MinReplicas.
	GoodReplicas      int
	Watched, Refusing bool
	// FormatWaitsFor is what keeps the storage format from being raised: nodes' addresses, a setting's name, or "primary".
	FormatWaitsFor []string

	// These count what the node has served, and the replicas that have left its set.
	FullSyncs, Resumes, FailedResumes, Drops int64
	BytesIn, BytesOut                        int64
}

// UpstreamStatus describes a replica's link.
type UpstreamStatus struct {
	Address string
	State   LinkState
	// Offset is how far the primary's stream has been applied.
	Offset  int64
	Silence time.Duration
	// DownFor is negative if the link has never been up.
	DownFor time.Duration
	// Promotable is false if the replica knows that it may lack acknowledged writes.
	Promotable bool
	// Doubtful says that the primary may have dropped it without being able to tell it.
	Doubtful bool
	// Damaged says that its store has lost data, and it wants a new copy.
	Damaged bool
	// KeepsData says that it refuses a full sync from a primary that lacks its data.
	KeepsData                bool
	Foreign                  bool
	SyncBytes, SyncReadBytes int64
	Failure                  string // Why the link is down.
	Halted                   string // Why it follows a Redis no further, until Insist.
}

// ReplicaStatus describes a connected replica.
type ReplicaStatus struct {
	ID, Host string
	Port     int
	// Online is false during a full sync.
	Online, InSync bool
	// Damaged says that it has lost data, and has yet to get a new copy.
	Damaged       bool
	Acked, Synced storage.Position
	Lag           time.Duration // Since it last spoke.
}

// Status reports the node's role, links and counters.
func (n *Node) Status() Status {
	n.mu.Lock()
	defer n.mu.Unlock()
	c := &n.counters
	s := Status{
		Role: n.Role(), Epoch: n.epoch, Offset: n.store.LogEnd(), GoodReplicas: n.goodReplicas(n.settings.Load().MaxLag),
		Watched: n.memory.watched.Load(), Refusing: n.refusing.Load(), FormatWaitsFor: n.formatWaitsFor(),
		FullSyncs: c.fullSyncs.Load(), Resumes: c.resumes.Load(), FailedResumes: c.failedResumes.Load(), Drops: c.drops.Load(),
		BytesIn: c.bytesIn.Load(), BytesOut: c.bytesOut.Load(),
	}
	if u := n.upstream.Load(); u != nil {
		s.Upstream = u.status()
	}
	for _, f := range n.feeds {
		s.Replicas = append(s.Replicas, n.describe(f))
	}
	slices.SortFunc(s.Replicas, func(a, b ReplicaStatus) int {
		return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Port, b.Port), cmp.Compare(a.ID, b.ID))
	})
	if n.term != nil {
		for _, m := range n.term.members {
			if m.added {
				s.InSync++
			}
		}
	}
	return s
}

// LinkIsUp reports whether the node is a replica that follows its primary's log.
func (n *Node) LinkIsUp() bool {
	u := n.upstream.Load()
	return u != nil && u.state() == Connected
}

// Follows is LinkIsUp for the primary of one epoch.
func (n *Node) Follows(epoch uint64) bool {
	u := n.upstream.Load()
	return u != nil && u.epoch == epoch && u.state() == Connected
}

func (u *upstream) status() UpstreamStatus {
	n := u.node
	s := UpstreamStatus{
		Address: u.address, State: u.state(), Offset: int64(n.store.LogEnd()), Silence: n.PrimarySilence(), DownFor: -1,
		Failure: u.currentFailure(), Damaged: n.hasLostData(),
		Promotable: u.promotable.Load() && !n.StandsIn(), Doubtful: u.isDoubtful(), KeepsData: u.keepsData.Load(),
		Foreign: u.isForeign.Load(), SyncBytes: u.syncBytes.Load(), SyncReadBytes: u.syncReadBytes.Load(),
	}
	if s.Foreign {
		s.Offset = u.foreignOffset.Load()
	}
	if at := u.downAt.Load(); at != 0 {
		s.DownFor = n.now() - time.Duration(at)
	}
	if halted := u.halted.Load(); halted != nil {
		s.Halted = *halted
	}
	return s
}

// describe needs n.mu.
func (n *Node) describe(f *feed) ReplicaStatus {
	return ReplicaStatus{
		ID: f.hello.ID, Host: f.hello.Host, Port: f.hello.Port, Online: f.ack.stamp != 0, InSync: n.isInSync(f), Damaged: f.damaged,
		Acked: f.ack.durable, Synced: f.ack.synced, Lag: n.now() - f.ackedAt,
	}
}

// goodReplicas needs n.mu. As in Redis, lag counts in whole seconds.
func (n *Node) goodReplicas(maxLag time.Duration) int {
	return n.countReplicas(func(r ReplicaStatus) bool { return r.Lag.Truncate(time.Second) <= maxLag })
}

// countReplicas needs n.mu.
func (n *Node) countReplicas(counts func(ReplicaStatus) bool) (count int) {
	for _, f := range n.feeds {
		if r := n.describe(f); r.Online && counts(r) {
			count++
		}
	}
	return count
}

// AwaitReplicas waits until so many online replicas count, or until ctx ends, and returns how many do.
func (n *Node) AwaitReplicas(ctx context.Context, wanted int64, counts func(ReplicaStatus) bool) (count int) {
	_ = n.await(ctx, func() bool { // The count tells the outcome.
		count = n.countReplicas(counts)
		return int64(count) >= wanted
	})
	return count
}

// ResetCounts is for CONFIG RESETSTAT.
func (n *Node) ResetCounts() {
	c := &n.counters
	for _, counter := range []*atomic.Int64{&c.fullSyncs, &c.resumes, &c.failedResumes, &c.drops, &c.bytesIn, &c.bytesOut} {
		counter.Store(0)
	}
}
