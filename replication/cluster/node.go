// Package cluster is the control plane of cluster mode: the map of members and
// slots, which Raft replicates, the bus between nodes, and failover.
//
// Up to seven nodes vote. Every node reports to their leader, which answers with
// the committed map and notices who falls silent. No promise about data rests on
// a node hearing of a change in time: see docs/design.md.
package cluster

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"cairn/replication"
	"cairn/storage"
)

// Options configures Open.
type Options struct {
	File      string // Holds the node's identity, the map and Raft's state.
	Listeners []net.Listener
	BoundIPs  []net.IP // Nil if the node listens on all of them.
	Settings  Settings
	Guard     Guard
	Data      Data
	Store     *storage.Store
	Log       *slog.Logger
	// Fatal is told why the node cannot go on.
	Fatal func(error)
}

// Settings may change while the node runs.
type Settings struct {
	Profile                       // Its IP is "" unless one is announced.
	NodeTimeout     time.Duration // As the function of that name gives it.
	NeedsCoverage   bool
	ReplicatesByTLS bool
}

// Node is this process's part in a cluster.
type Node struct {
	options  Options
	log      *slog.Logger
	settings atomic.Pointer[Settings]
	view     atomic.Pointer[View]
	views    latest[*View] // The same, for those who wait.
	group    atomic.Pointer[group]
	bus      bus
	mail     mail
	// replicator is set by Start.
	replicator *replication.Node

	fileLock   io.Closer
	regrouping sync.Mutex // Guards identity and the file.
	identity   identity
	// forming is held for writing while the node leaves its group, so that its old map stays as it is.
	forming sync.RWMutex
	// releasing is held while slots, or the whole shard, are being given away.
	releasing sync.Mutex

	mu        sync.Mutex
	id        string
	current   *Map
	lostData  bool
	greeted   bool // The cluster knows of this start.
	cutOff    bool // The leader has not answered for too long.
	expelled  bool
	tenure    *Tenure
	delay     <-chan struct{} // See delayViews.
	contact   contact
	leader    string
	voters    []string
	positions map[string]uint64
	answered  time.Time
	seenIP    string
	hints     map[string]string
	links     map[linkKey]linkTimes

	ctx       context.Context
	stop      context.CancelFunc
	tasks     sync.WaitGroup
	answering sync.RWMutex // Held for reading during each call from the bus.
}

// Open reads or creates the node's file. Its view is stale until Start has reached the leader.
func Open(options Options) (*Node, error) {
	n := &Node{options: options, log: options.Log, links: map[linkKey]linkTimes{}, answered: time.Now()}
	n.mail.queues = map[string]*mailQueue{}
	n.settings.Store(&options.Settings)
	var err error
	if n.fileLock, err = n.file().Lock(); err != nil {
		return nil, fmt.Errorf("lock %s (is another node using it?): %w", options.File, err)
	}
	n.ctx, n.stop = context.WithCancel(context.Background())
	n.prepareBus()
	n.serveRaft()
	n.serveCalls()
	s, err := n.loadState()
	if err == nil {
		err = writeJSON(n.file(), s)
	}
	if err == nil {
		err = n.enter(s)
	}
	if err != nil {
		n.stop()
		return nil, cmp.Or(err, n.fileLock.Close())
	}
	intact, err := n.identity.Stamp.vouchesFor(options.Store)
	if err != nil {
		return nil, cmp.Or(err, n.Close())
	}
	n.lostData = !intact || n.isSetAside()
	return n, nil
}

func (n *Node) serveCalls() {
	leaderCall.serve(n, n.answerAsLeader)
	offerCall.serve(n, n.takeOffer)
	helloCall.serve(n, n.answerHello)
	inviteCall.serve(n, n.acceptInvitation)
	releaseCall.serve(n, n.release)
	handoverCall.serve(n, n.handOver)
	placeCall.serve(n, n.answerPlace)
	holdCall.serve(n, n.answerHold)
	formatCall.serve(n, n.answerFormat)
	publishCall.serve(n, n.receiveMail)
}

// Start takes over the listeners, finds the cluster, and from then on gives the replicator its roles.
func (n *Node) Start(replicator *replication.Node) {
	n.replicator = replicator
	n.listen()
	n.tasks.Go(n.keepRole)
	n.tasks.Go(n.follow)
	n.tasks.Go(n.watchContact)
	n.tasks.Go(n.keepMapSaved)
	n.tasks.Go(n.keepRaftTimed)
	n.tasks.Go(n.stepAsideWhenDamaged)
}

// Close leaves the node a member.
func (n *Node) Close() error {
	n.stop()
	err := n.bus.server.Close()
	n.answering.Lock() // For good.
	n.tasks.Wait()
	n.bus.client.CloseIdleConnections()
	n.warnUnlessSaved(n.SaveMap())
	if n.isGreeted() {
		n.advanceStamp()
	}
	n.regrouping.Lock()
	defer n.regrouping.Unlock()
	return cmp.Or(err, n.group.Load().close(), n.fileLock.Close())
}

func (n *Node) isGreeted() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.greeted
}

// View returns the current view, with one atomic load.
func (n *Node) View() *View { return n.view.Load() }

// Configure applies new settings.
func (n *Node) Configure(settings Settings) {
	if *n.settings.Swap(&settings) != settings {
		n.update(func() {})
	}
}

// update runs edit under the node's lock, and publishes the view that results.
func (n *Node) update(edit func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	edit()
	duty, ending := n.duty(), n.tenure
	if ending != nil && ending.duty == duty {
		ending = nil
	} else {
		n.tenure = nil
	}
	promoting := duty.leads && n.tenure == nil
	stale := !n.greeted || n.cutOff || n.expelled || n.tenure == nil && n.current.ShardOf(n.current.Members[n.id]).Primary == n.id
	previous, next := n.View(), newView(n.current, n.id, stale, n.settings.Load().NeedsCoverage)
	next.duty, next.expelled, next.Promoting, next.Tenure = duty, n.expelled, promoting && !n.cutOff, n.tenure
	n.view.Store(next)
	if ending != nil {
		ending.end()
	}
	n.views.set(next)
	if previous != nil {
		n.logChanges(previous, next)
		n.options.Data.ViewChanged(previous, next)
	}
}

func (n *Node) logChanges(previous, next *View) {
	for id, member := range next.Members {
		var event string
		switch before := previous.Members[id]; {
		case before == nil:
			event = "a node is now a member"
		case member.Failed && !before.Failed:
			event = "a node has failed"
		case before.Failed && !member.Failed:
			event = "a node is back"
		case next.PrimaryOf(member) == member && previous.PrimaryOf(before) != before && member.Shard == before.Shard:
			event = "a replica was promoted"
		case next.PrimaryOf(member) == member && member.LacksData && !before.LacksData:
			event = "a primary has lost its data, and waits for a replica to take over"
		default:
			continue
		}
		n.log.Info(event, "node", id, "name", member.Name, "bus", member.bus())
	}
	if previous.Up != next.Up {
		n.log.Info("the cluster's state changed", "up", next.Up)
	}
}

// adopt takes a committed map, if it is newer than the node's.
func (n *Node) adopt(m *Map) {
	if m == nil || !m.isNewerThan(n.View().Map) {
		return
	}
	n.awaitDelay()
	n.regrouping.Lock()
	defer n.regrouping.Unlock()
	view := n.View()
	switch self := m.Members[view.Self.ID]; {
	case !m.isNewerThan(view.Map):
	case self == nil || self.Seat != view.Self.Seat && !n.isRejoining():
		n.update(func() {
			if !n.expelled {
				n.log.Warn("the cluster has forgotten this node, which serves nothing until CLUSTER RESET")
			}
			n.expelled = true
		})
	case m.Generation != view.Generation:
		n.log.Warn("joining a new group of voters")
		if err := n.regroup(self.ID, m, false); err != nil {
			n.log.Error("joining the new voters failed", "error", err)
		}
	default:
		// The only voter may lose its file, and must then find every map that a node has acted on.
		small := min(len(m.Members), len(view.Members)) <= maxWithOneVoter
		if small {
			n.warnUnlessSaved(n.saveMap(m))
		}
		n.update(func() {
			for id := range n.hints {
				if before, now := n.current.Members[id], m.Members[id]; now == nil || before == nil || before.Address != now.Address {
					delete(n.hints, id)
				}
			}
			n.current = m
		})
		// After a crash the node must know whom to call, whether RESET may drop its keys, and whether another has a copy of them.
		shard := m.ShardOf(self)
		if !small && (len(m.Members) != len(view.Members) || shard.Primary != view.Shard().Primary || len(m.Replicas(shard)) != len(view.Replicas(view.Shard()))) {
			n.warnUnlessSaved(n.saveMap(m))
		}
	}
}

// delayViews keeps the node on its view until resume is called, though not for long.
func (n *Node) delayViews() (resume func()) {
	ctx, resume := context.WithTimeout(n.ctx, n.timing().patience)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.delay = ctx.Done()
	return resume
}

func (n *Node) awaitDelay() {
	n.mu.Lock()
	delay := n.delay
	n.mu.Unlock()
	if delay != nil {
		<-delay
	}
}

// await returns the first view that passes a test.
func (n *Node) await(ctx context.Context, wanted func(*View) bool) (*View, error) {
	for {
		view, changed := n.views.get()
		if wanted(view) {
			return view, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
