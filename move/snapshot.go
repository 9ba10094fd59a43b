package move

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"

	"cairn/codec/movewire"
	"cairn/dump"
	"cairn/dump/obstacle"
	"cairn/replication/psync"
)

const (
	// longPayloadBytes and more pass through a file, and are sent in parts.
	longPayloadBytes = 1 << 20
	// handOverBytes of a snapshot are given to the lanes at a time.
	handOverBytes = 64 << 10
)

var restoreWords = [...][]byte{[]byte("RESTORE"), []byte("REPLACE"), []byte("ABSTTL")}

// Load replaces the keys that came from this shard with those of its snapshot.
func (f *feed) Load(snapshot *psync.Snapshot) error {
	return f.gated(func() error {
		if f.hasKeys {
			f.Notice(fmt.Sprintf("%s cannot go on from where its shard was, so that shard is copied anew.", f.view().primary.Primary))
		}
		f.history, f.offset, f.db = history{Node: f.node, Run: f.run, ID: snapshot.Position.ID}, 0, 0
		f.vouched.Store(0)
		f.update(func(state *shardState) { state.copied = 0 })
		if err := f.dropAll(); err != nil {
			return err
		}
		f.hasKeys = true
		c := copier{feed: f, payload: payload{dir: f.SpoolDir}}
		defer c.payload.reset()
		aux, err := dump.Splitter{Payload: &c.payload, Key: c.restore, Tell: c.tell}.Split(snapshot.In)
		if err = cmp.Or(err, c.handOver()); err != nil {
			return fmt.Errorf("the snapshot: %w", err)
		}
		if err := snapshot.End(); err != nil {
			return err
		}
		if f.db, err = strconv.Atoi(cmp.Or(aux["repl-stream-db"], "0")); err != nil {
			return fmt.Errorf("the snapshot's repl-stream-db: %w", err)
		}
		f.offset = snapshot.Position.Offset
		f.markPartial(false)
		f.librariesChanged.Store(true)
		return f.handOver()
	})
}

// copier sends the keys of one snapshot.
type copier struct {
	*feed
	payload  payload
	deadline []byte
	// So many keys and bytes have yet to be handed over.
	heldKeys, heldBytes int
}

// restore sends the key whose value has just been written to the payload.
func (c *copier) restore(db int, name []byte, deadline int64) error {
	defer c.payload.reset()
	if db >= c.target.databases {
		return c.target.lacksDatabase(db, name).Refusal()
	}
	c.db, c.deadline = db, strconv.AppendInt(c.deadline[:0], deadline, 10)
	c.heldKeys, c.heldBytes = c.heldKeys+1, c.heldBytes+len(name)+len(c.payload.bytes)+len("RESTORE REPLACE ABSTTL")
	lane, args := c.target.laneFor(name), [][]byte{restoreWords[0], name, c.deadline, c.payload.bytes, restoreWords[1], restoreWords[2]}
	if c.payload.file != nil {
		var alone movewire.Batch
		alone.Add(c.header(movewire.Run), args...)
		return c.target.lanes[lane].applyLong(c.ctx, alone, c.payload.file)
	}
	c.send(lane, c.header(movewire.Run), args...)
	c.reachUnfinished()
	if c.heldBytes < handOverBytes {
		return nil
	}
	return c.handOver()
}

func (c *copier) handOver() error {
	c.keys.Add(int64(c.heldKeys))
	c.update(func(state *shardState) { state.copied += int64(c.heldKeys) })
	c.heldKeys, c.heldBytes = 0, 0
	return c.feed.handOver()
}

func (c *copier) tell(o obstacle.Obstacle) error {
	switch {
	case c.LeaveOut != nil:
		o.MayRepeat = true // The key may come again, from another shard or snapshot.
		return c.LeaveOut(o)
	case o.Remedy == obstacle.NoneNeeded:
		c.Notice(fmt.Sprintf("Leaving out %s: %s.", o.Cause, o))
		return nil
	}
	return o.Refusal()
}

// payload holds one value: in memory, or if it is long in a file without a name.
type payload struct {
	dir   string
	bytes []byte
	file  *os.File
}

func (p *payload) Write(b []byte) (n int, err error) {
	if p.file != nil {
		return p.file.Write(b)
	}
	if p.bytes = append(p.bytes, b...); len(p.bytes) < longPayloadBytes {
		return len(b), nil
	}
	if p.file, err = os.CreateTemp(p.dir, "payload"); err != nil {
		return 0, err
	}
	_, err = p.file.Write(p.bytes)
	p.bytes = p.bytes[:0]
	return len(b), errors.Join(err, os.Remove(p.file.Name()))
}

func (p *payload) reset() {
	if p.file != nil {
		_ = p.file.Close() // Its content has been sent, or is not wanted.
	}
	p.bytes, p.file = p.bytes[:0], nil
}
