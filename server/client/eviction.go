package client

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"cairn/conf"
	"cairn/server/session"
	"cairn/server/transport"
)

const (
	// uncountedInputBytes of an input buffer are part of what any connection costs.
	uncountedInputBytes = 4 << 10
	// heldOutputBytes is about how much of a client's unsent output lies in memory outside the replies' budget.
	heldOutputBytes = 128 << 10
	// registrationBytes is what a watched key or a subscription takes besides its name.
	registrationBytes = 256
	// stalledAfter this long without traffic, a client loses its right to one oversized request or reply.
	stalledAfter = 10 * time.Second
	// evictionPause bounds the share of time that goes to looking at all clients.
	evictionPause = 5 * time.Millisecond
)

// eviction keeps all clients together within their share of memory, of the disk
// and of file descriptors, by closing those that hold the most.
type eviction struct {
	limit, held atomic.Int64 // The bytes that clients may hold, and do hold besides their unsent output.
	due         chan struct{}
}

// Configure follows each change of the settings.
func (d *Door) Configure(config *conf.Config) { d.eviction.limit.Store(config.ClientMemoryBytes()) }

func (e *eviction) wake() {
	select {
	case e.due <- struct{}{}:
	default:
	}
}

// Room first says what the client holds, since it may then wait for input for long.
func (c *client) Room() []byte {
	e := &c.door.eviction
	if e.held.Load() > e.limit.Load()/2 {
		c.parser.Shrink() // No one is to be closed for the empty buffers of idle clients.
	}
	room := c.parser.Room()
	watched, watchedBytes := c.Watcher.Size()
	channels, patterns, shardChannels := c.Subscriptions()
	registrations := int64(watched + channels + patterns + shardChannels)
	c.hold(int64(max(0, c.parser.Footprint()-uncountedInputBytes)), c.Queue.Bytes()+watchedBytes+c.Subscriber.NameBytes()+registrations*registrationBytes)
	return room
}

func (c *client) hold(input, kept int64) {
	h, e := &c.Holdings, &c.door.eviction
	if input == h.Input.Load() && kept == h.Kept.Load() {
		return
	}
	growth := input - h.Input.Swap(input) + kept - h.Kept.Swap(kept)
	if e.held.Add(growth) > e.limit.Load() && growth > 0 {
		e.wake()
	}
}

// prepareEviction must come before the first client.
func (d *Door) prepareEviction() {
	d.eviction.due = make(chan struct{}, 1)
	d.executor.Replies.OnCrowded = d.eviction.wake
	d.executor.Replies.OnFailure = func(err error) {
		d.executor.Log.Warn("a client's replies cannot be kept, so it will be closed", "error", err)
	}
	d.limitReplyFiles()
}

// limitReplyFiles keeps replies from using up the space that writes need, yet lets reads go on when that is gone.
func (d *Door) limitReplyFiles() {
	d.executor.Replies.MaxFiles.Store(int64(sharedDescriptors() - d.executor.Sessions.Count()))
	if free, known := d.executor.Store.FreeBytes(); known {
		free += d.executor.Replies.FileBytes.Load()
		d.executor.Replies.MaxFileBytes.Store(max((free-d.executor.Store.Space().ReserveBytes)/2, free/8, 1))
	}
}

// evictable leaves out the clients that are on their way out.
func (d *Door) evictable() []*session.Session {
	return d.executor.Sessions.All(func(c *session.Session) bool { return !c.Conn.Interrupted() })
}

// holder is a client and how much it has of something.
type holder struct {
	client *session.Session
	bytes  int64
	idle   time.Duration
}

func holding(c *session.Session, bytes int64) holder { return holder{c, bytes, c.Conn.Idle()} }

// blame ranks a client for closing: its unsent bytes, times how long it has taken none of them.
func (h holder) blame() float64 { return float64(h.bytes) * (h.idle + evictionPause).Seconds() }

func (d *Door) evictForMemory() {
	var holders []holder
	var total int64
	var spared holder // One request may be of any size.
	for _, c := range d.evictable() {
		input := c.Holdings.Input.Load()
		if bytes := input + c.Holdings.Kept.Load() + min(c.Conn.UnsentBytes(), heldOutputBytes); bytes > 0 {
			holders, total = append(holders, holding(c, bytes)), total+bytes
		}
		if input > spared.bytes && c.Conn.Idle() < stalledAfter {
			spared = holding(c, input)
		}
	}
	excess := total - spared.bytes - d.eviction.limit.Load()
	if excess <= 0 {
		return
	}
	for i := range holders {
		if holders[i].client == spared.client {
			holders[i].bytes -= spared.bytes
		}
	}
	slices.SortFunc(holders, func(a, b holder) int { return cmp.Or(cmp.Compare(b.bytes, a.bytes), cmp.Compare(b.idle, a.idle)) })
	for _, h := range holders {
		if excess > 0 && h.bytes > 0 && !h.client.Published().NoEvict {
			d.evict(h, "clients hold more memory than maxmemory-clients")
			excess -= h.bytes
		}
	}
}

// evictForFiles acts at half of what replies may take, so that the next reply finds room.
func (d *Door) evictForFiles() {
	files, bytes := d.executor.Replies.Excess()
	if files <= 0 && bytes <= 0 {
		return
	}
	var holders []holder
	var total int64
	for _, c := range d.evictable() {
		if unsent := c.Conn.UnsentBytes(); unsent > transport.UnlimitedBytes {
			holders, total = append(holders, holding(c, unsent)), total+unsent
		}
	}
	bytes = total - d.executor.Replies.MaxFileBytes.Load()/2 // Replies that are still being built are no reader's fault.
	if len(holders) == 1 && holders[0].idle < stalledAfter && d.executor.Replies.FileBytes.Load() <= total {
		return // It is in nobody's way.
	}
	slices.SortFunc(holders, func(a, b holder) int { return cmp.Compare(b.blame(), a.blame()) })
	for _, h := range holders {
		if files > 0 || bytes > 0 {
			d.evict(h, "unsent replies take too much of the disk or too many files")
			files, bytes = files-1, bytes-h.bytes
		}
	}
}

func (d *Door) evict(h holder, cause string) {
	d.executor.Stats.EvictedClients.Add(1)
	d.executor.Log.Warn("closing a client", "address", h.client.Conn.Peer().String(), "bytes", h.bytes, "cause", cause)
	h.client.Kill()
}
