package tracking

import (
	"bytes"
	"sync/atomic"

	"cairn/server/command"
	"cairn/server/reply"
	"cairn/storage"
)

// invalidationChannel is where a RESP2 client hears of the keys of those that redirect to it.
const invalidationChannel = "__redis__:invalidate"

// Receiver is a client that can be sent invalidations. Any goroutine may call it, under any lock.
type Receiver interface {
	SpeaksRESP3() bool
	IsSubscriber() bool
	// Push sends what write writes, once the log is durable up to after.
	Push(after storage.Position, write func(*reply.Writer))
}

// Tracker is a client's part in client-side caching. Its zero value does not track.
type Tracker struct {
	id       int64
	receiver Receiver

	options        atomic.Pointer[Options] // Nil while tracking is off.
	redirectBroken atomic.Bool
	cachingGiven   atomic.Bool // CLIENT CACHING has turned the default around for the next command.
	// tracksBlocked carries that choice over to the runs of a blocked command.
	tracksBlocked atomic.Bool
	// lateReads belongs to the goroutine that runs the client's transaction.
	lateReads []lateRead
}

// Options is what CLIENT TRACKING ON asked for. Once given to Enable it is never changed.
type Options struct {
	Redirect                         int64 // 0 for none.
	Broadcast, OptIn, OptOut, NoLoop bool
	Prefixes                         []string // Sorted.
}

// lateRead is a read that follows writes of its own transaction. It is tracked at
// the commit, since those writes must not invalidate it.
type lateRead struct {
	key          []byte
	eventsBefore int
}

// Options is nil while tracking is off. Any goroutine may ask.
func (t *Tracker) Options() *Options { return t.options.Load() }

// Redirect is the id of the client that gets the invalidations: -1 without tracking, and 0 without redirection.
func (t *Tracker) Redirect() int64 {
	if options := t.Options(); options != nil {
		return options.Redirect
	}
	return -1
}

// RedirectBroken reports whether that client was found to be gone.
func (t *Tracker) RedirectBroken() bool { return t.redirectBroken.Load() }

// GiveCaching is CLIENT CACHING: it turns the default of OPTIN or OPTOUT around for the next command.
func (t *Tracker) GiveCaching() { t.cachingGiven.Store(true) }

// CachingGiven reports whether that still holds.
func (t *Tracker) CachingGiven() bool { return t.cachingGiven.Load() }

// EndRequest follows every request of the client.
func (t *Tracker) EndRequest(keepsCaching bool) {
	if len(t.lateReads) > 0 { // Their transaction was dropped.
		t.lateReads = nil
	}
	if !keepsCaching && t.cachingGiven.Load() {
		t.cachingGiven.Store(false)
	}
}

// NoteRead follows a read-only command, while its keys are still locked.
func (table *Table) NoteRead(t *Tracker, c *command.Call) {
	options := t.Options()
	if options == nil || c.Spec.RunsScript { // A script's own calls come here too.
		return
	}
	given := t.cachingGiven.Load()
	tracks := !options.Broadcast && (!options.OptIn || given) && (!options.OptOut || !given)
	if c.Woken {
		tracks = t.tracksBlocked.Load()
	} else if c.Spec.Has(command.Blocking) {
		t.tracksBlocked.Store(tracks)
	}
	if !tracks {
		return
	}
	var room [8][]byte
	keys, events := c.Spec.AppendKeys(room[:0], c.Args), c.Tx.EventCount()
	if events == 0 || c.Within == command.TopLevel {
		table.remember(t.id, keys)
		return
	}
	for _, key := range keys {
		t.lateReads = append(t.lateReads, lateRead{bytes.Clone(key), events})
	}
}

// send tells a tracking client of keys, or with nil of all keys. It needs table.mu.
func (table *Table) send(t *Tracker, keys [][]byte, after storage.Position) {
	receiver, redirect := t.receiver, t.Options().Redirect
	if redirect != 0 {
		if receiver = table.Find(redirect); receiver == nil {
			t.reportBrokenRedirect(redirect, after)
			return
		}
	}
	if !receiver.SpeaksRESP3() && (redirect == 0 || !receiver.IsSubscriber()) {
		return // It would take the message for a reply.
	}
	receiver.Push(after, func(out *reply.Writer) {
		if out.RESP3 {
			out.Push(2)
			out.BulkString("invalidate")
		} else {
			out.Push(3)
			out.BulkStrings("message", invalidationChannel)
		}
		if keys == nil {
			out.Null()
		} else {
			out.Array(len(keys))
		}
		for _, key := range keys {
			out.Bulk(key)
		}
	})
}

func (t *Tracker) reportBrokenRedirect(redirect int64, after storage.Position) {
	t.redirectBroken.Store(true)
	if t.receiver.SpeaksRESP3() {
		t.receiver.Push(after, func(out *reply.Writer) {
			out.Push(2)
			out.IntField("tracking-redir-broken", redirect)
		})
	}
}
