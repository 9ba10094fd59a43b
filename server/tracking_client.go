package server

import (
	"bytes"
	"strings"
	"sync/atomic"

	"cairn/storage"
)

// invalidationChannel is where a RESP2 client hears of the keys of those that redirect to it.
const invalidationChannel = "__redis__:invalidate"

// tracker is a client's part in client-side caching.
type tracker struct {
	options        atomic.Pointer[trackingOptions] // Nil while tracking is off.
	redirectBroken atomic.Bool
	cachingGiven   atomic.Bool // CLIENT CACHING has turned the default around for the next command.
	// tracksBlocked carries that choice over to the runs of a blocked command.
	tracksBlocked atomic.Bool
	// lateReads belongs to the goroutine that runs the client's transaction.
	lateReads []lateRead
}

// trackingOptions is what CLIENT TRACKING ON asked for. Once published it is never changed.
type trackingOptions struct {
	redirect                         int64 // 0 for none.
	broadcast, optIn, optOut, noLoop bool
	prefixes                         []string // Sorted.
}

// lateRead is a read that follows writes of its own transaction. It is tracked at
// the commit, since those writes must not invalidate it.
type lateRead struct {
	key          []byte
	eventsBefore int
}

// trackRead follows a read-only command, while its keys are still locked.
func (c *call) trackRead() {
	t := &c.client.messaging.tracker
	options := t.options.Load()
	if options == nil || c.command.group == "scripting" { // A script's own calls come here too.
		return
	}
	given := t.cachingGiven.Load()
	tracks := !options.broadcast && (!options.optIn || given) && (!options.optOut || !given)
	if c.serving != nil {
		tracks = t.tracksBlocked.Load()
	} else if c.command.flags&blocking != 0 {
		t.tracksBlocked.Store(tracks)
	}
	if !tracks {
		return
	}
	var room [8][]byte
	keys, events := c.command.appendKeys(room[:0], c.args), c.tx.EventCount()
	if events == 0 || c.within == topLevel {
		c.server.messaging.tracking.remember(c.client.id, keys)
		return
	}
	for _, key := range keys {
		t.lateReads = append(t.lateReads, lateRead{bytes.Clone(key), events})
	}
}

func (c *call) endTrackedRequest(command *command) {
	t := &c.client.messaging.tracker
	if len(t.lateReads) > 0 { // Their transaction was dropped.
		t.lateReads = nil
	}
	if t.cachingGiven.Load() && !c.client.transaction.open && (command == nil || !strings.HasPrefix(command.fullName, "client|")) {
		t.cachingGiven.Store(false)
	}
}

// sendInvalidation tells a tracking client of keys, or with nil of all keys. It
// needs the tracking table's lock.
func (c *client) sendInvalidation(keys [][]byte, after storage.Position) {
	t, receiver := &c.messaging.tracker, c
	redirect := t.options.Load().redirect
	if redirect != 0 {
		if receiver = c.server.clients.find(redirect); receiver == nil {
			c.reportBrokenRedirect(redirect, after)
			return
		}
	}
	resp3 := receiver.SpeaksRESP3()
	if !resp3 && (redirect == 0 || !receiver.isSubscriber()) {
		return // It would take the message for a reply.
	}
	out := c.server.spareWriter()
	if out.RESP3 = resp3; resp3 {
		out.Push(2)
		out.BulkString("invalidate")
	} else {
		out.Push(3)
		out.BulkString("message")
		out.BulkString(invalidationChannel)
	}
	if keys == nil {
		out.Null()
	} else {
		out.Array(len(keys))
	}
	for _, key := range keys {
		out.Bulk(key)
	}
	receiver.outbox.pushWriter(out, after)
}

func (c *client) reportBrokenRedirect(redirect int64, after storage.Position) {
	if c.messaging.tracker.redirectBroken.Store(true); !c.SpeaksRESP3() {
		return
	}
	out := c.server.spareWriter()
	out.RESP3 = true
	out.Push(2)
	out.BulkString("tracking-redir-broken")
	out.Int64(redirect)
	c.outbox.pushWriter(out, after)
}
