package cluster

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"

	"cairn/replication"
	"cairn/storage"
)

const (
	// MaxMessageBytes is the largest message that reaches other nodes. It is also the bound of what waits for one node.
	MaxMessageBytes = 32 << 20
	batchBytes      = 256 << 10
	messageOverhead = 64
)

// Message is something published to a channel that is not sharded.
type Message struct{ Channel, Payload []byte }

func (m Message) size() int { return len(m.Channel) + len(m.Payload) + messageOverhead }

var publishCall = procedure[[]Message, nothing]{path: "/publish", once: true}

// mail has a queue for each node that has messages waiting. The queues share the messages' bytes.
type mail struct {
	mu      sync.Mutex
	queues  map[string]*mailQueue
	dropped atomic.Int64
}

// letter is a queued message.
type letter struct {
	Message
	// alone encodes it as a batch of one, once for all nodes. It is set only if the message is too large to share a batch.
	alone func() ([]byte, error)
}

func newLetter(message Message) letter {
	if message.size() <= batchBytes {
		return letter{Message: message}
	}
	return letter{message, sync.OnceValues(func() ([]byte, error) { return json.Marshal([]Message{message}) })}
}

func encodeBatch(batch []letter) ([]byte, error) {
	if batch[0].alone != nil {
		return batch[0].alone()
	}
	return json.Marshal(batch)
}

type mailQueue struct {
	messages []letter
	bytes    int
	after    storage.Position
}

// Publish takes over a message, and sends it to the other nodes once the log is
// confirmed up to after. It does not wait. As in Redis, a node that cannot be reached misses it.
func (n *Node) Publish(message Message, after storage.Position) {
	view, queued := n.View(), newLetter(message)
	n.mail.mu.Lock()
	defer n.mail.mu.Unlock()
	for id, member := range view.Members {
		// A primary's own replicas find the message in its log.
		if member == view.Self || member.Failed || view.Tenure != nil && member.Shard == view.Self.Shard {
			continue
		}
		q := n.mail.queues[id]
		if q == nil {
			q = new(mailQueue)
			n.mail.queues[id] = q
			go n.sendMail(id, q, n.replicator.Ticket())
		}
		if q.bytes+message.size() > MaxMessageBytes {
			n.mail.dropped.Add(1)
			continue
		}
		q.messages, q.bytes, q.after = append(q.messages, queued), q.bytes+message.size(), max(q.after, after)
	}
}

func (n *Node) sendMail(id string, q *mailQueue, ticket replication.Ticket) {
	for {
		batch, after := n.mail.take(id, q)
		if len(batch) == 0 {
			return
		}
		err := n.replicator.Confirm(ticket, after)
		if err == nil {
			err = n.sendBatch(id, batch)
		}
		if err != nil {
			n.mail.dropped.Add(int64(len(batch)))
			ticket = n.replicator.Ticket()
		}
	}
}

func (n *Node) sendBatch(id string, batch []letter) error {
	body, err := encodeBatch(batch)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(n.ctx, commandTimeout)
	defer cancel()
	_, err = publishCall.callEncoded(ctx, n, n.peer(id), body)
	return err
}

func (m *mail) queued(id string) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	if q := m.queues[id]; q != nil {
		return q.bytes
	}
	return 0
}

// take removes a queue that it finds empty.
func (m *mail) take(id string, q *mailQueue) (batch []letter, after storage.Position) {
	m.mu.Lock()
	defer m.mu.Unlock()
	count, bytes := 0, 0
	for ; count < len(q.messages) && (count == 0 || bytes+q.messages[count].size() <= batchBytes); count++ {
		bytes += q.messages[count].size()
	}
	if count == 0 {
		delete(m.queues, id)
	}
	batch, q.messages, q.bytes = q.messages[:count:count], q.messages[count:], q.bytes-bytes
	return batch, q.after
}

func (n *Node) receiveMail(_ context.Context, messages []Message) (nothing, error) {
	n.options.Data.Deliver(messages)
	return nothing{}, nil
}
