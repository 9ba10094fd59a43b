package command

import (
	"context"
	"time"

	"cairn/server/reply"
	"cairn/storage"
)

// Wait is what a blocking command that has nothing to give asks for.
type Wait struct {
	Keys [][]byte
	// Kind is the type that a key must have for the command to be tried again.
	Kind storage.Type
	// OnAnyChange tries it also when a key is deleted or takes another type.
	OnAnyChange bool
	// RetryEvery, if set, tries it that often even without a write.
	RetryEvery time.Duration
	// Args, if set, replace the command's when it is tried again.
	Args [][]byte

	Timeout time.Duration // 0 is for ever.
	// Until, if set, runs on a goroutine of its own. If it returns true, the wait ends as by
	// a timeout. Its context ends when the wait does.
	Until func(context.Context) bool
	// OnTimeout, if set, writes the reply in place of a null array.
	OnTimeout func(*reply.Writer)
}

// MayBlock is false within EXEC and scripts, where a blocking command answers at once.
func (c *Call) MayBlock() bool { return c.Within == TopLevel }

// Block ends a handler that has written no reply. The handler is run again
// after each write to one of the keys, until it ends in some other way. If the
// time runs out first, or the command may not block, the reply is a null array.
func (c *Call) Block(wait Wait) error {
	if c.MayBlock() {
		c.Wait = &wait
	} else {
		c.Out.NullArray()
	}
	return nil
}
