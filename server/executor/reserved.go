package executor

import "cairn/server/command"

// ErrReserved is the answer to a write while the store is reserved.
const ErrReserved command.Error = "READONLY This server is the target of a cairn move, and takes writes once that is finished or abandoned."

// NewReplayer returns a replayer whose commands share the client's session, and with it what the client
// has sent in parts. It changes the session's database.
func (c *Call) NewReplayer() Replayer {
	r := c.Executor.NewReplayer()
	r.call.Session = c.Session
	return r
}
