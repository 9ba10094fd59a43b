package transport

import (
	"cmp"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const pollHangUp = unix.POLLHUP | unix.POLLRDHUP

// These are the bits of polled.state.
const (
	// owned is set while a goroutine has the socket's turn, or is about to.
	owned uint32 = 1 << iota
	readable
	hungUp
	woken
)

const (
	// A turn may take quickTurn without running up a debt. A connection whose debt passes
	// maxDebt takes its turns away from the loop, until quick ones have paid it off.
	quickTurn = 15 * time.Microsecond
	maxDebt   = 200 * time.Microsecond
)

// polled is a socket that a loop watches, and that Go's own poller does not know.
// It has no goroutine. Whoever sets the bit owned runs its next turn.
type polled struct {
	conn  *Conn
	loop  *loop
	fd    int
	state atomic.Uint32

	// These belong to whoever has the turn.
	room       []byte
	peerEOF    bool
	took, debt time.Duration
	// awaitsLog is set between the loop's sync and the rest of a turn that waited for it.
	awaitsLog bool

	mu       sync.Mutex
	closed   bool
	deadline time.Time
	writable chan struct{} // Tells a waiting Write to look again.
}

func (s *polled) start() { s.release() }

// signal notes an event, and reports whether the caller now has to see to a turn.
func (s *polled) signal(event uint32) bool { return s.state.Or(event|owned)&owned == 0 }

func (s *polled) wake() {
	if s.signal(woken) {
		s.loop.schedule(s)
	}
}

// release ends a turn. If something has happened meanwhile, the socket queues for another.
func (s *polled) release() {
	if !s.state.CompareAndSwap(owned, 0) {
		s.loop.schedule(s)
	}
}

// serve reads once, and has the handler run what came. It reports whether the connection goes on.
func (s *polled) serve() bool {
	c, events := s.conn, s.state.Swap(owned)
	if c.Interrupted() {
		return false
	}
	s.took = 0
	s.peerEOF = s.peerEOF || events&hungUp != 0
	received := 0
	if events&readable != 0 {
		if s.room == nil {
			s.room = c.handler.Room()
		}
		n, errno := transfer(unix.SYS_RECVFROM, s.fd, s.room)
		if errno != unix.EAGAIN && (errno != 0 || n == 0) {
			return false
		}
		// A read that leaves room has emptied the socket, which spares a second one to find that out.
		if received = n; n == len(s.room) || n > 0 && s.peerEOF {
			s.state.Or(readable)
		}
	}
	if received == 0 && events&woken == 0 {
		return true
	}
	began := c.Life.Uptime()
	s.room = nil
	if !c.feed(received) {
		return false
	}
	s.room = c.handler.Room() // It also gives up the buffer of a large request.
	s.took = c.Life.Uptime() - began
	// One long turn is not enough, since it may only have been preempted.
	s.debt = min(max(0, s.debt+min(s.took, maxDebt/2)-quickTurn), maxDebt+4*quickTurn)
	return true
}

func (s *polled) isSlow() bool { return s.debt > maxDebt }

func (s *polled) takeWholeTurn() {
	if s.serve() {
		s.finishTurn()
	} else {
		s.end()
	}
}

// finishTurn may wait for the log.
func (s *polled) finishTurn() {
	if s.conn.finishBatch() {
		s.release()
	} else {
		s.end()
	}
}

// end keeps the turn for good.
func (s *polled) end() {
	s.room = nil
	go s.conn.end()
}

// transfer reads or sends without waiting. It therefore does not tell Go's scheduler of itself, which
// would hand the processor to another thread whenever the kernel runs the woken peer first.
func transfer(call uintptr, fd int, b []byte) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)), unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}

func (s *polled) sendNow(b []byte) int {
	n, _ := transfer(unix.SYS_SENDTO, s.fd, b) // An error comes again in Write.
	return n
}

func (s *polled) Write(b []byte) (written int, err error) {
	for written < len(b) && err == nil {
		s.mu.Lock()
		deadline := s.deadline
		s.mu.Unlock()
		if !deadline.IsZero() && !time.Now().Before(deadline) {
			return written, os.ErrDeadlineExceeded
		}
		n, errno := transfer(unix.SYS_SENDTO, s.fd, b[written:])
		switch written += n; errno {
		case 0:
		case unix.EAGAIN:
			err = s.awaitRoom(deadline)
		default:
			err = errno
		}
	}
	return written, err
}

// awaitRoom returns when the socket may take more, or the deadline has passed or changed.
func (s *polled) awaitRoom(deadline time.Time) error {
	if err := s.loop.epoll.watch(unix.EPOLL_CTL_MOD, s.fd, unix.EPOLLOUT); err != nil {
		return err
	}
	var late <-chan time.Time
	if !deadline.IsZero() {
		late = time.After(time.Until(deadline))
	}
	select {
	case <-s.writable:
	case <-late:
	}
	return s.loop.epoll.watch(unix.EPOLL_CTL_MOD, s.fd, 0)
}

func (s *polled) nudgeWriter() {
	select {
	case s.writable <- struct{}{}:
	default:
	}
}

func (s *polled) SetWriteDeadline(deadline time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deadline = deadline
	s.nudgeWriter()
	return nil
}

func (s *polled) withDescriptor(use func(fd uintptr)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		use(uintptr(s.fd))
	}
}

// detach takes the descriptor from the loop, and returns it as a file.
func (s *polled) detach() *os.File {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	s.loop.forget(s)
	return os.NewFile(uintptr(s.fd), "socket")
}

func (s *polled) Close() error { return s.detach().Close() }

func (s *polled) hijack() (net.Conn, error) {
	file := s.detach()
	socket, err := net.FileConn(file)
	return socket, cmp.Or(err, file.Close())
}
