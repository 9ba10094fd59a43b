package server

import (
	"sync/atomic"
	"time"

	"cairn/server/metrics"
	"cairn/server/reply"
)

// operations is what an operator pauses, watches and measures the server with.
type operations struct {
	pause    pause
	monitors monitorSet
	slowLog  slowLog
	latency  latencyMonitor
	gauges   gauges
	metrics  *metrics.Endpoint // Guarded by configMu. Nil while metrics-port is 0.
}

// clientOperations is a client's reply mode, flags and counters.
type clientOperations struct {
	connected                 time.Duration // The server's uptime then.
	sent                      atomic.Int64
	monitoring, killed, ended atomic.Bool
	published                 publishedActivity

	// Only the client's own goroutine uses these.
	activity
	repliesOff      bool
	repliesToSkip   int
	postponed       *postponedCommand
	blockedSilently bool // Whether the reply of the blocked command is to be dropped.
	// epilogue runs before the current request is answered, when it holds no locks.
	epilogue []func()
}

// afterRequestOperations follows every request, whose reply begins at start.
func (c *call) afterRequestOperations(command *command, start reply.Mark) {
	o := &c.client.operations
	o.requests++
	if c.client.isSilenced() {
		// As in Redis, confirmations of subscriptions are pushes, not replies.
		if command == nil || command.flags&(pubsubFlag|noScript) != pubsubFlag|noScript || c.client.transaction.open {
			c.out.Truncate(start)
		}
		o.repliesToSkip = max(0, o.repliesToSkip-1)
	}
	if o.epilogue != nil {
		c.runEpilogue()
	}
}

// afterRequest puts a step off until the request holds no locks.
func (c *call) afterRequest(step func()) {
	c.client.operations.epilogue = append(c.client.operations.epilogue, step)
}

func (c *call) runEpilogue() {
	o := &c.client.operations
	c.client.markActive() // Two clients' epilogues must not wait for each other.
	for _, step := range o.epilogue {
		step()
	}
	o.epilogue, c.clock = nil, c.server.uptime()
	c.client.idleSince.Store(working)
}

func (c *client) isSilenced() bool { return c.operations.repliesOff || c.operations.repliesToSkip > 0 }

// finishBlocked answers a command whose wait has ended.
func (c *call) finishBlocked(w *waiter) {
	start, o := c.out.Mark(), &c.client.operations
	o.commands++
	if c.takeOutcome(w); o.blockedSilently {
		c.out.Truncate(start)
	}
	if isSlow(c.server.config.Load(), w.elapsed) {
		c.noteSlow(commandRun{command: w.command, elapsed: w.elapsed}, w.args)
	}
}

func (c *client) releaseOperations() {
	o := &c.operations
	if o.monitoring.Swap(false) {
		c.server.operations.monitors.remove(c)
	}
	o.repliesOff, o.repliesToSkip, o.noEvict, o.noTouch = false, 0, false, false
}

// waitForClients waits until done is true of each, but not for one that is stuck.
func (s *Server) waitForClients(clients []*client, done func(*client) bool) {
	const patience = 2 * time.Second
	deadline := s.uptime() + patience
	for _, c := range clients {
		for !done(c) && s.uptime() < deadline && s.stopping.Err() == nil {
			time.Sleep(200 * time.Microsecond)
		}
	}
}
