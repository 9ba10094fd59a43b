package server

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"cairn/replication"
)

func init() {
	register("server", []command{
		{name: "failover", arity: -1, flags: admin | noScript | stale, run: failover,
			usage: "[TO host port [FORCE]] [ABORT] [TIMEOUT milliseconds]", summary: "Changes places with a replica, without losing a write."},
	})
}

// The steps of a FAILOVER, as INFO names them.
const (
	noFailover         = "no-failover"
	waitingForSync     = "waiting-for-sync"
	failoverInProgress = "failover-in-progress"
)

var errFailoverAborted = errors.New("FAILOVER ABORT")

// failoverState is the running FAILOVER, if there is one.
type failoverState struct {
	mu    sync.Mutex
	step  string // "" if there is none.
	abort context.CancelCauseFunc
	ended chan struct{}
}

func (f *failoverState) state() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.step == "" {
		return noFailover
	}
	return f.step
}

func (f *failoverState) enter(step string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.step = step
}

type failoverRequest struct {
	target  string // host:port, or "" for any replica.
	timeout time.Duration
	force   bool
}

func addressOf(r replication.ReplicaStatus) string {
	return net.JoinHostPort(r.Host, strconv.Itoa(r.Port))
}

func (r failoverRequest) accepts(replica replication.ReplicaStatus) bool {
	return r.target == "" || strings.EqualFold(r.target, addressOf(replica))
}

func parseFailover(args [][]byte) (r failoverRequest, err error) {
	for ; len(args) > 0; args = args[1:] {
		switch {
		case is(args[0], "TIMEOUT") && len(args) > 1 && r.timeout == 0:
			milliseconds, err := parseInt(args[1])
			if err != nil {
				return r, err
			}
			if milliseconds <= 0 {
				return r, replyError("ERR FAILOVER timeout must be greater than 0")
			}
			r.timeout, _ = timeoutFrom(0, milliseconds) // It takes every positive number.
			args = args[1:]
		case is(args[0], "TO") && len(args) > 2 && r.target == "":
			port, err := parseInt(args[2])
			if err != nil {
				return r, err
			}
			r.target, args = net.JoinHostPort(string(args[1]), strconv.FormatInt(port, 10)), args[2:]
		case is(args[0], "FORCE") && !r.force:
			r.force = true
		default:
			return r, errSyntax
		}
	}
	return r, nil
}

func (r failoverRequest) check(status replication.Status) error {
	switch {
	case status.Role != replication.Primary:
		return replyError("ERR FAILOVER is not valid when server is a replica.")
	case len(status.Replicas) == 0:
		return replyError("ERR FAILOVER requires connected replicas.")
	case r.force && (r.timeout == 0 || r.target == ""):
		return replyError("ERR FAILOVER with force option requires both a timeout and target HOST and IP.")
	case r.target == "" && !slices.ContainsFunc(status.Replicas, func(replica replication.ReplicaStatus) bool { return !replica.Damaged }):
		return replyError("ERR FAILOVER requires a replica that is not damaged.")
	case r.target == "":
		return nil
	}
	for _, replica := range status.Replicas {
		switch {
		case !r.accepts(replica):
		case replica.Damaged:
			return replyError("ERR FAILOVER target replica is damaged.")
		case replica.Online:
			return nil
		default:
			return replyError("ERR FAILOVER target replica is not online.")
		}
	}
	return replyError("ERR FAILOVER target HOST and PORT is not a replica.")
}

func failover(c *call) error {
	s, f := c.server, &c.server.replication.failover
	if s.config.Load().Cluster.Enabled {
		return replyError("ERR FAILOVER not allowed in cluster mode. Use CLUSTER FAILOVER command instead.")
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	c.out.OK()
	if len(c.args) == 2 && is(c.args[1], "ABORT") {
		if f.step == "" {
			return replyError("ERR No failover in progress.")
		}
		f.abort(errFailoverAborted)
		ended := f.ended
		c.afterRequest(func() { <-ended })
		return nil
	}
	request, err := parseFailover(c.args[1:])
	if err != nil {
		return err
	}
	if f.step != "" {
		return replyError("ERR FAILOVER already in progress.")
	}
	if err := request.check(s.replication.node.Status()); err != nil {
		return err
	}
	ctx, abort := context.WithCancelCause(s.stopping)
	ended, resume := make(chan struct{}), s.holdWrites()
	f.step, f.abort, f.ended = waitingForSync, abort, ended
	s.tasks.Go(func() {
		defer close(ended)
		defer abort(nil)
		defer f.enter("")
		defer resume()
		if err := s.failOver(ctx, request); err != nil {
			s.log.Warn("FAILOVER was given up", "cause", err)
		}
	})
	return nil
}

func (s *Server) failOver(ctx context.Context, request failoverRequest) error {
	waiting := ctx
	if request.timeout > 0 {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, request.timeout)
		defer cancel()
	}
	switch replica, err := s.catchUp(waiting, request.accepts); {
	case err == nil:
		request.target = addressOf(replica)
	case !request.force || !errors.Is(err, context.DeadlineExceeded):
		return err
	}
	s.replication.failover.enter(failoverInProgress)
	return s.replication.node.HandOver(ctx, request.target)
}

// holdWrites makes clients' writes wait, and stops the server's own, until resume is called.
func (s *Server) holdWrites() (resume func()) {
	release := s.replication.node.HoldUpkeep()
	s.countFailover(1)
	return sync.OnceFunc(func() {
		s.countFailover(-1)
		release()
	})
}

// catchUp follows holdWrites. It returns a wanted replica once that has the whole log.
func (s *Server) catchUp(ctx context.Context, wanted func(replication.ReplicaStatus) bool) (replication.ReplicaStatus, error) {
	s.awaitQuiet()
	node := s.replication.node
	replica, err := node.CatchUp(ctx, wanted)
	if err == nil { // The other in-sync replicas must have it too, or the last replies would be lost.
		_ = node.Confirm(node.Ticket(), s.store.LastChange())
	}
	return replica, err
}
