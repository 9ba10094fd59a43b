package transport

import (
	"cmp"
	"encoding/binary"
	"errors"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// epoll tells one goroutine which sockets have become ready. Any goroutine may call watch and rouse.
type epoll struct {
	fd, alarm int
	events    [256]unix.EpollEvent
	// nested is a copy of fd that Go's poller watches. It exists only while park is in use,
	// since the poller would otherwise wake a thread for each event.
	nested    *os.File
	nestedRaw syscall.RawConn
}

// epollDescriptors are fd, alarm and nested.
const epollDescriptors = 3

func (e *epoll) open() (err error) {
	if e.fd, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return err
	}
	e.alarm, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err = cmp.Or(err, unix.SetNonblock(e.fd, true), e.watch(unix.EPOLL_CTL_ADD, e.alarm, 0)); err != nil {
		return errors.Join(err, e.close())
	}
	return nil
}

func (e *epoll) close() error {
	e.unnest()
	return cmp.Or(unix.Close(e.fd), unix.Close(e.alarm))
}

// watch asks for an event whenever input or the end arrives, and for more.
func (e *epoll) watch(operation, fd int, more uint32) error {
	return unix.EpollCtl(e.fd, operation, fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLRDHUP | unix.EPOLLET | more, Fd: int32(fd)})
}

// rouse ends a sleep or a park.
func (e *epoll) rouse() {
	_, _ = unix.Write(e.alarm, binary.NativeEndian.AppendUint64(make([]byte, 0, 8), 1)) // The counter cannot fill.
}

// poll returns the events so far.
func (e *epoll) poll() []unix.EpollEvent {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(e.fd), uintptr(unsafe.Pointer(&e.events)), uintptr(len(e.events)), 0, 0, 0)
	if errno != 0 {
		return nil
	}
	return e.events[:n]
}

// sleep waits for events in the kernel, which is the quickest way to wake. It keeps
// one of Go's processors from other goroutines for a while.
func (e *epoll) sleep() []unix.EpollEvent {
	e.unnest()
	n, _ := unix.EpollWait(e.fd, e.events[:], -1) // A signal interrupts it.
	return e.events[:max(n, 0)]
}

// park waits for events as other goroutines do, and leaves its processor to them at once.
func (e *epoll) park() (events []unix.EpollEvent) {
	if e.nested == nil {
		fd, err := unix.FcntlInt(uintptr(e.fd), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return e.sleep()
		}
		e.nested = os.NewFile(uintptr(fd), "epoll")
		e.nestedRaw, _ = e.nested.SyscallConn() // It fails only for a closed file.
	}
	err := e.nestedRaw.Read(func(uintptr) bool {
		events = e.poll()
		return len(events) > 0
	})
	if err != nil {
		return e.sleep()
	}
	return events
}

func (e *epoll) unnest() {
	if e.nested != nil {
		_ = e.nested.Close() // It is only a copy.
		e.nested = nil
	}
}
