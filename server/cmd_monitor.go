package server

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"cairn/codec"
)

func init() {
	register("server", []command{
		{name: "monitor", arity: 1, flags: admin | noScript | loading | stale, run: monitor,
			summary: "Sends this connection a line for each command that the server runs."},
	})
}

// maxMonitorBytes bounds the lines that one EXEC or script holds in memory.
const maxMonitorBytes = 8 << 20

// monitorSet is the clients that have sent MONITOR.
type monitorSet struct {
	count   atomic.Int32
	mu      sync.Mutex // Held while feeding, so that all see one order.
	clients []*client
}

func (set *monitorSet) any() bool { return set.count.Load() > 0 }

func (set *monitorSet) add(c *client) {
	set.mu.Lock()
	defer set.mu.Unlock()
	set.clients = append(set.clients, c)
	set.count.Add(1)
}

func (set *monitorSet) remove(c *client) {
	set.mu.Lock()
	defer set.mu.Unlock()
	set.clients = slices.DeleteFunc(set.clients, func(other *client) bool { return other == c })
	set.count.Add(-1)
}

func monitor(c *call) error {
	if c.within != topLevel {
		return replyError("ERR MONITOR isn't allowed for DENY BLOCKING client")
	}
	if !c.client.operations.monitoring.Swap(true) {
		c.server.operations.monitors.add(c.client)
		c.out.OK()
	}
	return nil
}

// admitWhileMonitoring has Redis's words. To Redis a monitor is a kind of replica.
func (c *call) admitWhileMonitoring(command *command) error {
	if c.client.operations.monitoring.Load() && command.usesStore() {
		return replyError("ERR Replica can't interact with the keyspace")
	}
	return nil
}

// monitorLines is what one request gives the monitors.
type monitorLines struct {
	text         []byte
	scriptStart  int // Where the lines of the running script begin.
	omitted      int
	microseconds int64
}

// describe adds the line of a command that has run. That of a script goes
// before those of its commands.
func (c *call) describe(command *command, args [][]byte) {
	lines := &c.steps.lines
	switch {
	case command.flags&admin != 0:
	case c.within != topLevel && len(lines.text) > maxMonitorBytes:
		lines.omitted++
	default:
		line := c.beginMonitorLine()
		for i := range args {
			line = codec.AppendRepr(append(line, ' '), command.shownArg(args, i))
		}
		at := len(lines.text)
		if command.flags&skipMonitor != 0 && c.within != withinScript {
			at = lines.scriptStart
		}
		lines.text = slices.Insert(lines.text, at, append(line, "\r\n"...)...)
	}
	if c.within != withinScript {
		lines.scriptStart = len(lines.text)
	}
}

// beginMonitorLine gives all lines of a request one time, so that times never run backwards.
func (c *call) beginMonitorLine() []byte {
	lines := &c.steps.lines
	if len(lines.text) == 0 {
		lines.microseconds = time.Now().UnixMicro()
	}
	source, _ := c.client.addresses()
	if c.within == withinScript {
		source = "lua"
	} else if c.client.isOnUnixSocket() {
		source = "unix:" + codec.OneLine(c.client.conn.LocalAddr().String())
	}
	return fmt.Appendf(nil, "+%d.%06d [%d %s]", lines.microseconds/1e6, lines.microseconds%1e6, c.client.db, source)
}

// feedMonitors passes on the request's lines, which leave once its writes are durable.
func (c *call) feedMonitors() {
	lines := &c.steps.lines
	if lines.omitted > 0 {
		lines.text = fmt.Appendf(append(lines.text, c.beginMonitorLine()...), " \"... (%d more commands)\"\r\n", lines.omitted)
	}
	if len(lines.text) > 0 {
		after, set := c.tx.TakePosition(), &c.server.operations.monitors
		c.tx.Observe(after)
		set.mu.Lock()
		for _, monitor := range set.clients {
			monitor.outbox.push(lines.text, after)
		}
		set.mu.Unlock()
	}
	*lines = monitorLines{}
}
