package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"cairn/codec"
	"cairn/replication"
	"cairn/server/command"
	"cairn/storage/echo"
)

const (
	sendBytes = 256 << 10
	// sendInterval gathers commands, so that a busy stream costs both sides few system calls.
	sendInterval = 2 * time.Millisecond
)

// ackLimits are far above what a replica sends.
var ackLimits = codec.Limits{BulkBytes: 1 << 10, RequestBytes: 64 << 10}

// Request is what a replica has said through REPLCONF, and then with SYNC or PSYNC.
type Request struct {
	// Host and Port are where it says that it listens.
	Host string
	Port int64
	// TakesEndMark says that a snapshot need not begin with its length.
	TakesEndMark bool
	IsValkey     bool
	// SnapshotOnly asks for no commands. The other two leave something out of the snapshot.
	SnapshotOnly, WithoutKeys, WithoutFunctions bool
	// Acknowledges is set by PSYNC, and From is then where the replica stands.
	Acknowledges bool
	From         Place
}

func (r Request) audience() echo.Audience {
	switch {
	case r.IsValkey:
		return echo.Valkey
	case r.Acknowledges:
		return echo.Redis
	}
	return echo.Tool
}

// link is the connection to one replica.
type link struct {
	Request
	feeds   *Feeds
	socket  net.Conn
	history *history
	ticket  replication.Ticket
	end     context.CancelCauseFunc
	// spoke gets a value at each acknowledgement.
	spoke chan struct{}
	// awaitsAck is set once it has been sent a snapshot that ends in a mark.
	awaitsAck bool

	// Feeds.mu guards the rest.
	online              bool
	sent, acked, synced int64
	heard               time.Time
}

// Serve answers a client's SYNC or PSYNC on its socket, until the link ends.
func (f *Feeds) Serve(socket net.Conn, request Request) {
	ctx, end := context.WithCancelCause(f.running)
	l := &link{Request: request, feeds: f, socket: socket, end: end, spoke: make(chan struct{}, 1), heard: time.Now()}
	if l.Host == "" {
		l.Host, _, _ = net.SplitHostPort(socket.RemoteAddr().String()) // A Unix socket has none.
	}
	var tasks sync.WaitGroup
	tasks.Go(func() { end(l.receive()) })
	tasks.Go(func() {
		<-ctx.Done()
		_ = socket.Close() // Nothing more is to be sent.
	})
	if request.SnapshotOnly {
		end(cmp.Or(l.sendOnlySnapshot(ctx), io.EOF))
	} else {
		end(l.follow(ctx))
	}
	tasks.Wait()
	if cause := context.Cause(ctx); !errors.Is(cause, io.EOF) && f.running.Err() == nil {
		f.executor.Log.Warn("the link to a Redis replica has ended", "replica", l.address(), "cause", cause)
	}
}

func (l *link) address() string { return net.JoinHostPort(l.Host, strconv.FormatInt(l.Port, 10)) }

func (l *link) follow(ctx context.Context) (err error) {
	f := l.feeds
	l.ticket = f.executor.Node.Ticket()
	if l.history, err = f.join(Place{}); err != nil {
		return l.refuse(ctx, err)
	}
	defer func() { f.leave(l.history, l.Acknowledges && l.online) }()
	l.note(func() { f.links = append(f.links, l) })
	defer l.note(func() { f.links = slices.DeleteFunc(f.links, func(other *link) bool { return other == l }) })
	commands, err := l.begin(ctx)
	if commands != nil {
		defer commands.Close()
	}
	if err != nil {
		return err
	}
	l.note(func() { l.heard = time.Now() })
	if l.Acknowledges {
		f.executor.Life.Tasks.Go(func() { l.watch(ctx) })
	}
	if l.awaitsAck { // The replica looks for the mark at the end of what it reads, so nothing may follow until it has found that.
		select {
		case <-l.spoke:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	l.note(func() { l.online, l.sent = true, commands.Offset() })
	return l.stream(ctx, commands)
}

// begin answers the request, with a snapshot if need be, and returns the commands that are to follow.
func (l *link) begin(ctx context.Context) (*echo.Reader, error) {
	f, h := l.feeds, l.history
	cause := errors.New("it has another history")
	if l.Acknowledges && (l.From.ID == h.id || l.From == h.earlier) {
		commands, err := h.backlog.ReadFrom(l.From.Offset, l.audience())
		if cause = err; err == nil {
			f.resumes.Add(1)
			f.executor.Log.Info("a Redis replica resumes", "replica", l.address(), "offset", l.From.Offset)
			_, err = fmt.Fprintf(l, "+CONTINUE %s\r\n", h.id)
			return commands, err
		}
	}
	if f.fullSyncs.Add(1); l.Acknowledges && l.From.ID != "?" {
		f.failedResumes.Add(1)
	}
	f.executor.Log.Info("a Redis replica gets a full sync", "replica", l.address(), "cause", cause)
	return l.fullSync(ctx)
}

// stream sends only what a client could have been told of: it is durable, here and on the in-sync replicas.
func (l *link) stream(ctx context.Context, commands *echo.Reader) error {
	buffer := make([]byte, sendBytes)
	for {
		end, covering, err := commands.Await(ctx)
		if err != nil {
			return err
		}
		next := time.Now().Add(sendInterval)
		if err := l.feeds.executor.Node.Confirm(l.ticket, covering); err != nil {
			return err
		}
		for commands.Offset() < end {
			n, err := commands.Read(buffer[:min(sendBytes, end-commands.Offset())])
			if err != nil {
				return err
			}
			if _, err := l.Write(buffer[:n]); err != nil {
				return err
			}
		}
		l.note(func() { l.sent = end })
		time.Sleep(time.Until(next))
	}
}

func (l *link) timeout() time.Duration { return l.feeds.executor.Config.Load().Replication.LinkTimeout }

// Write ends the link if the replica takes nothing for too long. The socket's deadlines belong to CLIENT KILL.
func (l *link) Write(b []byte) (int, error) {
	stall := time.AfterFunc(l.timeout(), func() { l.end(errors.New("it has read nothing for repl-timeout")) })
	defer stall.Stop()
	n, err := l.socket.Write(b)
	l.feeds.sentBytes.Add(int64(n))
	return n, err
}

// watch ends the link once the replica is silent for too long.
func (l *link) watch(ctx context.Context) {
	for ctx.Err() == nil {
		var silence time.Duration
		if l.note(func() { silence = time.Since(l.heard) }); silence > l.timeout() {
			l.end(errors.New("it has sent nothing for repl-timeout"))
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

// receive takes acknowledgements, and the empty lines by which a replica shows that it is loading.
func (l *link) receive() error {
	var parser codec.RequestParser
	for {
		n, err := l.socket.Read(parser.Room())
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return errors.New("its client was killed")
		} else if err != nil {
			return err
		}
		parser.Received(n)
		l.note(func() { l.heard = time.Now() })
		for {
			args, err := parser.Next(ackLimits)
			if err != nil {
				return err
			} else if args == nil {
				break
			}
			if len(args) >= 3 && command.Is(args[0], "REPLCONF") && command.Is(args[1], "ACK") {
				l.acknowledge(args[2:])
			}
		}
	}
}

// acknowledge takes the offset that the replica has applied, perhaps with FACK and the one that it has synced.
func (l *link) acknowledge(args [][]byte) {
	acked, _ := codec.ParseInt(args[0]) // Nonsense acknowledges nothing.
	var synced int64
	if len(args) >= 3 && command.Is(args[1], "FACK") {
		synced, _ = codec.ParseInt(args[2])
	}
	l.note(func() {
		l.acked, l.synced = max(l.acked, acked), max(l.synced, synced)
		if f := l.feeds; f.untilAck != nil {
			f.noteAck()
			f.untilAck = nil
		}
	})
	select {
	case l.spoke <- struct{}{}:
	default:
	}
}

// note runs change with the feeds' lock held.
func (l *link) note(change func()) {
	l.feeds.mu.Lock()
	defer l.feeds.mu.Unlock()
	change()
}
