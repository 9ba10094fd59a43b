package replication

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"cairn/storage"
)

// keepAliveInterval is how often a replica speaks while it has nothing to acknowledge.
const keepAliveInterval = 500 * time.Millisecond

// progress is what a replica has applied, and has yet to acknowledge.
type progress struct {
	mu   sync.Mutex
	end  storage.Position
	beat heartbeat
	wake chan struct{}

	primarySynced atomic.Uint64
	// hearsFormats is set once the primary proves to know messages of acceptsKind.
	hearsFormats atomic.Bool
}

// follow copies a cairn's log until the link ends.
func (u *upstream) follow(ctx context.Context, l *link, settings *Settings) error {
	n := u.node
	applier := n.store.NewApplier()
	if settings.Async { // The primary drops it on reading so.
		u.setPromotable(false)
	}
	h, err := u.introduce(settings)
	if err != nil {
		return err
	}
	if err := sendJSON(&l.out, helloKind, h); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	context.AfterFunc(ctx, l.close)
	p := &progress{wake: make(chan struct{}, 1)}
	var helpers sync.WaitGroup
	helpers.Go(func() { cancel(n.acknowledge(ctx, l, p, h.Accepts)) })
	damaged, err := u.begin(ctx, l, h, p)
	if err == nil {
		helpers.Go(func() { n.rememberSynced(ctx, p) })
		err = u.apply(ctx, l, applier, p, damaged)
	}
	cancel(err)
	helpers.Wait()
	return context.Cause(ctx)
}

func (u *upstream) introduce(settings *Settings) (h hello, err error) {
	n := u.node
	h = hello{
		identity: n.identity(u.epoch), formats: n.formats(), Folder: n.folder(),
		ID: n.id(), Host: settings.Host, Port: settings.Port, Async: settings.Async,
		Databases: n.store.Databases(), Handover: u.handover != nil, Loyalty: u.loyalty(),
		Damaged: u.asksForCopy(), NeverPromoted: settings.NeverPromoted, WantsSynced: !n.inCluster(),
	}
	if u.hidesPlace = u.hidesPlace && h.Damaged; u.hidesPlace || n.StandsIn() {
		return h, nil
	}
	end, _, err := n.store.SyncLog()
	if h.Place = n.store.PlaceOf(end); err == nil {
		h.Fingerprint, err = n.store.Fingerprint(end)
	}
	return h, err
}

func receiveWelcome(l *link, h hello) (welcome, error) {
	w, err := receiveJSON[welcome](&l.receiver, welcomeKind)
	switch {
	case err != nil:
		return w, err
	case w.Stranger:
		return w, ErrStranger
	case w.Refusal != "":
		return w, fmt.Errorf("the primary refuses: %s", w.Refusal)
	}
	return w, w.mismatch(h.identity)
}

// begin takes the primary's answer, and the full sync if there is one. It reports
// whether the primary goes on taking the replica for damaged.
func (u *upstream) begin(ctx context.Context, l *link, h hello, p *progress) (damaged bool, err error) {
	n := u.node
	w, err := receiveWelcome(l, h)
	if u.hidesPlace = false; err != nil {
		return false, err
	}
	u.answerHandover(nil)
	p.hearsFormats.Store(w.Reads != 0)
	l.heard = &n.heard // Only now: a node that refuses is no sign of a primary's life.
	n.heard.Store(int64(n.now()))
	if w.FullSync != "" {
		if err := u.receiveBase(ctx, l, h, w); err != nil {
			return false, fmt.Errorf("full sync: %w", err)
		}
	}
	if end := n.store.LogEnd(); end != w.Start {
		return false, fmt.Errorf("%w: its log goes on at position %d, not %d", errProtocol, w.Start, end)
	}
	u.noteFollowed(w.Folder, w.Run, n.store.PlaceOf(w.Start))
	if damaged = h.Damaged && w.FullSync == ""; damaged && !w.Damaged {
		u.hidesPlace = true
		return false, errNeedsCopy
	}
	if err := u.checkDamage(damaged); err != nil {
		return false, err
	}
	u.setState(Connected)
	n.log.Info("the link to the primary is up", "primary", u.address, "position", w.Start)
	return damaged, nil
}

func (u *upstream) apply(ctx context.Context, l *link, applier *storage.Applier, p *progress, damaged bool) error {
	n := u.node
	var beat heartbeat
	for {
		k, payload, err := l.next()
		switch {
		case err != nil:
		case k == logKind:
			if err = n.store.AwaitRoom(ctx, len(payload)); err == nil {
				_, err = applier.Write(payload)
			}
		case k == heartbeatKind:
			if beat, err = parseHeartbeat(payload); err == nil {
				n.grantedEnd.Store(max(n.grantedEnd.Load(), int64(n.now()+beat.lease)))
				if err = u.checkDamage(damaged); err == nil && !damaged {
					u.noteStanding(beat.standing)
				}
			}
		case k == syncedKind:
			var synced storage.Position
			if synced, err = parseNumber[storage.Position](payload); err == nil {
				p.primarySynced.Store(uint64(synced))
				continue // There is nothing to acknowledge.
			}
		default:
			err = fmt.Errorf("%w: a message of kind %q in the log", errProtocol, k)
		}
		if err != nil {
			return err
		}
		p.mu.Lock()
		p.end, p.beat = n.store.LogEnd(), beat
		p.mu.Unlock()
		signal(p.wake)
	}
}

func (u *upstream) noteStanding(s standing) {
	if s == noSet {
		u.sureAt.Store(int64(forever))
	} else {
		u.reassure()
	}
	u.setPromotable(s == noSet || s == inSync && !u.node.settings.Load().Async)
}

func (u *upstream) setPromotable(promotable bool) {
	if n := u.node; u.promotable.Swap(promotable) != promotable && !n.inCluster() {
		n.memory.update(n.log, func(m *remembered) {
			if m.InSyncWith = ""; promotable {
				m.InSyncWith = u.address
			}
		})
	}
}

// acknowledge answers once for each sync, while the next records are applied. Accepts is what the hello said.
func (n *Node) acknowledge(ctx context.Context, l *link, p *progress, accepts storage.Format) error {
	keepAlive := time.NewTicker(min(keepAliveInterval, n.settings.Load().LinkTimeout/4))
	defer keepAlive.Stop()
	for {
		select {
		case <-p.wake:
		case <-keepAlive.C:
		case <-ctx.Done():
			return nil
		}
		p.mu.Lock()
		a := ack{durable: p.end, stamp: p.beat.stamp, lease: p.beat.lease}
		p.mu.Unlock()
		if err := n.store.WaitDurable(a.durable); err != nil {
			return err
		}
		a.synced = min(a.durable, n.store.LogSynced())
		if now := n.AcceptedFormat(); now != accepts && p.hearsFormats.Load() {
			accepts = now
			_ = l.out.sendNumbers(acceptsKind, uint64(accepts)) // An error comes again.
		}
		if err := l.out.sendAck(a); err != nil {
			return err
		}
	}
}
