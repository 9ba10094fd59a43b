package server

import (
	"strings"
	"time"

	"cairn/server/reply"
	"cairn/storage"
)

// call is what a handler works with: its arguments, its transaction and its output.
//
// A handler may be stopped and run again from its start, if it touches a key
// that its row does not declare. If it returns an error, its writes and its
// output are undone and the error is the reply.
type call struct {
	server *Server
	client *client
	tx     *storage.Tx
	out    *reply.Writer
	frame

	keys       [][]byte
	runHandler func() error // c.handle, bound once.
	clock      time.Duration
	tally      tally
	steps      stepLog
	routing    routing
}

// frame is the running command. EXEC and scripts run others within theirs.
type frame struct {
	command    *command
	args       [][]byte // The command's name comes first. Valid only until the handler returns.
	replyStart reply.Mark
	within     enclosure
	// failure is an error that the handler has answered itself, to keep its writes.
	failure error
	// serving is the blocked client's wait that this run may end, or nil.
	serving *waiter
	// wroteInRun is 1 + the restarts of the transaction when a script first wrote.
	wroteInRun int
}

// enclosure is what a command runs directly within.
type enclosure uint8

const (
	topLevel enclosure = iota
	withinExec
	withinScript
)

func newCall(s *Server) *call {
	c := &call{server: s, tx: s.store.NewTx(), out: reply.NewWriter(&s.replies)}
	c.runHandler = c.handle
	return c
}

func (c *call) attach(client *client) {
	c.client, c.out.RESP3, c.clock = client, client.resp3, c.server.uptime()
	c.tx.SetOrigin(client.id)
	c.tx.Observe(client.outbox.position()) // What it publishes waits for its earlier writes.
}

func (c *call) detach() {
	c.settleTally()
	c.tx.TakePosition() // The next client must not wait for this one's.
	c.client, c.frame = nil, frame{}
	if clear(c.keys[:cap(c.keys)]); cap(c.keys) > 64 {
		c.keys = nil
	}
}

// fail writes an error reply.
func (c *call) fail(err error) {
	text := errorText(err)
	code, _, _ := strings.Cut(text, " ")
	c.server.stats.countError(code)
	c.out.Error(text)
}

// failKeepingWrites answers with an error. The handler then returns nil, and its writes stand.
func (c *call) failKeepingWrites(err error) {
	c.out.Truncate(c.replyStart)
	c.fail(err)
	c.failure = err
}

// flush sends the replies so far, once everything that they depend on is durable.
func (c *call) flush() {
	c.server.messaging.hub.Flush()
	after := c.tx.TakePosition()
	c.client.replication.seen = max(c.client.replication.seen, after)
	if c.client.outbox.dependOn(after); c.out.Mark() == 0 {
		c.tx.Observe(after)
		return
	}
	c.settleTally()
	var ok bool
	c.out, ok = c.client.outbox.send(c.out)
	c.client.closing = c.client.closing || !ok
	c.attach(c.client)
}
