package transport

import (
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxLoops bounds the descriptors that loops take.
const maxLoops = 16

// loopCount leaves half of the processors to the turns that loops give away, and to the store's own work.
// A loop with fewer sockets also sleeps more often, and shares each sync among fewer.
func loopCount() int { return min(max(1, runtime.GOMAXPROCS(0)/2), maxLoops) }

// Descriptors is how many files the transport opens besides its listeners and connections.
func Descriptors() int { return epollDescriptors * loopCount() }

// loops are a network's. They start with its first connection.
type loops struct {
	start sync.Once
	all   []*loop
	next  atomic.Uint32
}

// adopt moves a plain socket from Go's poller to a loop. It returns nil if it cannot, and then leaves the socket as it was.
func (ls *loops) adopt(from net.Conn, c *Conn) socket {
	ls.start.Do(func() {
		for range loopCount() {
			if l, err := startLoop(c.Network); err == nil {
				ls.all = append(ls.all, l)
			}
		}
	})
	direct, ok := from.(syscall.Conn)
	if !ok || len(ls.all) == 0 {
		return nil
	}
	s := &polled{conn: c, loop: ls.all[ls.next.Add(1)%uint32(len(ls.all))], fd: -1, writable: make(chan struct{}, 1)}
	s.state.Store(owned) // Until start.
	if raw, err := direct.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { s.fd, _ = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	}
	if s.fd < 0 {
		return nil
	}
	if s.loop.add(s) != nil {
		_ = unix.Close(s.fd) // It is only a copy.
		return nil
	}
	_ = from.Close() // The copy keeps the connection open.
	return s
}
