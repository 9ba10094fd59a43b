package replication

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"cairn/storage"
)

// Role is what a node does.
type Role int32

const (
	// Detached neither writes nor follows.
	Detached Role = iota
	// Primary takes writes.
	Primary
	// Replica follows a primary.
	Replica
)

// Why a write may not run, or a reply not be sent.
var (
	ErrReadOnly    = errors.New("the node is not a primary")
	ErrNoReplicas  = errors.New("too few replicas are in sync")
	ErrUnconfirmed = errors.New("the in-sync replicas may never hold what the reply depends on")
)

const (
	everything storage.Position = math.MaxUint64
	forever    time.Duration    = math.MaxInt64
)

// Node is safe for concurrent use. Its times are durations since it began, on the monotonic clock.
type Node struct {
	options  Options
	store    *storage.Store
	log      *slog.Logger
	began    time.Time
	settings atomic.Pointer[Settings]
	memory   memory
	counters counters

	sentinels sentinels
	setAside  atomic.Bool // False once the store is known not to be a stand-in.

	// What every command reads. They change with mu held.
	role      atomic.Int32
	refusing  atomic.Bool // Whether writes get ErrNoReplicas.
	disowned  atomic.Bool
	yielding  atomic.Bool
	confirmed atomic.Uint64 // How far all awaited replicas hold the log.
	leaseEnd  atomic.Int64
	ticket    atomic.Uint64
	accepts   atomic.Int64 // See AcceptedFormat.

	upstream   atomic.Pointer[upstream] // Nil unless the node is a replica.
	heard      atomic.Int64             // When a primary last sent anything.
	grantedEnd atomic.Int64             // Of the lease that the node has given.

	changing sync.Mutex // Held for a whole change of role.
	closed   bool

	mu      sync.Mutex
	epoch   uint64
	term    *term // Nil unless the node is a primary.
	feeds   map[string]*feed
	unfed   map[string]bool // The replicas whose log could not be read, until they have had a full sync.
	holds   int             // Calls of HoldUpkeep.
	changed chan struct{}   // Closed at the next change that someone may wait for, or nil.
}

// New starts a node. Close it before its store.
func New(options Options) (*Node, error) {
	n := &Node{options: options, store: options.Store, log: options.Log, began: time.Now(), feeds: map[string]*feed{}, unfed: map[string]bool{}}
	n.setSettings(options.Settings)
	n.reviewFormats(&options.Settings)
	n.confirmed.Store(uint64(everything))
	n.grantedEnd.Store(int64(options.Lease)) // An earlier run may have granted one just now.
	n.store.LogMessages(false)
	n.setAside.Store(n.store.Damage().SetAside)
	if err := n.start(); err != nil {
		return nil, err
	}
	return n, nil
}

// Configure applies new settings. Those of a link count from the next one.
func (n *Node) Configure(settings Settings) {
	previous := n.setSettings(settings)
	if u := n.upstream.Load(); u != nil && (previous.Async != settings.Async || previous.NeverPromoted != settings.NeverPromoted && !u.isForeign.Load() && !n.inCluster()) {
		u.disconnect()
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.reviewLocked(); n.term != nil {
		signal(n.term.reconfigured)
	}
}

func (n *Node) setSettings(settings Settings) (previous *Settings) {
	settings.Heartbeat = cmp.Or(settings.Heartbeat, 100*time.Millisecond)
	return n.settings.Swap(&settings)
}

func (n *Node) inCluster() bool { return n.options.Arbiter != nil }

func (n *Node) now() time.Duration { return time.Since(n.began) }

// Role is the node's current one.
func (n *Node) Role() Role { return Role(n.role.Load()) }

// Promote makes the node the primary of an epoch. It waits for the required replicas,
// whether connected or not, until the Arbiter has removed them. They must be the
// epoch's in-sync set, without the node itself.
//
// Follow, Promote and Detach do nothing if the node has that role in that epoch. They
// may wait for running transactions, so none may call them.
func (n *Node) Promote(epoch uint64, required ...string) {
	redis := n.followedRedis()
	n.changeRole(Primary, "", epoch, func() {
		n.memory.update(n.log, func(m *remembered) { m.LeftRedis = redis })
		n.beginTerm(epoch, required)
	})
}

// Follow makes the node a replica of the primary at host:port, which must be in the same epoch.
// That one's data replaces the node's, whatever it lacks.
func (n *Node) Follow(address string, epoch uint64) {
	n.changeRole(Replica, address, epoch, func() {
		n.commandFollowing(address)
		n.beginFollowing(address, epoch, nil)
	})
}

// Detach stops writing and following. Once it has returned, the node acknowledges nothing more.
func (n *Node) Detach() { n.changeRole(Detached, "", 0, func() {}) }

// Close ends the node's links, and confirms nothing more. It keeps what the next run must know of its role.
func (n *Node) Close() {
	n.changing.Lock()
	defer n.changing.Unlock()
	n.closed = true
	n.stopFollowing()
	n.HoldUpkeep()
	n.endTerm(func() { n.ticket.Add(1) })
}

func (n *Node) changeRole(role Role, address string, epoch uint64, begin func()) {
	n.changing.Lock()
	defer n.changing.Unlock()
	n.mu.Lock()
	same := n.Role() == role && n.epoch == epoch && n.PrimaryAddress() == address
	n.mu.Unlock()
	if same || n.closed {
		return
	}
	if u := n.upstream.Load(); u != nil && role == Primary {
		u.announcePromotion()
		u.finishForeign()
	}
	n.switchRole(begin)
}

// switchRole needs n.changing.
func (n *Node) switchRole(begin func()) {
	n.stopFollowing()
	n.endTerm(n.store.Follow)
	n.memory.update(n.log, func(m *remembered) { m.InSync, m.Followers = nil, nil })
	begin()
	if n.options.OnRole != nil {
		n.options.OnRole(n.Role(), n.PrimaryAddress())
	}
}

// PrimaryAddress is what the node follows, or "".
func (n *Node) PrimaryAddress() string {
	if u := n.upstream.Load(); u != nil {
		return u.address
	}
	return ""
}

// AdmitWrite returns ErrReadOnly, ErrNoReplicas or nil. A store that is being
// imported into has no node, and a nil one admits every write.
func (n *Node) AdmitWrite() error {
	switch {
	case n == nil:
	case n.Role() != Primary:
		return ErrReadOnly
	case n.refusing.Load():
		return ErrNoReplicas
	}
	return nil
}

// Ticket tells whether the node has given up writes since it was taken.
type Ticket uint64

// Ticket must be taken before the transactions whose position goes to Confirm.
func (n *Node) Ticket() Ticket { return Ticket(n.ticket.Load()) }

// Confirm returns once a client may be told of everything up to p: it is durable
// here and on the in-sync replicas. After an error the client must not be told.
func (n *Node) Confirm(ticket Ticket, p storage.Position) error {
	if p == 0 {
		return nil
	}
	if err := n.store.WaitDurable(p); err != nil {
		return err
	}
	if uint64(p) > n.confirmed.Load() {
		n.mu.Lock()
		for min(p, n.store.LogEnd()) > storage.Position(n.confirmed.Load()) && n.Ticket() == ticket {
			if n.term.hopeless {
				n.mu.Unlock()
				return ErrUnconfirmed
			}
			_ = n.awaitChange(context.Background()) // It fails only when its context ends.
		}
		n.mu.Unlock()
	}
	if n.Ticket() != ticket { // It moves before confirmed does.
		return ErrUnconfirmed
	}
	return nil
}

// Confirmed reports whether Confirm would return without waiting.
func (n *Node) Confirmed(p storage.Position) bool {
	return p == 0 || n.store.IsDurable(p) && uint64(p) <= n.confirmed.Load()
}

// awaitChange needs n.mu, which it lets go of while it waits.
func (n *Node) awaitChange(ctx context.Context) error {
	if n.changed == nil {
		n.changed = make(chan struct{})
	}
	changed := n.changed
	n.mu.Unlock()
	defer n.mu.Lock()
	select {
	case <-changed:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// announceChange needs n.mu.
func (n *Node) announceChange() {
	if n.changed != nil {
		close(n.changed)
		n.changed = nil
	}
}

// await returns once done, which is called with n.mu held, is true.
func (n *Node) await(ctx context.Context, done func() bool) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	for !done() {
		if err := n.awaitChange(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Leased reports whether the node is a primary that none of its in-sync replicas can
// have succeeded. Each of them then holds the log as it was at Promote, and has
// acknowledged a heartbeat that was sent less than Settings.Lease ago.
func (n *Node) Leased() bool {
	end := time.Duration(n.leaseEnd.Load())
	return end == forever || n.now() < end
}

// AwaitLease waits for Leased. It returns ErrReadOnly if the node is not a primary.
func (n *Node) AwaitLease(ctx context.Context) error {
	leased := false
	err := n.await(ctx, func() bool {
		leased = n.Leased()
		return leased || n.term == nil
	})
	if err == nil && !leased {
		return ErrReadOnly
	}
	return err
}

// GrantedLeaseEnd is when the last lease that the node granted ends. To succeed a
// primary: Detach, wait until then, and Promote.
func (n *Node) GrantedLeaseEnd() time.Time { return n.began.Add(time.Duration(n.grantedEnd.Load())) }

// PrimarySilence is how long a replica has heard nothing from its primary, counted at most from Follow.
func (n *Node) PrimarySilence() time.Duration { return n.now() - time.Duration(n.heard.Load()) }
