package move

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"

	"cairn/remote"
)

// maxReplyBytes has room for the longest name of a key that is left out.
const maxReplyBytes = 1 << 30

// passingCodes begin the errors of a node that is restarting, failing over, or short of space or replicas.
var passingCodes = []string{"READONLY", "LOADING", "CLUSTERDOWN", "MASTERDOWN", "NOREPLICAS", "TRYAGAIN", "BUSY", "OOM", "MISCONF"}

// refusal is an error reply.
type refusal string

func (r refusal) Error() string { return strings.TrimPrefix(string(r), "ERR ") }

func (r refusal) mayPass() bool {
	code, _, _ := strings.Cut(string(r), " ")
	return slices.Contains(passingCodes, code)
}

// link is the connection to one shard of the target, whichever node is its primary.
// It has no timeout, since a large value may take any time. A redirection ends a hopeless wait.
type link struct {
	in *bufio.Reader // Only the caller of insist uses it.

	mu      sync.Mutex
	server  remote.Server
	conn    net.Conn
	failure error // That of the last attempt.
}

// insist repeats an exchange until it succeeds or is refused for good. One goroutine at a time may call it.
func (l *link) insist(ctx context.Context, exchange func(send sender) error) error {
	defer context.AfterFunc(ctx, l.hangUp)()
	for {
		server, conn, err := l.connect(ctx)
		if err == nil {
			err = exchange(func(request ...[]byte) (string, error) { return l.roundTrip(conn, request) })
		}
		if err != nil {
			err = fmt.Errorf("the target's node %s: %w", server, err)
			l.hangUp()
		}
		l.mu.Lock()
		l.failure = err
		l.mu.Unlock()
		if refused, is := errors.AsType[refusal](err); err == nil || is && !refused.mayPass() {
			return err
		}
		if err := sleep(ctx, retryDelay); err != nil {
			return err
		}
	}
}

// sender sends a request that is given in pieces, and returns the text of its reply.
type sender func(request ...[]byte) (string, error)

func (l *link) connect(ctx context.Context) (remote.Server, net.Conn, error) {
	l.mu.Lock()
	server, conn := l.server, l.conn
	l.mu.Unlock()
	if conn != nil {
		return server, conn, nil
	}
	dialling, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	conn, err := server.Dial(dialling)
	if err != nil {
		return server, nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conn, l.in = conn, bufio.NewReader(conn)
	if l.server.Address != server.Address {
		return server, nil, errors.New("it is no longer its shard's primary")
	}
	return server, conn, ctx.Err()
}

func (l *link) roundTrip(conn net.Conn, request net.Buffers) (string, error) {
	_, sendErr := request.WriteTo(conn)
	text, err := l.readReply() // A server that hangs up on a request may have said why.
	if _, refused := errors.AsType[refusal](err); sendErr != nil && !refused {
		return "", sendErr
	}
	return text, err
}

func (l *link) readReply() (string, error) {
	line, err := l.in.ReadString('\n')
	if err != nil {
		return "", err
	}
	text := strings.TrimSpace(line[1:])
	switch length, err := strconv.Atoi(text); {
	case line[0] == '+', line[0] == ':':
		return text, nil
	case line[0] == '-':
		return "", refusal(text)
	case line[0] == '$' && err == nil && length >= 0 && length <= maxReplyBytes:
		bulk := make([]byte, length+len("\r\n"))
		_, err := io.ReadFull(l.in, bulk)
		return string(bulk[:length]), err
	}
	return "", fmt.Errorf("it answered %.100q", line)
}

func (l *link) primary() remote.Server {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.server
}

func (l *link) redirect(primary remote.Server) {
	l.mu.Lock()
	changed := l.server.Address != primary.Address
	l.server = primary
	l.mu.Unlock()
	if changed {
		l.hangUp()
	}
}

func (l *link) hangUp() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn != nil {
		_ = l.conn.Close() // Whatever was not answered is sent again.
		l.conn = nil
	}
}

func (l *link) trouble() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failure
}
