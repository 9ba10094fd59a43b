package transport

import (
	"context"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// sharingTime is how long a loop goes on parking, and not sleeping, after it has given a turn to another goroutine.
	sharingTime = 5 * time.Millisecond
	// quickSync is the longest that syncs may take on average for a loop to make them itself.
	quickSync = time.Millisecond
	// After burstTurns long turns in a row, the other ready sockets may bring the same, and are given away.
	burstTurns = 2
	// maxExtraRounds is how often a loop looks for more requests before a sync.
	maxExtraRounds = 2
	// spinTime is how long a busy loop goes on looking for events before it sleeps. Waking a
	// thread takes about as long, and costs the client that does it too.
	spinTime = 25 * time.Microsecond
	// turnsPerYield is how many turns a loop gives before it lets other goroutines have the only processor.
	// Go would take 20 ms to preempt it, and pushes, long replies and the sender would wait as long.
	turnsPerYield = 128
)

// loop serves many sockets on one goroutine. For a client that does not pipeline, switching goroutines
// and waking threads would cost more than its command does.
//
// A loop gives each ready socket a turn: one read, the commands that came, and their replies. The replies
// that wait for the log are put aside until no socket is ready. The loop then syncs once, and sends them all.
//
// Nothing that a turn calls has to know of the loop, or to avoid waiting:
//   - A socket whose turns have been slow, from pipelining, scripts or the disk, gets a goroutine for each.
//   - If a turn holds the loop up all the same, its watchdog has a new goroutine go on with the loop.
//   - Another goroutine takes the replies that would make others wait long: for a slow disk, for replicas, or amid many reads.
type loop struct {
	network  *Network
	epoll    epoll
	watchdog watchdog
	crew     crew
	alone    bool         // There is no other processor, for clients or for goroutines.
	syncTime atomic.Int64 // A moving average, in nanoseconds.

	mu              sync.Mutex
	sockets         map[int32]*polled
	scheduled       []*polled
	sleeping, ended bool

	// These belong to the goroutine that runs the loop.
	ready        []*polled
	done         int // Of ready.
	unsynced     []*polled
	late         []*polled // Those whose replies still have to wait after settle.
	answered     int       // Turns that did not wait for the log, since the first of unsynced.
	extraRounds  int
	longTurns    int // In a row, among ready.
	turns        uint
	sharingUntil time.Duration
	busy         bool // The last rest was short.
}

// startLoop's loop ends once the server is stopping and its last socket is gone.
func startLoop(n *Network) (*loop, error) {
	l := &loop{network: n, sockets: map[int32]*polled{}, alone: runtime.GOMAXPROCS(0) == 1}
	l.watchdog.relieve, l.crew.turns = l.run, make(chan *polled)
	if err := l.epoll.open(); err != nil {
		return nil, err
	}
	context.AfterFunc(n.Life.Stopping, func() { l.change(func() {}) })
	go l.run()
	return l, nil
}

func (l *loop) add(s *polled) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended {
		return net.ErrClosed
	}
	err := l.epoll.watch(unix.EPOLL_CTL_ADD, s.fd, 0)
	if err == nil {
		l.sockets[int32(s.fd)] = s
	}
	return err
}

func (l *loop) forget(s *polled) {
	l.change(func() {
		delete(l.sockets, int32(s.fd))
		_ = l.epoll.watch(unix.EPOLL_CTL_DEL, s.fd, 0) // It fails only for a socket that was not added.
	})
}

// schedule queues a socket whose turn the caller owns.
func (l *loop) schedule(s *polled) { l.change(func() { l.scheduled = append(l.scheduled, s) }) }

// change has the loop see what apply does.
func (l *loop) change(apply func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	apply()
	if l.sleeping {
		l.sleeping = false
		l.epoll.rouse()
	}
}

// run returns when the loop has ended, or another goroutine has taken it over.
func (l *loop) run() {
	for goesOn := true; goesOn; {
		switch {
		case l.done < len(l.ready):
			s := l.ready[l.done]
			l.ready[l.done] = nil
			l.done++
			l.shareProcessor()
			goesOn = l.giveTurn(s)
		case l.late != nil:
			go l.finishLate(l.late)
			l.late = nil
		case len(l.unsynced) == 0:
			l.answered, l.extraRounds = 0, 0
			goesOn = l.await()
		case l.extraRounds < maxExtraRounds && l.collect(l.epoll.poll()): // Those that have come meanwhile share the sync.
			l.extraRounds++
		default:
			goesOn = l.settle()
		}
	}
}

// shareProcessor comes before each turn.
func (l *loop) shareProcessor() {
	l.turns++
	if l.alone && l.turns%turnsPerYield == 0 {
		runtime.Gosched()
	}
}

// giveTurn reports whether the goroutine still runs the loop.
func (l *loop) giveTurn(s *polled) bool {
	again := s.awaitsLog
	s.awaitsLog = false
	if !again && (s.isSlow() || l.longTurns >= burstTurns || l.watchdog.anyStalled()) {
		l.sharingUntil = l.network.Life.Uptime() + sharingTime
		l.crew.give(s)
		return true
	}
	step := l.watchdog.begin()
	goesOn := again || s.serve()
	waits, long := goesOn && s.conn.batchMustWait(), s.took > maxDebt
	if !goesOn {
		s.end()
	} else if !waits {
		s.finishTurn()
	}
	keepsLoop := l.watchdog.end(step)
	if keepsLoop && !again {
		l.longTurns++
		if !long {
			l.longTurns = 0
		}
		if !waits {
			l.answered++
		}
	}
	switch {
	case !waits:
	case !keepsLoop || !s.conn.batchIsSmall():
		go s.finishTurn()
	case again:
		l.late = append(l.late, s)
	default:
		l.unsynced = append(l.unsynced, s)
	}
	return keepsLoop
}

// settle syncs the log, unless that would hold up too much, and makes the sockets that wait for it
// ready again. It reports whether the goroutine still runs the loop.
func (l *loop) settle() bool {
	leads := l.answered <= 2*len(l.unsynced) && time.Duration(l.syncTime.Load()) < quickSync
	l.ready, l.unsynced, l.done = l.unsynced, l.ready[:0], 0
	for _, s := range l.ready {
		s.awaitsLog = true
	}
	if !leads {
		return true
	}
	step := l.watchdog.begin()
	l.leadLog()
	return l.watchdog.end(step)
}

// finishLate waits for each socket in turn, since they all wait for about the same position.
func (l *loop) finishLate(sockets []*polled) {
	l.leadLog()
	for _, s := range sockets {
		if s.conn.batchIsLeased() {
			s.finishTurn()
		} else {
			go s.finishTurn()
		}
	}
}

func (l *loop) leadLog() {
	if began := time.Now(); l.network.LeadLog() {
		average := l.syncTime.Load()
		l.syncTime.Store(average + (int64(min(time.Since(began), 4*quickSync))-average)/8)
	}
}

// await returns once there may be ready sockets, or with false when the loop has ended.
func (l *loop) await() bool {
	life := l.network.Life
	began := life.Uptime()
	sharing := began < l.sharingUntil
	for now := began; !l.collect(l.epoll.poll()); now = life.Uptime() {
		if sharing || !l.busy || l.alone || now-began > spinTime {
			goesOn := l.rest(sharing)
			l.busy = life.Uptime()-began < 4*spinTime
			return goesOn
		}
	}
	return true
}

// rest is await once there is nothing to do.
func (l *loop) rest(sharing bool) bool {
	l.mu.Lock()
	l.ended = len(l.sockets) == 0 && l.network.Life.Stopping.Err() != nil
	l.sleeping = !l.ended && len(l.scheduled) == 0
	ended, sleeps := l.ended, l.sleeping
	l.mu.Unlock()
	switch {
	case ended:
		l.crew.dismiss()
		_ = l.epoll.close() // It holds no data.
	case sleeps && sharing:
		l.collect(l.epoll.park())
	case sleeps:
		l.collect(l.epoll.sleep())
	}
	return !ended
}

// collect makes the scheduled sockets ready, and those of events. It reports whether there are any.
func (l *loop) collect(events []unix.EpollEvent) bool {
	const ended = unix.EPOLLRDHUP | unix.EPOLLHUP | unix.EPOLLERR
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ready, l.scheduled, l.done, l.sleeping, l.longTurns = l.scheduled, l.ready[:0], 0, false, 0
	for _, event := range events {
		s := l.sockets[event.Fd]
		if s == nil { // It is the alarm, or has just been closed.
			continue
		}
		if event.Events&(unix.EPOLLOUT|ended) != 0 {
			s.nudgeWriter()
		}
		news := readable
		if event.Events&ended != 0 {
			news |= hungUp
		}
		if event.Events&(unix.EPOLLIN|ended) != 0 && s.signal(news) {
			l.ready = append(l.ready, s)
		}
	}
	return len(l.ready) > 0
}
