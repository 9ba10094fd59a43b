package cluster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/hashicorp/raft"
)

// transport carries Raft's calls on the bus. Raft's own transport sets no bound
// on what it reads, and cannot follow a node to another address.
type transport struct{ *group }

// raftCall is for one seat of one group, so a node that has discarded its votes is never taken for its old self.
type raftCall[Q any] struct {
	Group    groupName
	Seat     string
	Request  *Q
	Snapshot []byte `json:",omitempty"`
}

var (
	appendEntriesCall   = procedure[raftCall[raft.AppendEntriesRequest], *raft.AppendEntriesResponse]{path: "/raft/append"}
	requestVoteCall     = procedure[raftCall[raft.RequestVoteRequest], *raft.RequestVoteResponse]{path: "/raft/vote"}
	requestPreVoteCall  = procedure[raftCall[raft.RequestPreVoteRequest], *raft.RequestPreVoteResponse]{path: "/raft/pre-vote"}
	installSnapshotCall = procedure[raftCall[raft.InstallSnapshotRequest], *raft.InstallSnapshotResponse]{path: "/raft/snapshot"}
	timeoutNowCall      = procedure[raftCall[raft.TimeoutNowRequest], *raft.TimeoutNowResponse]{path: "/raft/timeout"}

	errOtherSeat = errors.New("this node has no such seat")
)

func (n *Node) serveRaft() {
	serveRaftCall(n, appendEntriesCall)
	serveRaftCall(n, requestVoteCall)
	serveRaftCall(n, requestPreVoteCall)
	serveRaftCall(n, installSnapshotCall)
	serveRaftCall(n, timeoutNowCall)
}

func serveRaftCall[Q, A any](n *Node, p procedure[raftCall[Q], *A]) {
	p.serve(n, func(ctx context.Context, call raftCall[Q]) (*A, error) {
		g := n.group.Load()
		if call.Group != g.name || call.Seat != g.seat || call.Request == nil {
			return nil, errOtherSeat
		}
		response, err := g.deliver(ctx, raft.RPC{Command: call.Request, Reader: bytes.NewReader(call.Snapshot)})
		answer, _ := response.(*A)
		return answer, cmp.Or(err, g.disk.err())
	})
}

func (g *group) deliver(ctx context.Context, rpc raft.RPC) (any, error) {
	responses := make(chan raft.RPCResponse, 1)
	rpc.RespChan = responses
	queue := g.rpcs
	if request, ok := rpc.Command.(*raft.AppendEntriesRequest); ok {
		for _, entry := range request.Entries {
			if entry == nil {
				return nil, errors.New("an entry is missing")
			}
		}
		g.lastLeader.Store(&sighting{holderOf(string(request.ID)), time.Now()})
		if handle := g.heartbeat.Load(); handle != nil && isHeartbeat(request) {
			(*handle)(rpc)
			queue = nil
		}
	}
	for {
		select {
		case queue <- rpc:
			queue = nil
		case response := <-responses:
			return response.Response, response.Error
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-g.ctx.Done():
			return nil, raft.ErrRaftShutdown
		}
	}
}

func isHeartbeat(r *raft.AppendEntriesRequest) bool {
	return r.PrevLogEntry == 0 && r.PrevLogTerm == 0 && len(r.Entries) == 0 && r.LeaderCommitIndex == 0
}

func callSeat[Q, A any](g *group, p procedure[raftCall[Q], *A], seat raft.ServerID, request *Q, snapshot []byte, response *A) error {
	if err := g.disk.err(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(g.ctx, 2*g.election)
	defer cancel()
	answer, err := p.call(ctx, g.node, g.node.peer(holderOf(string(seat))), raftCall[Q]{g.name, string(seat), request, snapshot})
	if err == nil && answer == nil {
		err = errors.New("the answer is empty")
	}
	if err == nil {
		*response = *answer
	}
	return err
}

// persist repeats a call for as long as this node leads and the seat votes. Left
// to itself Raft backs off for up to ten seconds, for which a voter that has come back is of no use.
func (t transport) persist(seat raft.ServerID, term uint64, call func() error) error {
	for {
		err := call()
		o := t.office.Load()
		if err == nil || o == nil || o.term != term || !t.votes(string(seat)) || !sleep(o.ctx, min(t.election/4, 250*time.Millisecond)) {
			return err
		}
	}
}

func (t transport) AppendEntries(seat raft.ServerID, _ raft.ServerAddress, q *raft.AppendEntriesRequest, a *raft.AppendEntriesResponse) error {
	call := func() error { return callSeat(t.group, appendEntriesCall, seat, q, nil, a) }
	if isHeartbeat(q) {
		return call()
	}
	return t.persist(seat, q.Term, call)
}

func (t transport) InstallSnapshot(seat raft.ServerID, _ raft.ServerAddress, q *raft.InstallSnapshotRequest, a *raft.InstallSnapshotResponse, data io.Reader) error {
	snapshot, err := io.ReadAll(data)
	if err != nil {
		return err
	}
	return t.persist(seat, q.Term, func() error { return callSeat(t.group, installSnapshotCall, seat, q, snapshot, a) })
}

func (t transport) RequestVote(seat raft.ServerID, _ raft.ServerAddress, q *raft.RequestVoteRequest, a *raft.RequestVoteResponse) error {
	return callSeat(t.group, requestVoteCall, seat, q, nil, a)
}

func (t transport) RequestPreVote(seat raft.ServerID, _ raft.ServerAddress, q *raft.RequestPreVoteRequest, a *raft.RequestPreVoteResponse) error {
	return callSeat(t.group, requestPreVoteCall, seat, q, nil, a)
}

func (t transport) TimeoutNow(seat raft.ServerID, _ raft.ServerAddress, q *raft.TimeoutNowRequest, a *raft.TimeoutNowResponse) error {
	return callSeat(t.group, timeoutNowCall, seat, q, nil, a)
}

func (transport) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

func (t transport) Consumer() <-chan raft.RPC                              { return t.rpcs }
func (t transport) LocalAddr() raft.ServerAddress                          { return raft.ServerAddress(t.seat) }
func (t transport) SetHeartbeatHandler(handle func(raft.RPC))              { t.heartbeat.Store(&handle) }
func (transport) EncodePeer(_ raft.ServerID, at raft.ServerAddress) []byte { return []byte(at) }
func (transport) DecodePeer(at []byte) raft.ServerAddress                  { return raft.ServerAddress(at) }
