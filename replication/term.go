package replication

import (
	"context"
	"errors"
	"sync"
	"time"

	"cairn/storage"
)

// term is a node's time as a primary. Node.mu guards it.
type term struct {
	epoch   uint64
	start   storage.Position
	members map[string]*member
	// stalledAt is when the primary found that it can neither reach nor drop a member, or 0.
	stalledAt time.Duration
	// hopeless says that replies have waited long enough for that to end.
	hopeless bool
	// metLoyal says that it has been a stranger to some replica, and disownedAt when it last was to a successor, or 0.
	metLoyal   bool
	disownedAt time.Duration
	// yieldedAt is when it last wanted Sentinel to promote a replica, or 0.
	yieldedAt time.Duration
	absences  absences
	// formatHolders is what the raising of the storage format waits for.
	formatHolders []string

	wake         chan struct{} // Tells arbitrate of work.
	reconfigured chan struct{} // Tells raiseFormat of new settings.
	stop         context.CancelFunc
	workers      sync.WaitGroup
}

// member is a replica that the primary waits for.
type member struct {
	address string // As Sentinel knows it.
	acked   storage.Position
	// owed is what it must hold to have every confirmed write.
	owed storage.Position
	// since is when the wait began, and heard when the last heartbeat that it answered was sent, or 0.
	since, heard time.Duration
	leaseEnd     time.Duration
	// promotedAt is when it said that it was being made a primary, or 0.
	promotedAt time.Duration
	listed     bool // The Arbiter may have it in the set.
	added      bool // The Arbiter has it in the set.
	leaving    bool // It is to be removed, whatever it does from now on.
	stuck      bool // The Arbiter has failed to remove it.
}

func (m *member) inSync() bool { return m.added && !m.leaving && m.acked >= m.owed }

func (m *member) silence(now time.Duration) time.Duration { return now - max(m.since, m.heard) }

func (m *member) isBeingPromoted(settings *Settings, now time.Duration) bool {
	return m.promotedAt != 0 && now-m.promotedAt < settings.LinkTimeout
}

func (n *Node) beginTerm(epoch uint64, required []string) {
	n.memory.update(n.log, func(m *remembered) {
		if n.store.Format() < storage.NewestFormat && !n.inCluster() {
			m.doubtPeers()
		}
		m.forgetPrimary()
	})
	if n.options.BeforePrimary != nil {
		n.store.Lead()
		n.options.BeforePrimary()
	}
	ctx, stop := context.WithCancel(context.Background())
	t := &term{epoch: epoch, start: n.store.LogEnd(), members: map[string]*member{}, wake: make(chan struct{}, 1), stop: stop}
	t.absences, t.reconfigured = absences{n.store.Now(), map[string]int64{}}, make(chan struct{}, 1)
	addresses := n.memory.read().Addresses
	for _, id := range required {
		t.members[id] = &member{address: addresses[id], since: n.now(), listed: true, added: true}
	}
	n.mu.Lock()
	n.term, n.epoch = t, epoch
	n.reviewLocked()
	n.store.Lead()
	n.role.Store(int32(Primary))
	n.mu.Unlock()
	t.workers.Go(func() { n.arbitrate(ctx, t) })
	t.workers.Go(func() { n.raiseFormat(ctx, t) })
	t.workers.Go(func() {
		for sleep(ctx, n.settings.Load().Heartbeat/2, nil) {
			n.review()
		}
	})
}

// endTerm detaches the node, whatever its role. Fence must stop the writes.
func (n *Node) endTerm(fence func()) {
	n.mu.Lock()
	n.role.Store(int32(Detached))
	fence()
	t := n.term
	if t != nil && !n.StandsIn() && n.store.LastChange() > storage.Position(n.confirmed.Load()) {
		n.ticket.Add(1)
	}
	n.term, n.epoch = nil, 0
	for id, f := range n.feeds {
		f.close()
		delete(n.feeds, id)
	}
	n.reviewLocked()
	n.mu.Unlock()
	if t != nil {
		t.stop()
		t.workers.Wait()
	}
}

// sleep reports false if ctx has ended.
func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-wake:
	case <-timer.C:
	}
	return ctx.Err() == nil
}

func signal(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

func (n *Node) review() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.reviewLocked()
}

// reviewLocked acts on the passing of time, and on changes of settings and links.
func (n *Node) reviewLocked() {
	settings, now := n.settings.Load(), n.now()
	refusing, upkeep := false, storage.GarbageUpkeep // That of a node which follows a Redis.
	if t := n.term; t != nil {
		n.noteStall(t, n.judgeMembers(t, settings, now), now)
		n.judgeYielding(t, settings, now)
		t.hopeless = t.stalledAt != 0 && now-t.stalledAt >= settings.AckTimeout
		refusing = n.judgeDisowning(t, settings, now) || t.stalledAt != 0 || n.StandsIn() ||
			settings.MaxLag > 0 && n.goodReplicas(settings.MaxLag) < settings.MinReplicas
		if upkeep = storage.FullUpkeep; t.stalledAt != 0 || n.StandsIn() {
			upkeep = storage.NoUpkeep
		}
	}
	if n.holds > 0 {
		upkeep = storage.NoUpkeep
	}
	n.reviewFormats(settings)
	n.refusing.Store(refusing)
	n.store.SetUpkeep(upkeep)
	n.store.LogMessages(len(n.feeds) > 0)
	n.publish()
}

// judgeMembers marks those that are to leave, and reports whether the primary is stalled.
func (n *Node) judgeMembers(t *term, settings *Settings, now time.Duration) (stalled bool) {
	// Sentinel may promote any member, so one may go only while another surely stays.
	// A damaged primary asks for that promotion, so MayGoAlone does not free it.
	yielded := t.yieldedAt != 0 && now-t.yieldedAt < settings.LinkTimeout
	guarded := n.memory.watched.Load() && (!settings.MayGoAlone || yielded || n.StandsIn()) && !settings.Async
	anyListed, anyAwaited, anyHealthy := false, false, false
	for _, m := range t.members {
		staying := m.listed && !m.leaving
		anyListed = anyListed || staying
		anyAwaited = anyAwaited || staying && m.heard != 0 && m.silence(now) <= settings.AckTimeout
		anyHealthy = anyHealthy || m.inSync() && m.heard != 0 && m.silence(now) <= settings.AckTimeout/2
	}
	for id, m := range t.members {
		stalled = stalled || m.stuck
		f := n.feeds[id]
		resigned := f != nil && f.hasResigned() // It knows that it is out.
		switch {
		case guarded && m.isBeingPromoted(settings, now):
			stalled = true // Sentinel is likely to make this node its replica next.
		case m.leaving || !settings.Async && !resigned && m.silence(now) <= settings.AckTimeout:
		case !m.listed:
			delete(t.members, id)
		case !guarded || resigned || anyHealthy && n.sentinelsLetGo(t, m, settings, now):
			m.leaving = true
			signal(t.wake)
		case m.silence(now) > settings.AckTimeout+helloPatience:
			stalled = true
		}
	}
	return stalled || guarded && anyListed && !anyAwaited
}

func (n *Node) noteStall(t *term, stalled bool, now time.Duration) {
	switch {
	case stalled && t.stalledAt == 0:
		t.stalledAt = max(now, 1)
		n.log.Warn("refusing writes, since an in-sync replica is gone and the primary may not go on without it")
	case !stalled && t.stalledAt != 0:
		t.stalledAt = 0
		n.log.Info("taking writes again")
	}
}

// publish shows what the members have acknowledged. It needs n.mu.
func (n *Node) publish() {
	confirmed, leaseEnd := everything, time.Duration(0)
	if t := n.term; t != nil {
		leaseEnd = forever
		for _, m := range t.members {
			if confirmed = min(confirmed, m.acked); m.listed {
				leaseEnd = min(leaseEnd, m.leaseEnd)
			}
		}
	}
	n.confirmed.Store(uint64(confirmed))
	n.store.SetConfirmed(confirmed)
	n.leaseEnd.Store(int64(leaseEnd))
	n.announceChange()
}

// credit takes note of what a feed's replica has acknowledged. It needs n.mu.
func (n *Node) credit(f *feed) {
	t, settings := n.term, n.settings.Load()
	if t == nil || f.hasResigned() || settings.Async {
		return
	}
	m := t.members[f.hello.ID]
	if m == nil {
		if !f.keepsUp(n.now(), n.store.LogEnd(), settings.AckTimeout/2) {
			return
		}
		// What is confirmed without it lies before where the log ends once it is waited for.
		m = &member{address: f.address(), acked: f.ack.durable, since: n.now()}
		t.members[f.hello.ID] = m
		n.publish()
		m.owed = n.store.LogEnd()
	}
	m.acked, m.heard, m.promotedAt = f.ack.durable, max(m.heard, f.ack.stamp), 0
	if m.acked >= t.start && f.ack.stamp != 0 {
		m.leaseEnd = max(m.leaseEnd, f.ack.stamp+f.ack.lease)
	}
	if !m.listed && m.acked >= m.owed {
		signal(t.wake)
	}
	if t.stalledAt != 0 {
		n.reviewLocked()
	}
}

// notePromotion hears that a replica is leaving to become a primary.
func (n *Node) notePromotion(id string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if t := n.term; t != nil && t.members[id] != nil {
		t.members[id].promotedAt = n.now()
	}
}

// arbitrate carries changes of the set to the Arbiter, one at a time.
func (n *Node) arbitrate(ctx context.Context, t *term) {
	arbiter := n.options.Arbiter
	if arbiter == nil {
		arbiter = &n.memory
	}
	for ctx.Err() == nil {
		id, m, leaving := n.nextChange(t)
		if m == nil {
			sleep(ctx, n.settings.Load().Heartbeat, t.wake)
			continue
		}
		change := arbiter.Add
		if leaving {
			change = arbiter.Remove
		}
		attempt, cancel := context.WithTimeout(ctx, 2*n.settings.Load().AckTimeout)
		err := change(attempt, t.epoch, id)
		cancel()
		if n.noteChange(t, id, leaving, err); err != nil {
			sleep(ctx, n.settings.Load().Heartbeat, nil)
		}
	}
}

// nextChange puts removals first, since writes wait for them.
func (n *Node) nextChange(t *term) (id string, next *member, leaving bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for candidate, m := range t.members {
		if m.leaving {
			return candidate, m, true
		}
		if !m.added && m.acked >= m.owed && m.heard != 0 {
			id, next = candidate, m
		}
	}
	if next != nil && n.term == t {
		next.listed = true
		n.publish()
	}
	return id, next, false
}

func (n *Node) noteChange(t *term, id string, left bool, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	m, name := t.members[id], id
	f := n.feeds[id]
	if f != nil {
		name = f.address()
		signal(f.beatNow)
	}
	switch {
	case errors.Is(err, context.Canceled):
	case err != nil:
		m.stuck = left
		n.log.Debug("changing the in-sync set failed", "replica", name, "error", err)
	case left:
		delete(t.members, id)
		n.counters.drops.Add(1)
		n.log.Warn("a replica has left the in-sync set", "replica", name, "silence", m.silence(n.now()).Round(time.Millisecond))
	default:
		m.added = true
		n.log.Info("a replica is in sync", "replica", name)
	}
	n.reviewLocked()
}

// Evict has a replica leave the in-sync set without waiting for its silence. If it
// stays connected and keeps up, it is offered to the Arbiter again.
func (n *Node) Evict(replica string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if t := n.term; t != nil && t.members[replica] != nil {
		t.members[replica].leaving = true
		signal(t.wake)
	}
}
