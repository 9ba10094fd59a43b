package server

import (
	"bufio"
	"bytes"
	"io"
	"math"
	"os"
	"time"

	"cairn/dump"
	"cairn/storage"
	"cairn/types"
)

// stagingTime is how long a staged value awaits its commit.
const stagingTime = 10 * time.Minute

func init() {
	const restores = write | denyOOM | asking
	replaced, dangerous := firstKey(keyOW|keyUpdate), []string{"dangerous"}
	register("generic", []command{
		{name: "cairn.part", arity: -1, flags: noScript | noMulti | skipMonitor, categories: []string{"keyspace", "write", "dangerous"}, run: receivePart,
			usage: "[bytes]", summary: "Takes a part of a long value from another cairn's MIGRATE. Alone, it begins a value and names the server's mode."},
		{name: "cairn.stage", arity: -3, flags: restores | noScript | noMulti, keys: replaced, categories: dangerous, run: onlyInCluster(stageKey),
			usage: "key token [serialized-value]", summary: "Holds a key from another node's MIGRATE, unseen, until its commit."},
		{name: "cairn.commit", arity: -4, flags: restores | noScript | noMulti, keys: replaced, event: "restore", categories: dangerous, run: onlyInCluster(commitKey),
			usage: "key token ttl [REPLACE]", summary: "Makes a staged key visible. A token works once."},
	})
}

// payloadParts is the long payload that a client is sending, in a file without a name.
type payloadParts struct{ file *os.File }

func (p *payloadParts) discard() {
	if p.file != nil {
		_ = p.file.Close() // Nothing in it is wanted.
		p.file = nil
	}
}

func (p *payloadParts) add(dir string, part []byte) (err error) {
	if p.file == nil {
		if p.file, err = os.CreateTemp(dir, "payload-"); err != nil {
			return err
		}
		if err := os.Remove(p.file.Name()); err != nil {
			return err
		}
	}
	_, err = p.file.Write(part)
	return err
}

func receivePart(c *call) error {
	switch len(c.args) {
	case 1:
		c.client.parts.discard()
		c.out.Status(c.server.store.Mode().String())
		return nil
	case 2:
		c.out.OK()
		return c.client.parts.add(c.server.store.ScratchDir(), c.args[1])
	}
	return c.command.errArity()
}

// readPayload fills a draft from an argument, or if that is empty from the parts sent before it.
func (c *call) readPayload(draft storage.Key, payload []byte) error {
	const bufferBytes = 256 << 10
	limit := c.server.config.Load().ProtoMaxBulkLen
	if file := c.client.parts.file; file != nil && len(payload) == 0 {
		return payloadError(dump.StreamPayload(draft, bufio.NewReaderSize(io.NewSectionReader(file, 0, math.MaxInt64), bufferBytes), limit))
	}
	return payloadError(dump.ReadPayload(draft, payload, limit))
}

func stageKey(c *call) error {
	if len(c.args) > 4 {
		return c.command.errArity()
	}
	name, draft := c.args[1], c.tx.Draft()
	if len(c.args) == 4 {
		if err := c.readPayload(draft, c.args[3]); err != nil {
			return err
		}
	}
	deadline := c.server.store.Now() + stagingTime.Milliseconds()
	c.tx.KeyIn(storage.TicketDB, name).SetBytes(types.TypeString, c.args[2], deadline)
	if staged := c.tx.KeyIn(storage.StagedDB, name); draft.Exists() {
		// A ticket without a value deletes the key, so the value has to outlast it.
		draft.SetDeadline(deadline + stagingTime.Milliseconds())
		draft.MoveTo(staged, "")
	} else {
		staged.Delete()
	}
	c.out.OK()
	return nil
}

func commitKey(c *call) error {
	name, replace := c.args[1], len(c.args) == 5
	if len(c.args) > 5 || replace && !is(c.args[4], "REPLACE") {
		return errSyntax
	}
	lifetime, err := parseIntBetween(c.args[3], 0, math.MaxInt64, replyError("ERR Invalid TTL value, must be >= 0"))
	if err != nil {
		return err
	}
	ticket := c.tx.KeyIn(storage.TicketDB, name)
	if token := ticket.Bytes(); !ticket.Exists() || !bytes.Equal(token.Slice(0, token.Len()), c.args[2]) {
		return replyError("ERR The key is not staged under this token")
	}
	ticket.Delete()
	key, staged := c.tx.Key(name), c.tx.KeyIn(storage.StagedDB, name)
	if key.Exists() && !replace {
		staged.Delete()
		c.failKeepingWrites(errBusyKey)
		return nil
	}
	c.out.OK()
	c.tx.KeyIn(storage.DepartureDB, name).Delete()
	if staged.Exists() {
		staged.SetDeadline(0)
		c.tx.Select(storage.StagedDB)
		types.Sweep(c.tx, name) // Files it anew, without the staging's deadline.
		c.tx.Select(0)
	}
	if !staged.Exists() {
		key.Delete()
		return nil
	}
	if lifetime != 0 {
		staged.SetDeadline(c.tx.Now() + min(lifetime, math.MaxInt64-c.tx.Now()))
	}
	claimKey(key, replace)
	staged.MoveTo(key, "")
	return nil
}
