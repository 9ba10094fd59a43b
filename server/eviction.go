package server

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"cairn/codec"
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
	limit, held atomic.Int64 // Of memory. Held leaves out output.
	evicted     atomic.Int64
	due         chan struct{}
}

// clientHoldings is the memory that a client was last seen to hold.
type clientHoldings struct{ input, kept atomic.Int64 }

func (e *eviction) wake() {
	select {
	case e.due <- struct{}{}:
	default:
	}
}

// inputRoom returns where to read to. The client may wait there for long, so it first says what it holds.
func (c *client) inputRoom() []byte {
	e := &c.server.eviction
	if e.held.Load() > e.limit.Load()/2 {
		c.parser.Shrink() // No one is to be closed for the empty buffers of idle clients.
	}
	room := c.parser.Room()
	t, s := &c.transaction, &c.messaging.subscriber
	channels, patterns, shardChannels := c.subscriptionCounts()
	registrations := int64(len(t.watcher.watches) + channels + patterns + shardChannels)
	c.hold(int64(max(0, c.parser.Footprint()-uncountedInputBytes)), t.bytes+t.watcher.nameBytes+s.NameBytes()+registrations*registrationBytes)
	return room
}

func (c *client) hold(input, kept int64) {
	h, e := &c.holdings, &c.server.eviction
	if input == h.input.Load() && kept == h.kept.Load() {
		return
	}
	growth := input - h.input.Swap(input) + kept - h.kept.Swap(kept)
	if e.held.Add(growth) > e.limit.Load() && growth > 0 {
		e.wake()
	}
}

// dropInput is for a client that has ended, though its last replies may wait for long.
func (c *client) dropInput() {
	c.parser = codec.RequestParser{}
	c.hold(0, 0)
}

// prepareEviction must come before the first client.
func (s *Server) prepareEviction() {
	s.eviction.due = make(chan struct{}, 1)
	s.replies.OnCrowded = s.eviction.wake
	s.replies.OnFailure = func(err error) { s.log.Warn("a client's replies cannot be kept, so it will be closed", "error", err) }
	s.limitReplyFiles()
}

// evictClients runs until the server stops.
func (s *Server) evictClients() {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-s.stopping.Done():
			return
		case <-ticker.C:
		case <-s.eviction.due:
		}
		s.evictForMemory()
		s.limitReplyFiles()
		s.evictForFiles()
		time.Sleep(evictionPause)
	}
}

// limitReplyFiles keeps replies from using up the space that writes need, yet lets reads go on when that is gone.
func (s *Server) limitReplyFiles() {
	s.replies.MaxFiles.Store(int64(sharedDescriptors() - s.clients.count()))
	if free, known := s.store.FreeBytes(); known {
		free += s.replies.FileBytes.Load()
		s.replies.MaxFileBytes.Store(max((free-s.store.Space().ReserveBytes)/2, free/8, 1))
	}
}

// evictable leaves out the clients that are on their way out.
func (s *Server) evictable() []*client {
	return s.clients.matching(func(c *client) bool { return !c.interrupted.Load() })
}

// holder is a client and how much it has of something.
type holder struct {
	client *client
	bytes  int64
	idle   time.Duration
}

func holding(c *client, bytes int64) holder { return holder{c, bytes, c.idle()} }

// blame is for unsent replies. A client that is taking its own has little.
func (h holder) blame() float64 { return float64(h.bytes) * (h.idle + evictionPause).Seconds() }

func (s *Server) evictForMemory() {
	var holders []holder
	var total int64
	var spared holder // One request may be of any size.
	for _, c := range s.evictable() {
		input := c.holdings.input.Load()
		if bytes := input + c.holdings.kept.Load() + min(c.outbox.unsentBytes(), heldOutputBytes); bytes > 0 {
			holders, total = append(holders, holding(c, bytes)), total+bytes
		}
		if input > spared.bytes && c.idle() < stalledAfter {
			spared = holding(c, input)
		}
	}
	excess := total - spared.bytes - s.eviction.limit.Load()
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
		if excess > 0 && h.bytes > 0 && !h.client.lastPublished().noEvict {
			s.evict(h, "clients hold more memory than maxmemory-clients")
			excess -= h.bytes
		}
	}
}

// evictForFiles acts at half of what replies may take, so that the next reply finds room.
func (s *Server) evictForFiles() {
	files, bytes := s.replies.Excess()
	if files <= 0 && bytes <= 0 {
		return
	}
	var holders []holder
	var total int64
	for _, c := range s.evictable() {
		if unsent := c.outbox.unsentBytes(); unsent > unlimitedBytes {
			holders, total = append(holders, holding(c, unsent)), total+unsent
		}
	}
	bytes = total - s.replies.MaxFileBytes.Load()/2 // Replies that are still being built are no reader's fault.
	if len(holders) == 1 && holders[0].idle < stalledAfter && s.replies.FileBytes.Load() <= total {
		return // It is in nobody's way.
	}
	slices.SortFunc(holders, func(a, b holder) int { return cmp.Compare(b.blame(), a.blame()) })
	for _, h := range holders {
		if files > 0 || bytes > 0 {
			s.evict(h, "unsent replies take too much of the disk or too many files")
			files, bytes = files-1, bytes-h.bytes
		}
	}
}

func (s *Server) evict(h holder, cause string) {
	s.eviction.evicted.Add(1)
	s.log.Warn("closing a client", "address", h.client.conn.RemoteAddr().String(), "bytes", h.bytes, "cause", cause)
	h.client.operations.killed.Store(true)
	h.client.interrupt(0)
}
