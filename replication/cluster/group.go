package cluster

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// group is the node's seat in one Raft group. Every node has one, but only up to seven are asked to vote.
type group struct {
	node *Node
	name groupName
	seat string
	disk *disk
	// election is the timeout that Raft was started with.
	election time.Duration

	raft    *raft.Raft
	machine machine
	rpcs    chan raft.RPC
	// heartbeat handles Raft's heartbeats apart from its main loop, which may be waiting for the disk.
	heartbeat atomic.Pointer[func(raft.RPC)]
	// lastLeader is the latest sign of life from a leader.
	lastLeader atomic.Pointer[sighting]
	office     atomic.Pointer[office] // Set while this node leads.

	ctx     context.Context
	stop    context.CancelFunc
	leading sync.WaitGroup
}

type groupName struct {
	Cluster    string
	Generation int64
}

func (m *Map) groupName() groupName { return groupName{m.Cluster, m.Generation} }

type sighting struct {
	id string
	at time.Time
}

// openGroup starts Raft, which holds no election before begin.
func (n *Node) openGroup(d *disk) error {
	s := d.state.Load()
	g := &group{node: n, name: s.Map.groupName(), seat: s.seat(), disk: d, election: n.timing().election, rpcs: make(chan raft.RPC)}
	g.machine.set(s.Map) // A snapshot replaces it before any entry is applied.
	g.ctx, g.stop = context.WithCancel(n.ctx)
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	logger.RegisterSink(&raftLog{ctx: g.ctx, log: n.log, logged: map[string]time.Time{}})
	config := raft.DefaultConfig()
	config.LocalID, config.Logger, config.ShutdownOnRemove, config.NoLegacyTelemetry = raft.ServerID(g.seat), logger, false, true
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = 2*maxElectionTimeout, 2*maxElectionTimeout, g.election
	config.CommitTimeout = 500 * time.Millisecond // Nothing waits for a follower's state machine.
	// The log is kept short, since each entry writes all of it.
	config.SnapshotThreshold, config.TrailingLogs, config.SnapshotInterval = 64, 64, 500*time.Millisecond
	var err error
	if g.raft, err = raft.NewRaft(config, &g.machine, g.disk, g.disk, g.disk, transport{g}); err != nil {
		g.stop()
		return fmt.Errorf("%s: %w", n.options.File, err)
	}
	n.group.Store(g)
	return nil
}

// begin lets the group hold elections. Shortening Raft's timeout makes it call one at once, unless it has a leader.
func (g *group) begin() {
	g.leading.Go(g.leadWhenElected)
	config := g.raft.ReloadableConfig()
	config.HeartbeatTimeout, config.ElectionTimeout = g.election, g.election
	_ = g.raft.ReloadConfig(config) // The timeout is no shorter than the lease, which makes it valid.
}

func (g *group) close() error {
	g.stop()
	err := g.raft.Shutdown().Error()
	g.leading.Wait()
	g.disk.close()
	return err
}

// keepRaftTimed restarts Raft when the node timeout has changed, since its lease cannot be changed otherwise.
func (n *Node) keepRaftTimed() {
	for {
		if _, err := n.await(n.ctx, func(*View) bool { return n.group.Load().election != n.timing().election }); err != nil {
			return
		}
		if err := n.restartRaft(); err != nil {
			n.options.Fatal(err)
			return
		}
	}
}

func (n *Node) restartRaft() error {
	n.regrouping.Lock()
	defer n.regrouping.Unlock()
	old := n.group.Load()
	if err := old.close(); err != nil {
		return err
	}
	if err := n.openGroup(old.disk.reopen()); err != nil {
		return err
	}
	n.group.Load().begin()
	return nil
}

// enter makes the group of a state the node's, and its map too.
func (n *Node) enter(s *state) error {
	if err := n.openGroup(newDisk(n.file(), s, n.log)); err != nil {
		return err
	}
	n.identity = s.Identity
	n.warnUnlessSaved(n.saveMembership(s.Map))
	n.update(func() {
		n.id, n.current, n.expelled, n.hints = s.Identity.ID, s.Map, false, map[string]string{}
		n.leader, n.voters, n.positions = "", nil, nil
		n.cutOff, n.answered = false, time.Now()
		n.turnTo(n.id)
	})
	n.group.Load().begin()
	return nil
}

// regroup discards the node's log and votes, and continues from m. The caller holds n.regrouping.
func (n *Node) regroup(id string, m *Map, founder bool) error {
	who := n.identity
	who.ID = id
	next, err := newState(who, m, founder)
	if err := cmp.Or(err, n.ctx.Err()); err != nil {
		return err
	}
	old := n.group.Load()
	if err = cmp.Or(old.close(), writeJSON(n.file(), next)); err != nil {
		// The file may have either state, so the old one counts only once it has been written again.
		next = old.disk.state.Load()
		if err := writeJSON(n.file(), next); err != nil {
			n.options.Fatal(err)
			return err
		}
	}
	if err := n.enter(next); err != nil {
		n.options.Fatal(err)
		return err
	}
	return err
}
