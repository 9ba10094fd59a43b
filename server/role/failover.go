package role

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"cairn/replication"
	"cairn/server/command"
)

// The steps of a FAILOVER, as INFO names them.
const (
	NoFailover         = "no-failover"
	waitingForSync     = "waiting-for-sync"
	failoverInProgress = "failover-in-progress"
)

// failoverState is the running FAILOVER, if there is one.
type failoverState struct {
	mu    sync.Mutex
	step  string // "" if there is none.
	abort context.CancelCauseFunc
	ended chan struct{}
}

// FailoverState names the step that a FAILOVER is at.
func (r *Role) FailoverState() string {
	r.failover.mu.Lock()
	defer r.failover.mu.Unlock()
	return cmp.Or(r.failover.step, NoFailover)
}

func (f *failoverState) enter(step string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.step = step
}

// FailoverRequest is the arguments of FAILOVER.
type FailoverRequest struct {
	Target  string // host:port, or "" for any replica.
	Timeout time.Duration
	Force   bool
}

// AddressOf is where a replica says that it listens.
func AddressOf(r replication.ReplicaStatus) string {
	return net.JoinHostPort(r.Host, strconv.Itoa(r.Port))
}

func (r FailoverRequest) accepts(replica replication.ReplicaStatus) bool {
	return r.Target == "" || strings.EqualFold(r.Target, AddressOf(replica))
}

func (r FailoverRequest) check(status replication.Status) error {
	switch {
	case status.Role != replication.Primary:
		return command.Error("ERR FAILOVER is not valid when server is a replica.")
	case len(status.Replicas) == 0:
		return command.Error("ERR FAILOVER requires connected replicas.")
	case r.Force && (r.Timeout == 0 || r.Target == ""):
		return command.Error("ERR FAILOVER with force option requires both a timeout and target HOST and IP.")
	case r.Target == "" && !slices.ContainsFunc(status.Replicas, func(replica replication.ReplicaStatus) bool { return !replica.Damaged }):
		return command.Error("ERR FAILOVER requires a replica that is not damaged.")
	case r.Target == "":
		return nil
	}
	for _, replica := range status.Replicas {
		switch {
		case !r.accepts(replica):
		case replica.Damaged:
			return command.Error("ERR FAILOVER target replica is damaged.")
		case replica.Online:
			return nil
		default:
			return command.Error("ERR FAILOVER target replica is not online.")
		}
	}
	return command.Error("ERR FAILOVER target HOST and PORT is not a replica.")
}

// BeginFailover returns at once. Clients' writes wait until the failover has ended.
func (r *Role) BeginFailover(request FailoverRequest) error {
	e, f := r.executor, &r.failover
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.step != "" {
		return command.Error("ERR FAILOVER already in progress.")
	}
	if err := request.check(r.node.Status()); err != nil {
		return err
	}
	ctx, abort := context.WithCancelCause(e.Life.Stopping)
	ended, resume := make(chan struct{}), r.holdWrites()
	f.step, f.abort, f.ended = waitingForSync, abort, ended
	e.Life.Tasks.Go(func() {
		defer close(ended)
		defer abort(nil)
		defer f.enter("")
		defer resume()
		if err := r.failOver(ctx, request); err != nil {
			e.Log.Warn("FAILOVER was given up", "cause", err)
		}
	})
	return nil
}

// AbortFailover returns a channel that closes when the failover has been given up.
func (r *Role) AbortFailover() (ended <-chan struct{}, err error) {
	f := &r.failover
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.step == "" {
		return nil, command.Error("ERR No failover in progress.")
	}
	f.abort(errors.New("FAILOVER ABORT"))
	return f.ended, nil
}

func (r *Role) failOver(ctx context.Context, request FailoverRequest) error {
	waiting := ctx
	if request.Timeout > 0 {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, request.Timeout)
		defer cancel()
	}
	switch replica, err := r.catchUp(waiting, request.accepts); {
	case err == nil:
		request.Target = AddressOf(replica)
	case !request.Force || !errors.Is(err, context.DeadlineExceeded):
		return err
	}
	r.failover.enter(failoverInProgress)
	return r.node.HandOver(ctx, request.Target)
}

// holdWrites makes clients' writes wait, and stops the server's own, until resume is called.
func (r *Role) holdWrites() (resume func()) {
	release := r.node.HoldUpkeep()
	unpause := r.executor.Pause.HoldWrites()
	return sync.OnceFunc(func() {
		unpause()
		release()
	})
}

// catchUp follows holdWrites. It returns a wanted replica once that has the whole log.
func (r *Role) catchUp(ctx context.Context, wanted func(replication.ReplicaStatus) bool) (replication.ReplicaStatus, error) {
	r.executor.Pause.AwaitQuiet()
	node := r.node
	replica, err := node.CatchUp(ctx, wanted)
	if err == nil { // The other in-sync replicas must have it too, or the last replies would be lost.
		_ = node.Confirm(node.Ticket(), r.executor.Store.LastChange())
	}
	return replica, err
}
