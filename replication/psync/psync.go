// Package psync follows a Redis or a Valkey as one of its own replicas would: it
// asks with PSYNC, and is sent a snapshot if need be, and then commands.
//
// One goroutine empties the socket into a spool, and another acknowledges. So
// however long loading and applying take, the primary neither times the link out
// nor has to keep what was not applied yet.
package psync

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

const (
	ackInterval = time.Second
	bufferBytes = 256 << 10
)

// Position is how far a copy has followed its primary. The zero value is nowhere.
type Position struct {
	// ID names the primary's history.
	ID string
	// Offset counts the bytes of that history's commands.
	Offset int64
}

// Command is one command of the stream.
type Command struct {
	// Args is nil for a command that concerns only the link, or encloses a transaction.
	Args [][]byte
	// Offset is that of the command's end.
	Offset int64
	// Unfinished says that the command lies within a transaction, and so cannot be committed without the next.
	Unfinished bool
}

// Target is where the data goes. Its methods are called one at a time.
type Target interface {
	// Load replaces all data with a snapshot, unless reading or ending that fails.
	Load(*Snapshot) error
	// Apply runs commands of the history id, the last of which is not Unfinished. Whatever
	// it commits, it commits together with the position. It must not keep the commands.
	Apply(id string, commands []Command) error
	// Sync makes all that durable.
	Sync() error
}

// Options configures Follow.
type Options struct {
	// From is where the target stands.
	From Position
	// Keep, if set, is data that a snapshot replaces only if the primary has had it too.
	Keep *Origin
	// Ahead is where parts of the target stand that have gone further than From.
	// Unless the primary has had all of them, it is asked for a snapshot.
	Ahead []Position
	// Vouched, if set, limits the offset that is acknowledged, and so the writes for which WAIT counts the target.
	Vouched *atomic.Int64
	// ListeningPort is shown in the primary's INFO.
	ListeningPort int
	// WriteTimeout is how long the primary may take nothing.
	WriteTimeout time.Duration
	// SpoolDir takes what has been received but not applied, up to SpoolBytes, which may change.
	SpoolDir   string
	SpoolBytes func() int64
	// Progress is kept up to date.
	Progress *Progress
	// Report is called between the target's methods: when a snapshot is due, and after each Sync.
	Report func(Phase)
}

// Phase is what a link is doing.
type Phase uint8

const (
	// Loading awaits or loads a snapshot.
	Loading Phase = iota
	// Streaming applies commands as they come.
	Streaming
	// Draining applies those that came before the link broke.
	Draining
)

// Progress may be read by any goroutine.
type Progress struct {
	// ID is the primary's history, once the target is part of it.
	ID atomic.Pointer[string]
	// Run is the primary's process, once it has agreed to send. It is "" if the user may not ask.
	Run atomic.Pointer[string]
	// Durable is the offset that is acknowledged.
	Durable atomic.Int64
	// Received counts this link's bytes, and Spooled those that are yet to be loaded or applied.
	Received, Spooled atomic.Int64

	refused bool // Whether the last snapshot that was offered lacked data.
}

// LinkError is a failure of the connection or the spool, which another try may not meet.
type LinkError struct{ Err error }

func (e LinkError) Error() string { return e.Err.Error() }
func (e LinkError) Unwrap() error { return e.Err }

var errClosedByPrimary = errors.New("the primary closed the connection")

// link is one connection to the primary.
type link struct {
	Options
	conn   net.Conn
	target Target
	spool  *spool
	in     *bufio.Reader // Reads the spool.
	ackNow chan struct{}
}

// Follow feeds target from a connection that has logged in, and closes it in the end. It
// returns when ctx ends, target fails, or the link has broken and all that came is applied.
// It reads conn through in, which must fail once the primary has been silent for too long.
func Follow(ctx context.Context, conn net.Conn, in io.Reader, target Target, options Options) error {
	l := &link{Options: options, conn: conn, target: target, ackNow: make(chan struct{}, 1)}
	l.spool = newSpool(options.SpoolDir, options.SpoolBytes, &l.Progress.Spooled)
	l.in = bufio.NewReaderSize(l.spool, bufferBytes)
	l.Progress.Received.Store(0)

	var tasks sync.WaitGroup
	running, stop := context.WithCancel(ctx)
	tasks.Go(func() { l.receive(in) })
	tasks.Go(func() {
		<-running.Done()
		l.spool.abandon(LinkError{running.Err()})
		_ = conn.Close() // Nothing that matters is unsent.
	})
	answer, err := l.handshake()
	if err == nil {
		l.Progress.Durable.Store(0)
		tasks.Go(func() { l.acknowledge(running) })
		err = l.follow(answer)
	}
	stop()
	tasks.Wait()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (l *link) follow(answer answer) error {
	var err error
	switch {
	case answer.full:
		err = l.load(answer.Position)
	case answer.ID != l.From.ID: // The primary was promoted, and carries the history on under a new name.
		err = l.target.Apply(answer.ID, []Command{{Offset: answer.Offset}})
	}
	if err != nil {
		return err
	}
	s := stream{link: l, id: answer.ID, received: answer.Offset, applied: answer.Offset, ackAsked: true}
	l.Progress.ID.Store(&answer.ID)
	if err := s.settle(); err != nil {
		return err
	}
	return s.run()
}

func (l *link) receive(in io.Reader) {
	buffer := make([]byte, bufferBytes)
	var err error
	for err == nil {
		var n int
		if n, err = in.Read(buffer); n > 0 {
			l.Progress.Received.Add(int64(n))
			if spoolErr := l.spool.write(buffer[:n]); spoolErr != nil {
				err = fmt.Errorf("spool what the primary sent: %w", spoolErr)
			}
		}
	}
	if errors.Is(err, io.EOF) { // Readers would take it for the regular end of something.
		err = errClosedByPrimary
	}
	l.spool.end(LinkError{err})
	_ = l.conn.Close() // The primary need not keep commands for a link that takes no more.
}

// acknowledge also keeps the link alive. While a snapshot loads it says 0, which promises
// nothing but lets a diskless primary go on from the snapshot to the commands.
func (l *link) acknowledge(ctx context.Context) {
	ticker := time.NewTicker(ackInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-l.ackNow:
		}
		acknowledged := l.Progress.Durable.Load()
		if l.Vouched != nil {
			acknowledged = min(acknowledged, l.Vouched.Load())
		}
		offset := strconv.FormatInt(acknowledged, 10)
		if l.send("REPLCONF", "ACK", offset, "FACK", offset) != nil { // WAIT counts the first, and WAITAOF the second.
			_ = l.conn.Close() // The receiver reports it.
			return
		}
	}
}

func (l *link) acknowledgeNow() {
	select {
	case l.ackNow <- struct{}{}:
	default:
	}
}
