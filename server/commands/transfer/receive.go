package transfer

import (
	"bufio"
	"bytes"
	"io"
	"math"
	"os"
	"time"

	"cairn/dump"
	"cairn/safefile"
	"cairn/server/command"
	"cairn/server/executor"
	"cairn/server/migrate"
	"cairn/server/session"
	"cairn/storage"
	"cairn/types/kinds"
	"cairn/types/str"
)

// stagingTime is how long a staged value awaits its commit.
const stagingTime = 10 * time.Minute

func receiveRows() []command.Spec {
	const restores = command.Write | command.DenyOOM | command.Asking
	replaced, dangerous := command.FirstKey(command.KeyOW|command.KeyUpdate), []string{"dangerous"}
	return command.Group("generic", []command.Spec{
		{Name: "cairn.part", Arity: -1, Flags: command.NoScript | command.NoMulti | command.SkipMonitor,
			Categories: []string{"keyspace", "write", "dangerous"}, Run: executor.Bind(receivePart),
			Usage: "[bytes]", Summary: "Takes a part of a long value from another cairn's MIGRATE. Alone, it begins a value and names the server's mode."},
		{Name: "cairn.stage", Arity: -3, Flags: restores | command.NoScript | command.NoMulti, Keys: replaced, Categories: dangerous,
			Run:  command.OnlyInCluster(executor.Bind(stageKey)),
			Echo: command.EchoedWithin, Usage: "key token [serialized-value]", Summary: "Holds a key from another node's MIGRATE, unseen, until its commit."},
		{Name: "cairn.commit", Arity: -4, Flags: restores | command.NoScript | command.NoMulti, Keys: replaced, Event: "restore", Categories: dangerous,
			Run:  command.OnlyInCluster(executor.Bind(commitKey)),
			Echo: command.EchoResultAt(1), Usage: "key token ttl [REPLACE]", Summary: "Makes a staged key visible. A token works once."},
	})
}

// payloadParts is the long payload that a client is sending, in a file without a name.
type payloadParts struct{ file *os.File }

func (p *payloadParts) Release() {
	if p.file != nil {
		_ = p.file.Close() // Nothing in it is wanted.
		p.file = nil
	}
}

func (p *payloadParts) add(dir string, part []byte) (err error) {
	if p.file == nil {
		if p.file, err = safefile.Nameless(dir); err != nil {
			return err
		}
	}
	_, err = p.file.Write(part)
	return err
}

func receivePart(c *executor.Call) error {
	switch len(c.Args) {
	case 1:
		session.Attached[payloadParts](c.Session).Release()
		c.Out.Status(c.Store.Mode().String())
		return nil
	case 2:
		c.Out.OK()
		return session.Attached[payloadParts](c.Session).add(c.Store.ScratchDir(), c.Args[1])
	}
	return c.Spec.ErrArity()
}

// readPayload fills a draft from an argument, or if that is empty from the parts sent before it.
func readPayload(c *executor.Call, draft storage.Key, payload []byte) error {
	const bufferBytes = 256 << 10
	limit := c.Config().ProtoMaxBulkLen
	if file := session.Attached[payloadParts](c.Session).file; file != nil && len(payload) == 0 {
		return payloadError(dump.StreamPayload(draft, bufio.NewReaderSize(io.NewSectionReader(file, 0, math.MaxInt64), bufferBytes), limit))
	}
	return payloadError(dump.ReadPayload(draft, payload, limit))
}

func stageKey(c *executor.Call) error {
	if len(c.Args) > 4 {
		return c.Spec.ErrArity()
	}
	name, draft := c.Args[1], c.Tx.Draft()
	if len(c.Args) == 4 {
		if err := readPayload(c, draft, c.Args[3]); err != nil {
			return err
		}
	}
	deadline := c.Store.Now() + stagingTime.Milliseconds()
	c.Tx.KeyIn(migrate.TicketDB, name).SetBytes(str.Type, c.Args[2], deadline)
	if staged := c.Tx.KeyIn(migrate.StagedDB, name); draft.Exists() {
		// A ticket without a value deletes the key, so the value has to outlast it.
		draft.SetDeadline(deadline + stagingTime.Milliseconds())
		draft.MoveTo(staged, "")
	} else {
		staged.Delete()
	}
	c.Out.OK()
	return nil
}

func commitKey(c *executor.Call) error {
	name, replace := c.Args[1], len(c.Args) == 5
	if len(c.Args) > 5 || replace && !command.Is(c.Args[4], "REPLACE") {
		return command.ErrSyntax
	}
	lifetime, err := command.ParseIntBetween(c.Args[3], 0, math.MaxInt64, command.Error("ERR Invalid TTL value, must be >= 0"))
	if err != nil {
		return err
	}
	ticket := c.Tx.KeyIn(migrate.TicketDB, name)
	if token := ticket.Bytes(); !ticket.Exists() || !bytes.Equal(token.Slice(0, token.Len()), c.Args[2]) {
		return command.Error("ERR The key is not staged under this token")
	}
	ticket.Delete()
	key, staged := c.Tx.Key(name), c.Tx.KeyIn(migrate.StagedDB, name)
	if key.Exists() && !replace {
		staged.Delete()
		c.FailKeepingWrites(errBusyKey)
		return nil
	}
	c.Out.OK()
	c.Tx.KeyIn(migrate.DepartureDB, name).Delete()
	if staged.Exists() {
		staged.SetDeadline(0)
		c.Tx.Select(migrate.StagedDB)
		kinds.Sweep(c.Tx, name) // Files it anew, without the staging's deadline.
		c.Tx.Select(0)
	}
	if !staged.Exists() {
		key.Delete()
		return nil
	}
	if lifetime != 0 {
		staged.SetDeadline(c.Tx.Now() + min(lifetime, math.MaxInt64-c.Tx.Now()))
	}
	command.ClaimKey(key, replace)
	staged.MoveTo(key, "")
	return nil
}
