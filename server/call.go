package server

import (
	"bytes"
	"fmt"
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
	server  *Server
	client  *client
	tx      *storage.Tx
	out     *reply.Writer
	command *command
	args    [][]byte // The command's name comes first. Valid only until the handler returns.

	replyStart reply.Mark
	keys       [][]byte
	runHandler func() error // c.handle, bound once.
	clock      time.Duration
	tally      tally
}

func newCall(s *Server) *call {
	c := &call{server: s, tx: s.store.NewTx(), out: reply.NewWriter(&s.replies)}
	c.runHandler = c.handle
	return c
}

func (c *call) attach(client *client) {
	c.client, c.out.RESP3, c.clock = client, client.resp3, c.server.uptime()
}

func (c *call) detach() {
	c.settleTally()
	c.client, c.args = nil, nil
	if clear(c.keys[:cap(c.keys)]); cap(c.keys) > 64 {
		c.keys = nil
	}
}

// dispatch runs one command of a client, and writes its reply.
func (c *call) dispatch(args [][]byte) {
	command, err := findCommand(args)
	if err != nil {
		c.reject(command, args, err)
		return
	}
	c.command, c.args, c.replyStart = command, args, c.out.Mark()
	if command.usesStore() {
		c.keys = command.appendKeys(c.keys[:0], args)
		err = c.tx.Run(command.access(), c.client.db, c.keys, c.runHandler)
	} else {
		err = command.run(c)
	}
	if err != nil {
		c.out.Truncate(c.replyStart)
		c.fail(err)
	}
	c.count(command, err)
}

func (c *call) handle() error {
	c.out.Truncate(c.replyStart)
	c.tx.SetEvent(c.command.event)
	return c.command.run(c)
}

// reject answers a command that was not run. Command is nil for an unknown one.
func (c *call) reject(command *command, args [][]byte, err error) {
	// A web page can make a browser post to a local port, with commands in the body.
	if command == nil && (is(args[0], "POST") || is(args[0], "HOST:")) {
		c.server.log.Warn("closing a client that speaks HTTP", "address", c.client.conn.RemoteAddr().String())
		c.client.closing = true
		return
	}
	if command != nil {
		c.server.stats.commands[command.index].rejected.Add(1)
	}
	c.fail(err)
}

// fail writes an error reply.
func (c *call) fail(err error) {
	text := errorText(err)
	code, _, _ := strings.Cut(text, " ")
	c.server.stats.countError(code)
	c.out.Error(text)
}

// flush sends the replies so far, once everything that they depend on is durable.
func (c *call) flush() {
	after := c.tx.TakePosition()
	if c.out.Mark() == 0 {
		return
	}
	c.settleTally()
	var ok bool
	c.out, ok = c.client.outbox.send(c.out, after)
	c.client.closing = c.client.closing || !ok
	c.attach(c.client)
}

// findCommand returns the row that args ask for. With an error about arity it
// returns the row too.
func findCommand(args [][]byte) (*command, error) {
	found := lookup(commandsByName, args[0])
	if found == nil {
		return nil, unknownCommand(args)
	}
	if found.subcommandsByName != nil && len(args) > 1 {
		parent := found
		if found = lookup(parent.subcommandsByName, args[1]); found == nil {
			return nil, errorf("ERR unknown subcommand '%s'. Try %s HELP.", quoteArg(args[1], 128), strings.ToUpper(parent.name))
		}
	}
	if n := len(args); n != found.arity && (found.arity > 0 || n < -found.arity) {
		return found, found.errArity()
	}
	return found, nil
}

func unknownCommand(args [][]byte) error {
	const shownBytes = 128
	text := fmt.Sprintf("ERR unknown command '%s'", quoteArg(args[0], shownBytes))
	var shown []byte
	for _, arg := range args[1:] {
		if len(shown) >= shownBytes {
			break
		}
		shown = fmt.Appendf(shown, "'%s' ", quoteArg(arg, shownBytes-len(shown)))
	}
	if len(args) > 1 {
		text += ", with args beginning with: " + string(shown)
	}
	return replyError(text)
}

// quoteArg is an argument as Redis repeats it in an error: up to its first zero
// byte, and no longer than limit.
func quoteArg(arg []byte, limit int) []byte {
	arg, _, _ = bytes.Cut(arg[:min(limit, len(arg))], []byte{0})
	return arg
}
