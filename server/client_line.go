package server

import (
	"cmp"
	"fmt"
	"net"
	"strings"
	"sync"
	"syscall"
	"time"
)

// activity is what CLIENT LIST shows of the state that only a client's own goroutine may touch.
type activity struct {
	// These are kept up to date.
	lastCommand                           *command
	received, commands, requests, batches int64
	noEvict, noTouch                      bool

	// These are gathered by publish.
	name, libraryName, libraryVersion string
	db, queued, watched               int
	inputBytes, inputRoom             int
	queuedBytes                       int64
	resp3, inMulti, paused            bool
	closing                           bool
}

type publishedActivity struct {
	mu sync.Mutex
	activity
}

func (a activity) heldBytes() int64 { return int64(a.inputRoom) + a.queuedBytes }

// publish shows others the client's state. It is done before replies are sent,
// so whoever has had a reply finds its effect in CLIENT LIST.
func (c *client) publish(inputBytes int) {
	a, t := &c.operations.activity, &c.transaction
	a.name, a.libraryName, a.libraryVersion = c.name, c.libraryName, c.libraryVersion
	a.db, a.resp3, a.closing, a.paused = c.db, c.resp3, c.closing, c.operations.postponed != nil
	a.inMulti, a.queued, a.queuedBytes = t.open, len(t.queued), t.bytes
	a.watched, a.inputBytes, a.inputRoom = len(t.watcher.watches), inputBytes, c.parser.Capacity()
	p := &c.operations.published
	p.mu.Lock()
	p.activity = *a
	p.mu.Unlock()
}

func (c *client) lastPublished() activity {
	p := &c.operations.published
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.activity
}

// addresses are in Redis's form, which for a Unix socket is its path and port 0.
func (c *client) addresses() (remote, local string) {
	if local = c.conn.LocalAddr().String(); c.isOnUnixSocket() {
		return local + ":0", local + ":0"
	}
	return c.conn.RemoteAddr().String(), local
}

func (c *client) isOnUnixSocket() bool { return c.conn.LocalAddr().Network() == "unix" }

// descriptor is -1 for a connection that has been closed.
func (c *client) descriptor() int {
	conn, fd := c.conn, -1
	if wrapper, ok := conn.(interface{ NetConn() net.Conn }); ok {
		conn = wrapper.NetConn()
	}
	if socket, ok := conn.(syscall.Conn); ok {
		if raw, err := socket.SyscallConn(); err == nil {
			_ = raw.Control(func(number uintptr) { fd = int(number) })
		}
	}
	return fd
}

func (c *client) age() time.Duration { return c.server.uptime() - c.operations.connected }

func (c *client) flagLetters(a activity) string {
	letter := func(text string, set bool) string {
		if set {
			return text
		}
		return ""
	}
	return cmp.Or(letter("O", c.operations.monitoring.Load())+letter("S", c.isReplica())+letter("P", c.isSubscriber())+letter("x", a.inMulti)+
		letter("b", a.paused || c.waiter.Load() != nil)+c.trackingFlags()+letter("d", c.transaction.watcher.changed.Load())+
		letter("c", a.closing && !c.isReplica())+letter("U", c.isOnUnixSocket())+letter("r", c.routing.readOnly.Load())+letter("e", a.noEvict)+letter("T", a.noTouch), "N")
}

// line is the client's in CLIENT LIST. No client has a reply buffer of its own,
// so rbs, rbp and obl are 0, and all unsent output is in omem.
func (c *client) line(a activity, argBytes int) string {
	unsent := c.outbox.unsentBytes()
	lastCommand, queued, protocol, events := "NULL", -1, 2, "r"
	if a.lastCommand != nil {
		lastCommand = a.lastCommand.fullName
	}
	if a.inMulti {
		queued = a.queued
	}
	if a.resp3 {
		protocol = 3
	}
	if unsent > 0 {
		events = "rw"
	}
	var line strings.Builder
	remote, local := c.addresses()
	channels, patterns, shardChannels := c.subscriptionCounts()
	fmt.Fprintf(&line, "id=%d addr=%s laddr=%s fd=%d name=%s age=%d idle=%d flags=%s db=%d ",
		c.id, remote, local, c.descriptor(), a.name, c.age()/time.Second, c.idle()/time.Second, c.flagLetters(a), a.db)
	fmt.Fprintf(&line, "sub=%d psub=%d ssub=%d multi=%d watch=%d ", channels, patterns, shardChannels, queued, a.watched)
	fmt.Fprintf(&line, "qbuf=%d qbuf-free=%d argv-mem=%d multi-mem=%d ", a.inputBytes, a.inputRoom-a.inputBytes, argBytes, a.queuedBytes)
	fmt.Fprintf(&line, "rbs=0 rbp=0 obl=0 oll=%d omem=%d omem-shared=0 omem-unshared=%d tot-mem=%d ",
		min(1, unsent), unsent, unsent, a.heldBytes()+unsent)
	fmt.Fprintf(&line, "events=%s cmd=%s user=%s redir=%d resp=%d lib-name=%s lib-ver=%s io-thread=0 ",
		events, lastCommand, c.userName(), c.trackingRedirect(), protocol, a.libraryName, a.libraryVersion)
	fmt.Fprintf(&line, "tot-net-in=%d tot-net-out=%d tot-cmds=%d read-events=%d avg-pipeline-len-sum=%d avg-pipeline-len-cnt=%d",
		a.received, c.operations.sent.Load(), a.commands, a.batches, a.requests, a.batches)
	return line.String()
}

// currentLine is for a goroutine that runs the client's command, also a blocked one.
func (c *client) currentLine() string {
	a := c.lastPublished()
	a.name, a.db, a.lastCommand = c.name, c.db, c.operations.lastCommand
	return c.line(a, 0)
}
