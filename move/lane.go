package move

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"strconv"
	"sync"

	"github.com/tidwall/redcon"

	"cairn/codec"
	"cairn/codec/movewire"
	"cairn/dump/obstacle"
	"cairn/remote"
)

const (
	// batchBytes may wait in a lane, while as many are on their way.
	batchBytes = 512 << 10
	// partBytes of a long value are sent at a time.
	partBytes = 512 << 10
)

// lane carries entries to one shard of the target, in order and exactly once. Batches are numbered,
// and the node passes over one that it has applied, so each is simply repeated until it is answered.
type lane struct {
	link            link
	firstSlot       int
	layout, session string
	// leftOut hears of what the node has passed over.
	leftOut obstacle.Listener

	// talking is held by whoever uses the link. It guards the next three fields.
	talking sync.Mutex
	batches int64 // How many were sent.
	sending movewire.Batch
	failure error // Nothing may follow a batch that has failed.

	mu      sync.Mutex
	waiting movewire.Batch
	emptied chan struct{} // Closed when waiting is taken.
	filled  chan struct{}
}

func newLane(primary remote.Server, firstSlot int, layout, session string) *lane {
	return &lane{link: link{server: primary}, firstSlot: firstSlot, layout: layout, session: session,
		emptied: make(chan struct{}), filled: make(chan struct{}, 1)}
}

// add queues entries, which all go into one batch. It waits while the lane is full.
func (l *lane) add(ctx context.Context, entries movewire.Batch) error {
	l.mu.Lock()
	for len(l.waiting.Bytes) >= batchBytes {
		emptied := l.emptied
		l.mu.Unlock()
		select {
		case <-emptied:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		l.mu.Lock()
	}
	l.waiting.Extend(entries)
	l.mu.Unlock()
	select {
	case l.filled <- struct{}{}:
	default:
	}
	return nil
}

// keepSending returns only with an error.
func (l *lane) keepSending(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-l.filled:
		}
		if err := l.flush(ctx); err != nil {
			return err
		}
	}
}

// flush returns once all that was added is durable in the target.
func (l *lane) flush(ctx context.Context) error {
	return l.afterFlush(ctx, func() error { return nil })
}

// afterFlush calls next with the link to itself, once all that was added is applied.
func (l *lane) afterFlush(ctx context.Context, next func() error) error {
	l.talking.Lock()
	defer l.talking.Unlock()
	if l.failure != nil {
		return l.failure
	}
	l.takeWaiting()
	if l.sending.Args > 0 {
		l.failure = l.apply(ctx, l.sending, nil)
		l.sending.Reset()
	}
	if l.failure == nil {
		l.failure = next()
	}
	return l.failure
}

func (l *lane) takeWaiting() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sending, l.waiting = l.waiting, l.sending
	close(l.emptied)
	l.emptied = make(chan struct{})
}

// ask sends a subcommand of CAIRN.MOVE that is not a batch, and does no harm if it is repeated.
func (l *lane) ask(ctx context.Context, words ...string) (reply string, err error) {
	err = l.afterFlush(ctx, func() error {
		return l.link.insist(ctx, func(send sender) (err error) {
			reply, err = send(request(0, words...))
			return err
		})
	})
	return reply, err
}

// applyLong applies a batch with one RESTORE, whose empty payload stands for the one in a file.
func (l *lane) applyLong(ctx context.Context, batch movewire.Batch, payload io.ReaderAt) error {
	return l.afterFlush(ctx, func() error { return l.apply(ctx, batch, payload) })
}

func (l *lane) apply(ctx context.Context, batch movewire.Batch, payload io.ReaderAt) error {
	l.batches++
	head := request(batch.Args, "APPLY", l.session, strconv.FormatInt(l.batches, 10))
	var reply string
	err := l.link.insist(ctx, func(send sender) (err error) {
		if payload != nil {
			defer l.link.hangUp() // The node then lets go of its copy.
			if err := sendParts(send, payload); err != nil {
				return err
			}
		}
		reply, err = send(head, batch.Bytes)
		return err
	})
	var leftOut []obstacle.Obstacle
	if err == nil {
		err = json.Unmarshal([]byte(reply), &leftOut)
	}
	for i := 0; i < len(leftOut) && err == nil; i++ {
		err = l.leftOut(leftOut[i])
	}
	return err
}

func sendParts(send sender, payload io.ReaderAt) error {
	part, in := make([]byte, partBytes), io.NewSectionReader(payload, 0, math.MaxInt64)
	for {
		n, err := in.Read(part)
		if n == 0 && errors.Is(err, io.EOF) {
			return nil
		} else if n == 0 {
			return err
		}
		if _, err := send(remote.AppendCommand(nil, "CAIRN.PART", string(part[:n]))); err != nil {
			return err
		}
	}
}

// drop deletes the keys that came from a shard, in some slots of a database.
func (l *lane) drop(ctx context.Context, shard movewire.Shard, db int, slots *movewire.Slots) error {
	return l.afterFlush(ctx, func() error {
		l.batches++
		words := []string{"DROP", l.session, strconv.FormatInt(l.batches, 10), strconv.Itoa(int(shard)), strconv.Itoa(db), string(slots[:])}
		cursor := ""
		return l.link.insist(ctx, func(send sender) error {
			for {
				next, err := send(request(0, append(words, cursor)...))
				if err != nil || next == "" {
					return err
				}
				cursor = next
			}
		})
	})
}

// request begins a CAIRN.MOVE, which so many more arguments follow.
func request(more int, words ...string) []byte {
	head := redcon.AppendBulkString(codec.AppendHeader(nil, codec.Array, 1+len(words)+more), "CAIRN.MOVE")
	for _, word := range words {
		head = redcon.AppendBulkString(head, word)
	}
	return head
}
