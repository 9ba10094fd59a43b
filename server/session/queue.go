package session

import (
	"iter"

	"cairn/server/command"
)

const (
	queueBlockBytes = 1 << 10
	keptQueuedArgs  = 128
	argSliceBytes   = 24
)

// Queue is the commands that a client has sent since MULTI.
type Queue struct {
	Open bool
	// Spoiled is set once a command was refused instead of queued.
	Spoiled bool

	queued []queuedCommand
	args   [][]byte // Of all queued commands.
	text   []byte   // The newest block that args point into.
	bytes  int64
}

type queuedCommand struct {
	spec     *command.Spec
	from, to int // Within args.
}

// Add copies a command to the queue, unless that is spoiled.
func (q *Queue) Add(spec *command.Spec, args [][]byte) {
	if q.Spoiled {
		return
	}
	q.queued = append(q.queued, queuedCommand{spec, len(q.args), len(q.args) + len(args)})
	for _, arg := range args {
		if len(arg) > cap(q.text)-len(q.text) {
			q.text = make([]byte, 0, max(len(arg), queueBlockBytes))
		}
		at := len(q.text)
		q.text = append(q.text, arg...)
		q.args = append(q.args, q.text[at:len(q.text):len(q.text)])
		q.bytes += int64(len(arg) + argSliceBytes)
	}
}

// All yields the commands in order.
func (q *Queue) All() iter.Seq2[*command.Spec, [][]byte] {
	return func(yield func(*command.Spec, [][]byte) bool) {
		for _, queued := range q.queued {
			if !yield(queued.spec, q.args[queued.from:queued.to]) {
				return
			}
		}
	}
}

// Len counts the commands.
func (q *Queue) Len() int { return len(q.queued) }

// Bytes is what the queue counts towards client-query-buffer-limit.
func (q *Queue) Bytes() int64 { return q.bytes }

// Close empties the queue, and leaves MULTI.
func (q *Queue) Close() {
	clear(q.args)
	if cap(q.args) > keptQueuedArgs || cap(q.text) > queueBlockBytes {
		*q = Queue{}
	}
	*q = Queue{queued: q.queued[:0], args: q.args[:0], text: q.text[:0]}
}
