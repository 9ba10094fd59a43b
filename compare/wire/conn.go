package wire

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"cairn/remote"
)

const (
	bufferBytes = 32 << 10
	// silenceTimeout is how long a server may send nothing while a reply is due.
	silenceTimeout = time.Minute
)

// Request is a command that only reads, so that it may be sent again.
type Request struct {
	Words []string
	Shape Shape
	// Key decides which node of a cluster is asked.
	Key string

	// Reply is valid once IsAnswered is set.
	Reply      Reply
	IsAnswered bool
	// Link tells apart the connections that answer. A scan's cursor means something only on the one that gave it.
	Link Link

	// askAt is the node that an ASK has named for the next try, or nil.
	askAt        *Conn
	failingSince time.Time
}

// Link identifies one unbroken connection.
type Link struct{ socket *socket }

// Server is the one that answered.
func (l Link) Server() remote.Server { return l.socket.owner.server }

// Conn is the way to one database of one server. It dials when it is needed, and again after a failure.
// One goroutine at a time may use it.
type Conn struct {
	server   remote.Server
	database int
	socket   *socket
	queue    []*Request
	// receivedBytes counts until somebody resets it.
	receivedBytes int
}

type socket struct {
	net.Conn
	owner  *Conn
	reader reader
	out    *bufio.Writer
	unhook func() bool
}

// NewConn does not dial yet. Close it afterwards.
func NewConn(server remote.Server, database int) *Conn {
	return &Conn{server: server, database: database}
}

// Close hangs up.
func (c *Conn) Close() {
	if c.socket != nil {
		c.socket.unhook()
		_ = c.socket.Close() // Nothing is left to send.
		c.socket = nil
	}
}

// Do sends one command. An error that the server gives is in the reply.
func (c *Conn) Do(ctx context.Context, shape Shape, words ...string) (Reply, error) {
	request := &Request{Words: words, Shape: shape}
	c.queue = append(c.queue, request)
	err := c.flush(ctx, nil)
	return request.Reply, err
}

// flush sends the queue and reads its replies. Replies with whole strings use up room, unless that is nil.
// Once it is gone, such requests are left unanswered, as are those that an error cuts off.
func (c *Conn) flush(ctx context.Context, room *atomic.Int64) error {
	requests := c.queue
	c.queue = c.queue[:0]
	defer clear(requests)
	err := c.dial(ctx)
	if err == nil {
		err = c.socket.exchange(requests, room)
	}
	if err != nil {
		c.Close()
		return fmt.Errorf("%s: %w", c.server, err)
	}
	return nil
}

func (c *Conn) dial(ctx context.Context) error {
	if c.socket != nil {
		return nil
	}
	conn, err := c.server.Dial(ctx)
	if err != nil {
		return err
	}
	c.socket = &socket{Conn: conn, owner: c, unhook: context.AfterFunc(ctx, func() { _ = conn.Close() })}
	c.socket.reader.in, c.socket.out = bufio.NewReaderSize(c.socket, bufferBytes), bufio.NewWriterSize(conn, bufferBytes)
	// Without NO-TOUCH, a cache would take every key for recently used. Not all servers and users have it.
	setup := []*Request{{Words: []string{"CLIENT", "NO-TOUCH", "ON"}}}
	selection := &Request{Words: []string{"SELECT", strconv.Itoa(c.database)}}
	if c.database != 0 {
		setup = append(setup, selection)
	}
	if err := c.socket.exchange(setup, nil); err != nil {
		return err
	}
	if selection.Reply.Kind == Error {
		return errors.New("SELECT: " + selection.Reply.Text)
	}
	return nil
}

// Read bounds each wait, and not the whole reply, which may be large.
func (s *socket) Read(buffer []byte) (int, error) {
	if err := s.SetReadDeadline(time.Now().Add(silenceTimeout)); err != nil {
		return 0, err
	}
	n, err := s.Conn.Read(buffer)
	s.owner.receivedBytes += n
	return n, err
}

// exchange writes while it reads, since a server may stop reading until its replies are taken.
func (s *socket) exchange(requests []*Request, room *atomic.Int64) error {
	written := make(chan error, 1)
	go func() { written <- s.send(requests) }()
	if err := s.receive(requests, room); err != nil {
		_ = s.Close() // That ends the writing.
		<-written
		return err
	}
	return <-written
}

func (s *socket) send(requests []*Request) error {
	for _, request := range requests {
		wire := s.out.AvailableBuffer()
		if request.askAt != nil {
			wire = remote.AppendCommand(wire, "ASKING")
		}
		_, _ = s.out.Write(remote.AppendCommand(wire, request.Words...)) // Flush reports it.
	}
	return s.out.Flush()
}

func (s *socket) receive(requests []*Request, room *atomic.Int64) error {
	for _, request := range requests {
		if request.askAt != nil {
			if _, err := s.reader.read(Shape{}, false); err != nil {
				return err
			}
		}
		needsRoom := room != nil && request.Shape.WholeEvery > 0
		isPutOff := needsRoom && room.Load() <= 0
		reply, err := s.reader.read(request.Shape, isPutOff)
		if err != nil {
			return err
		}
		if needsRoom {
			room.Add(-int64(s.reader.keptBytes))
		}
		request.Reply, request.Link, request.IsAnswered = reply, Link{s}, !isPutOff || reply.Kind == Error
	}
	return nil
}
