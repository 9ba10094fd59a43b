package cluster

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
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
	disk disk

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

// openGroup reads the node's file.
func (n *Node) openGroup() (*group, *Map, error) {
	d, err := openDisk(n.options.File)
	if err != nil {
		return nil, nil, err
	}
	m := new(Map)
	err = cmp.Or(d.load(identityRecord, &n.identity), d.load(mapRecord, m))
	if err == nil && (n.identity.Format != diskFormat || m.Members[n.identity.ID] == nil) {
		err = fmt.Errorf("it is in format %d, which this cairn cannot read", n.identity.Format)
	}
	if err != nil {
		return nil, nil, cmp.Or(fmt.Errorf("%s: %w", n.options.File, err), d.Close())
	}
	g := &group{node: n, name: m.groupName(), seat: m.Members[n.identity.ID].Seat, disk: d, rpcs: make(chan raft.RPC)}
	g.machine.set(m) // A snapshot replaces it before any entry is applied.
	g.ctx, g.stop = context.WithCancel(n.ctx)
	if err := g.startRaft(); err != nil {
		g.stop()
		return nil, nil, cmp.Or(fmt.Errorf("%s: %w", n.options.File, err), d.Close())
	}
	return g, m, nil
}

func (g *group) startRaft() (err error) {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	logger.RegisterSink(raftLog{g.node.log})
	config := raft.DefaultConfig()
	config.LocalID, config.Logger, config.ShutdownOnRemove, config.NoLegacyTelemetry = raft.ServerID(g.seat), logger, false, true
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = 2*maxElectionTimeout, 2*maxElectionTimeout, minElectionTimeout
	config.CommitTimeout = 500 * time.Millisecond // Nothing waits for a follower's state machine.
	config.SnapshotThreshold, config.TrailingLogs, config.SnapshotInterval = 256, 256, 5*time.Second
	if g.raft, err = raft.NewRaft(config, &g.machine, g.disk, g.disk, g.disk, transport{g}); err != nil {
		return err
	}
	return nil
}

func (g *group) retime() {
	config := g.raft.ReloadableConfig()
	timeout := g.node.timing().election
	config.HeartbeatTimeout, config.ElectionTimeout = timeout, timeout
	_ = g.raft.ReloadConfig(config) // The timeout is within the bounds that make it valid.
}

func (g *group) close() error {
	g.stop()
	err := g.raft.Shutdown().Error()
	g.leading.Wait()
	return cmp.Or(err, g.disk.Close())
}

// enter makes g the node's group, and m its map.
func (n *Node) enter(g *group, m *Map) {
	n.group.Store(g)
	n.update(func() {
		n.id, n.current, n.expelled, n.hints = n.identity.ID, m, false, map[string]string{}
		n.leader, n.voters, n.positions = "", nil, nil
		n.cutOff, n.answered = false, time.Now()
		n.turnTo(n.id)
	})
	g.leading.Go(g.leadWhenElected)
	g.retime() // Shortening the timeout also makes a lone node elect itself at once.
}

// regroup discards the node's log and votes, and continues from m. The caller holds n.regrouping.
func (n *Node) regroup(id string, m *Map, founder bool) error {
	if err := n.ctx.Err(); err != nil {
		return err
	}
	who := n.identity
	who.ID = id
	err := cmp.Or(n.group.Load().close(), createDisk(n.options.File, who, m, founder))
	g, saved, reopenErr := n.openGroup() // After a failure this is the old group again.
	if reopenErr != nil {
		n.options.Fatal(reopenErr)
		return reopenErr
	}
	n.enter(g, saved)
	return err
}

// raftLog passes on Raft's messages at the level debug: what matters is logged when the map changes.
type raftLog struct{ log *slog.Logger }

func (r raftLog) Accept(_ string, _ hclog.Level, message string, args ...any) {
	r.log.Debug("raft: "+message, args...)
}
