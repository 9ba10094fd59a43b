package server

import "cairn/server/reply"

// operations is the server's pause, slow log and monitors.
type operations struct{}

// clientOperations is a client's reply mode and flags.
type clientOperations struct{}

// awaitUnpause holds a command back while clients are paused.
func (c *call) awaitUnpause(*command, [][]byte) error { return nil }

// ran follows every command that was run, also within another.
func (c *call) ran(command *command, _ [][]byte, err error) { c.count(command, err) }

// afterRequestOperations follows every request, whose reply begins at start.
func (c *call) afterRequestOperations(reply.Mark) {}

func (c *client) releaseOperations() {}
