// Package pubsub keeps who is subscribed to what, and hands each message to its receivers.
package pubsub

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"cairn/codec"
	"cairn/storage"
)

// Kind is what a subscription names.
type Kind uint8

// Each kind has names of its own.
const (
	Channel Kind = iota
	Pattern
	ShardChannel
	kinds
)

// Receiver takes a subscriber's messages.
type Receiver interface {
	SpeaksRESP3() bool
	// Receive is given whole messages. It must neither wait nor keep the bytes.
	Receive(encoded []byte, after storage.Position)
}

// Subscriber is one connection's subscriptions.
type Subscriber struct {
	Receiver  Receiver
	places    [kinds]map[string]int // Its index among each topic's subscribers. Guarded by Hub.mu.
	counts    [kinds]atomic.Int64
	nameBytes atomic.Int64
}

// nameCopies is how often a subscription's name may be held: by its subscriber and by its topic.
const nameCopies = 2

// NameBytes is the memory that the names of its subscriptions take.
func (s *Subscriber) NameBytes() int64 { return nameCopies * s.nameBytes.Load() }

// Count is the number of subscriptions of a kind. Any goroutine may ask.
func (s *Subscriber) Count(kind Kind) int { return int(s.counts[kind].Load()) }

// Active reports whether there is any subscription. Any goroutine may ask.
func (s *Subscriber) Active() bool {
	return s.Count(Channel)+s.Count(Pattern)+s.Count(ShardChannel) > 0
}

// Hub is a server's subscriptions. Its zero value is ready for use.
type Hub struct {
	active    atomic.Int64
	nameBytes atomic.Int64 // Of all subscribers.
	holding   atomic.Bool  // The run is not empty.

	// mu is held for a whole delivery, so all subscribers see messages in one order.
	mu     sync.Mutex
	topics [kinds]map[string]*topic
	run    run
}

type topic struct {
	name        []byte
	subscribers []*Subscriber
}

// Subscribers is how many have a subscription.
func (h *Hub) Subscribers() int64 { return h.active.Load() }

// NameBytesWith is the memory that the names of all subscriptions would take with some more.
func (h *Hub) NameBytesWith(names [][]byte) int64 {
	bytes := h.nameBytes.Load()
	for _, name := range names {
		bytes += int64(len(name))
	}
	return nameCopies * bytes
}

// Subscribe adds a subscription, unless s has it. No message is delivered until confirm has returned.
func (h *Hub) Subscribe(s *Subscriber, kind Kind, name string, confirm func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.handOver()
	defer confirm()
	if _, has := s.places[kind][name]; has {
		return
	}
	if h.topics[kind] == nil {
		h.topics[kind] = map[string]*topic{}
	}
	if s.places[kind] == nil {
		s.places[kind] = map[string]int{}
	}
	t := h.topics[kind][name]
	if t == nil {
		t = &topic{name: []byte(name)}
		h.topics[kind][name] = t
	}
	if !s.Active() {
		h.active.Add(1)
	}
	s.places[kind][name], t.subscribers = len(t.subscribers), append(t.subscribers, s)
	s.counts[kind].Add(1)
	s.nameBytes.Add(int64(len(name)))
	h.nameBytes.Add(int64(len(name)))
}

// Unsubscribe removes a subscription, if s has it.
func (h *Hub) Unsubscribe(s *Subscriber, kind Kind, name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.handOver()
	place, has := s.places[kind][name]
	if !has {
		return
	}
	t := h.topics[kind][name]
	last := len(t.subscribers) - 1
	moved := t.subscribers[last]
	t.subscribers[place], moved.places[kind][name] = moved, place
	if t.subscribers = slices.Delete(t.subscribers, last, last+1); last == 0 {
		delete(h.topics[kind], name)
	}
	delete(s.places[kind], name)
	s.nameBytes.Add(-int64(len(name)))
	h.nameBytes.Add(-int64(len(name)))
	if s.counts[kind].Add(-1) == 0 {
		s.places[kind] = nil // A map never shrinks.
	}
	if !s.Active() && h.active.Add(-1) == 0 {
		clear(h.topics[:])
	}
}

// UnsubscribeAll removes the subscriptions of every kind.
func (h *Hub) UnsubscribeAll(s *Subscriber) {
	for kind := Channel; kind < kinds && s.Active(); kind++ {
		for _, name := range h.Subscriptions(s, kind) {
			h.Unsubscribe(s, kind, name)
		}
	}
}

// Subscriptions lists what s has of a kind, in order.
func (h *Hub) Subscriptions(s *Subscriber, kind Kind) []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Sorted(maps.Keys(s.places[kind]))
}

// Names lists the names of a kind that have subscribers. They must not be changed.
func (h *Hub) Names(kind Kind) [][]byte {
	h.mu.Lock()
	defer h.mu.Unlock()
	names := make([][]byte, 0, len(h.topics[kind]))
	for _, t := range h.topics[kind] {
		names = append(names, t.name)
	}
	return names
}

// CountNames is the length of Names.
func (h *Hub) CountNames(kind Kind) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.topics[kind])
}

// CountSubscribers is the number of subscriptions to exactly one name.
func (h *Hub) CountSubscribers(kind Kind, name []byte) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	if t := h.topics[kind][string(name)]; t != nil {
		return len(t.subscribers)
	}
	return 0
}

// CountReceivers is how many deliveries a message would make now.
func (h *Hub) CountReceivers(m storage.Message) (receivers int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.match(m, func(_ Kind, t *topic) { receivers += len(t.subscribers) })
	return receivers
}

// match visits the topics that a message belongs to. It needs h.mu.
func (h *Hub) match(m storage.Message, visit func(Kind, *topic)) {
	kind := Channel
	if m.Sharded {
		kind = ShardChannel
	}
	if t := h.topics[kind][string(m.Channel)]; t != nil {
		visit(kind, t)
	}
	if m.Sharded || len(h.topics[Pattern]) == 0 {
		return
	}
	for _, t := range h.topics[Pattern] {
		if codec.MatchGlob(t.name, m.Channel) {
			visit(Pattern, t)
		}
	}
}
