package compare

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"cairn/compare/wire"
)

// A look ends with nil for equal, or else with a difference. Any other error says why it could not compare.
type difference string

func (d difference) Error() string { return string(d) }

// differsIn describes something that is a on A and b on B.
func differsIn[T string | wire.Reply](what string, a, b T) difference {
	return difference(fmt.Sprintf("%s: A has %s, B has %s", what, a, b))
}

func onlyIn(side sideID, what string) difference {
	return difference(fmt.Sprintf("%s is only in %s", what, side))
}

// errChanged ends a look that the key's changes have thrown off. It calls for another look, but never counts as a difference.
const errChanged difference = "it changed or moved while it was being read"

// maxSpareWords keeps a lane from holding on to the room for a page of names.
const maxSpareWords = 16

var errStopped = errors.New("the comparison has stopped")

// lane is a coroutine that runs one look after another.
type lane struct {
	worker *worker
	// next runs the lane until it needs replies or its look is over.
	next  func() (isOver, ok bool)
	stop  func()
	pause func(isOver bool) bool
	// asked awaits replies. answered is what the last await brought, and spare may be used again.
	asked, answered, spare []*wire.Request

	// The rest is about the present look.
	task
	// suspect is nil in a first look.
	suspect *suspect
	began   time.Time
	// caughtUpTo is what lag said when the look began.
	caughtUpTo time.Time
	outcome    error
}

func newLane(ctx context.Context, w *worker) *lane {
	l := &lane{worker: w}
	l.next, l.stop = iter.Pull(func(pause func(bool) bool) {
		l.pause = pause
		for goOn := true; goOn; goOn = pause(true) {
			l.outcome = l.look(ctx)
			l.recycle()
		}
	})
	return l
}

func (l *lane) look(ctx context.Context) error {
	switch {
	case l.kind == library:
		return l.worker.compareLibrary(ctx, l.name)
	case l.kind == keyOfB && l.suspect == nil && l.worker.exists[sideA]:
		exists := l.ask(sideA, wire.Shape{}, "EXISTS", l.name)
		if err := l.await(); err != nil || exists.Reply.Number == 1 {
			return err
		}
	}
	return l.compareKey()
}

// ask queues a command about the look's key. The request has its reply after await, and is valid until the next one.
func (l *lane) ask(side sideID, shape wire.Shape, words ...string) *wire.Request {
	if len(l.spare) == 0 {
		l.spare = append(l.spare, new(wire.Request))
	}
	request := l.spare[len(l.spare)-1]
	l.spare = l.spare[:len(l.spare)-1]
	request.Words, request.Shape, request.Key = append(request.Words, words...), shape, l.name
	l.asked = append(l.asked, request)
	l.worker.routers[side].Add(request)
	return request
}

func (l *lane) isAnswered() bool {
	for _, request := range l.asked {
		if !request.IsAnswered {
			return false
		}
	}
	return true
}

// await pauses the lane until all that it has asked is answered. It fails if any reply is an error.
func (l *lane) await() error {
	l.recycle()
	if !l.pause(false) {
		return errStopped
	}
	l.asked, l.answered = l.answered, l.asked
	for _, request := range l.answered {
		switch reply := request.Reply; {
		case reply.Kind != wire.Error:
		case reply.Code() == "WRONGTYPE", reply.Code() == "NOGROUP", reply.Text == "ERR no such key", reply.Text == "ERR not found":
			return errChanged
		default:
			return fmt.Errorf("%s refused %s: %s", request.Link.Server(), request.Words[0], reply.Text)
		}
	}
	return nil
}

// recycle lets go of the last replies, and keeps their requests for use again. Allocating those would be much of the work.
func (l *lane) recycle() {
	for _, request := range l.answered {
		clear(request.Words)
		words := request.Words[:0]
		if cap(words) > maxSpareWords {
			words = nil
		}
		*request = wire.Request{Words: words}
	}
	l.spare, l.answered = append(l.spare, l.answered...), l.answered[:0]
}

// askBoth sends one command to both sides, and waits for their replies.
func (l *lane) askBoth(shape wire.Shape, words ...string) (a, b wire.Reply, err error) {
	ofA, ofB := l.ask(sideA, shape, words...), l.ask(sideB, shape, words...)
	err = l.await()
	return ofA.Reply, ofB.Reply, err
}

const (
	// firstPage is small, since nothing is known yet of the size of the elements.
	firstPage = 16
	// pageBytes is about the most that one page of a value should have.
	pageBytes = 256 << 10
)

// nextPage returns how many elements to ask for, after count of them came in that reply.
func (l *lane) nextPage(count int, reply wire.Reply) int {
	return max(1, min(4*count, count*pageBytes/max(reply.Bytes(), 1), l.worker.pageLimit()))
}
