package compare

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"cairn/compare/wire"
)

const (
	// A worker starts with few lanes, and uses more while a round's replies stay below roundBytes.
	// A server holds those replies until they are read, so many large keys at once would cost it much memory.
	minLanes, maxLanes = 2, 256
	roundBytes         = 2 << 20
	// roundElements is how many elements of collections all lanes together may ask of one side in a round.
	roundElements = 8192
)

// worker takes tasks, and runs their looks in rounds: each lane runs until it needs replies, and then all are fetched.
type worker struct {
	*database
	// routers has nil for a side that lacks the database.
	routers    [2]*wire.Router
	busy, idle []*lane
	width      int
	// backlog has been taken from the channel, which is nil once it has ended.
	backlog  []task
	incoming <-chan []task
	suspects suspects
	// firstLooks counts the keys that progress has yet to hear of.
	firstLooks int64
}

func (d *database) newWorker() *worker {
	w := &worker{database: d, width: minLanes, incoming: d.tasks}
	for i, side := range d.sides {
		if d.exists[i] {
			w.routers[i] = wire.NewRouter(side.lastTopology(), d.number, side.discover)
		}
	}
	return w
}

func (w *worker) run(ctx context.Context) error {
	defer w.close()
	for ctx.Err() == nil {
		w.resumeLanes()
		w.startLooks(ctx)
		w.report.advance(w.firstLooks)
		w.firstLooks = 0
		switch {
		case len(w.busy) > 0:
			if err := w.fetch(ctx); err != nil {
				return err
			}
		case w.incoming == nil && len(w.backlog) == 0 && w.suspects.Len() == 0:
			return nil
		default:
			w.awaitWork(ctx)
		}
	}
	return context.Cause(ctx)
}

func (w *worker) close() {
	for _, lane := range append(w.busy, w.idle...) {
		lane.stop()
	}
	for _, router := range w.routers {
		if router != nil {
			router.Close()
		}
	}
}

// resumeLanes runs each lane that has its replies.
func (w *worker) resumeLanes() {
	stillBusy := w.busy[:0]
	for _, lane := range w.busy {
		if !lane.isAnswered() || w.resume(lane) {
			stillBusy = append(stillBusy, lane)
		}
	}
	w.busy = stillBusy
}

// resume reports whether the lane's look goes on. If not, it passes judgement and frees the lane.
func (w *worker) resume(l *lane) bool {
	if isOver, _ := l.next(); !isOver {
		return true
	}
	if l.suspect == nil && l.kind != library {
		w.firstLooks++
	}
	w.judge(l)
	w.idle = append(w.idle, l)
	return false
}

// startLooks fills the free lanes, first with suspects that are due.
func (w *worker) startLooks(ctx context.Context) {
	now, caughtUpTo := time.Now(), w.lag.caughtUpTo()
	for len(w.busy) < w.width {
		suspect := w.suspects.takeDue(now)
		var next task
		if suspect != nil {
			next = suspect.task
		} else if w.hasTask() {
			next, w.backlog = w.backlog[0], w.backlog[1:]
		} else {
			return
		}
		l := w.freeLane(ctx)
		l.task, l.suspect, l.began, l.caughtUpTo = next, suspect, now, caughtUpTo
		if w.resume(l) {
			w.busy = append(w.busy, l)
		}
	}
}

func (w *worker) freeLane(ctx context.Context) *lane {
	if len(w.idle) == 0 {
		return newLane(ctx, w)
	}
	l := w.idle[len(w.idle)-1]
	w.idle = w.idle[:len(w.idle)-1]
	return l
}

// hasTask reports whether there is a new task that may begin now.
func (w *worker) hasTask() bool {
	if w.suspects.isFull() {
		return false
	}
	if len(w.backlog) == 0 {
		select {
		case tasks, isOpen := <-w.incoming:
			w.accept(tasks, isOpen)
		default:
		}
	}
	return len(w.backlog) > 0
}

func (w *worker) accept(tasks []task, isOpen bool) {
	w.backlog = tasks
	if !isOpen {
		w.incoming = nil
	}
}

// awaitWork is for when no lane is busy.
func (w *worker) awaitWork(ctx context.Context) {
	incoming := w.incoming
	if w.suspects.isFull() {
		incoming = nil
	}
	select {
	case tasks, isOpen := <-incoming:
		w.accept(tasks, isOpen)
	case <-w.suspects.nextDue():
	case <-ctx.Done():
	}
}

// fetch makes one round trip to both sides at once.
func (w *worker) fetch(ctx context.Context) error {
	var group errgroup.Group
	var received [2]int
	for _, side := range bothSides {
		if router := w.routers[side]; router != nil {
			group.Go(func() (err error) {
				if received[side], err = router.Flush(ctx); err != nil {
					return fmt.Errorf("%s: %w", side, err)
				}
				return nil
			})
		}
	}
	err := group.Wait()
	// A look has rounds with small replies too, so the width grows much more slowly than it shrinks.
	fitting := len(w.busy) * roundBytes / max(received[sideA], received[sideB], 1)
	w.width = max(minLanes, min(maxLanes, fitting, w.width+1+w.width/8))
	return err
}

// pageLimit is one lane's share of roundElements.
func (w *worker) pageLimit() int { return roundElements / max(len(w.busy), workers) }
