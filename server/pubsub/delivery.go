package pubsub

import (
	"github.com/tidwall/redcon"

	"cairn/codec"
	"cairn/storage"
)

const (
	// runBytes of messages are handed over even though more may follow.
	runBytes = 16 << 10
	// keptBufferBytes is the largest run whose room is used again.
	keptBufferBytes = 64 << 10
)

var messageHeads = [kinds]string{
	Channel:      "*3\r\n$7\r\nmessage\r\n",
	Pattern:      "*4\r\n$8\r\npmessage\r\n",
	ShardChannel: "*3\r\n$8\r\nsmessage\r\n",
}

// Delivery sends the messages of one commit, with no others between them.
type Delivery struct {
	hub   *Hub
	after storage.Position
}

// Begin starts a delivery whose messages wait until the log is durable up to
// after. The hub is locked until End.
func (h *Hub) Begin(after storage.Position) Delivery {
	h.mu.Lock()
	return Delivery{h, after}
}

// Send encodes a message once for each topic that it belongs to.
func (d Delivery) Send(m storage.Message) {
	h, r := d.hub, &d.hub.run
	h.match(m, func(kind Kind, t *topic) {
		if r.topic != t || len(r.encoded) >= runBytes {
			h.handOver()
			h.holding.Store(true)
		}
		r.topic, r.after, r.starts = t, max(r.after, d.after), append(r.starts, len(r.encoded))
		if r.encoded = append(r.encoded, messageHeads[kind]...); kind == Pattern {
			r.encoded = redcon.AppendBulk(r.encoded, t.name)
		}
		r.encoded = redcon.AppendBulk(redcon.AppendBulk(r.encoded, m.Channel), m.Payload)
	})
}

// End ends the delivery. Its last messages may be held until the next Flush.
func (d Delivery) End() { d.hub.mu.Unlock() }

// Flush returns once the subscribers have every message that was sent.
func (h *Hub) Flush() {
	if h.holding.Load() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.handOver()
	}
}

// run is consecutive messages of one topic. A subscriber takes them in one copy,
// which is much cheaper than one for each message of a pipeline.
type run struct {
	topic   *topic
	encoded []byte
	starts  []int
	after   storage.Position
}

// handOver empties the run. It needs h.mu.
func (h *Hub) handOver() {
	r := &h.run
	if r.topic == nil {
		return
	}
	for _, s := range r.topic.subscribers {
		kind := byte(codec.Array)
		if s.Receiver.SpeaksRESP3() {
			kind = codec.Push
		}
		if r.encoded[0] != kind { // The protocols differ only in each message's first byte.
			for _, start := range r.starts {
				r.encoded[start] = kind
			}
		}
		s.Receiver.Receive(r.encoded, r.after)
	}
	if cap(r.encoded) > keptBufferBytes {
		r.encoded = nil
	}
	*r = run{encoded: r.encoded[:0], starts: r.starts[:0]}
	h.holding.Store(false)
}
