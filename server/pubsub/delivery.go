package pubsub

import (
	"github.com/tidwall/redcon"

	"cairn/storage"
)

// keptBufferBytes is the largest encoded message whose room is used again.
const keptBufferBytes = 64 << 10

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
	h := d.hub
	h.match(m, func(kind Kind, t *topic) {
		h.encoded = append(h.encoded[:0], messageHeads[kind]...)
		if kind == Pattern {
			h.encoded = redcon.AppendBulk(h.encoded, t.name)
		}
		h.encoded = redcon.AppendBulk(redcon.AppendBulk(h.encoded, m.Channel), m.Payload)
		for _, s := range t.subscribers {
			s.Receiver.Receive(h.encoded, d.after)
		}
	})
}

// End ends the delivery.
func (d Delivery) End() {
	if cap(d.hub.encoded) > keptBufferBytes {
		d.hub.encoded = nil
	}
	d.hub.mu.Unlock()
}
