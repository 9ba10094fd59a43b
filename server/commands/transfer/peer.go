package transfer

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"cairn/conf"
	"cairn/dump"
	"cairn/server/command"
	"cairn/server/reply"
	"cairn/server/transport"
	"cairn/storage"
)

const (
	// peerIdleTime and maxCachedPeers are Redis's.
	peerIdleTime   = 10 * time.Second
	maxCachedPeers = 64
	// partBytes is below the smallest proto-max-bulk-len.
	partBytes = 512 << 10

	errPeerConnect command.Error = "IOERR error or timeout connecting to the client"
	errPeerWrite   command.Error = "IOERR error or timeout writing to target instance"
	errPeerRead    command.Error = "IOERR error or timeout reading to target instance"
)

// peer is a connection to the target of MIGRATE.
type peer struct {
	conn     net.Conn
	in       *bufio.Reader
	timeout  time.Duration
	timedOut bool
	broken   bool
	unwatch  func() bool // Stops the server's end from closing it.
	idle     *time.Timer

	isRedis bool
	// A cairn streams, and stages if it is in a cluster. Denial is why one would not say.
	streams, stages bool
	denial          error

	out *reply.Writer
	// replies has, for each thing that was queued, how many commands that took.
	replies []int
	part    []byte
}

// Peers keeps a connection to each recent target. One that has logged in
// serves only the same credentials.
type Peers struct {
	mu   sync.Mutex
	idle map[string]*peer
}

// Count is how many connections are kept.
func (c *Peers) Count() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return int64(len(c.idle))
}

// take returns nil if there is none.
func (c *Peers) take(name string) *peer {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.idle[name]
	if delete(c.idle, name); p != nil {
		p.idle.Stop()
	}
	return p
}

func (c *Peers) put(name string, p *peer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p.broken || len(p.replies) > 0 || c.idle[name] != nil || len(c.idle) >= maxCachedPeers {
		p.close()
		return
	}
	if c.idle == nil {
		c.idle = map[string]*peer{}
	}
	c.idle[name], p.part = p, nil
	p.idle = time.AfterFunc(peerIdleTime, func() {
		if expired := c.take(name); expired != nil {
			expired.close()
		}
	})
}

func (r *migrateRequest) peerName() string {
	name := r.address
	for _, word := range r.credentials {
		name += " " + strconv.Quote(string(word))
	}
	return name
}

// connect leaves m.peer logged in, and in the right database.
func (m *migration) connect() error {
	if m.peer != nil {
		return nil
	}
	if m.peer = m.peers.take(m.peerName()); m.peer != nil {
		// The target may have closed it since.
		if err := m.greet(); !m.peer.broken || m.peer.timedOut {
			return err
		}
		m.hangUp()
	}
	e := m.Executor
	ctx, cancel := context.WithTimeout(e.Life.Stopping, m.timeout)
	defer cancel()
	conn, err := dialPeer(ctx, m.Config(), m.address)
	if err != nil {
		e.Log.Info("MIGRATE cannot connect", "address", m.address, "error", err)
		return errPeerConnect
	}
	m.peer = &peer{conn: conn, in: bufio.NewReader(conn), out: reply.NewWriter(&e.Replies)}
	m.peer.unwatch = context.AfterFunc(e.Life.Stopping, func() { _ = conn.Close() })
	return m.greet()
}

func dialPeer(ctx context.Context, config *conf.Config, address string) (net.Conn, error) {
	if !config.Cluster.TLS {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	secure, err := transport.DialingTLS(config)()
	if err != nil {
		return nil, err
	}
	return (&tls.Dialer{Config: secure}).DialContext(ctx, "tcp", address)
}

func (m *migration) greet() error {
	p := m.peer
	if p.timeout = m.timeout; m.credentials != nil {
		p.queue(append([][]byte{[]byte("AUTH")}, m.credentials...)...)
	}
	p.queue([]byte("SELECT"), strconv.AppendInt(nil, m.db, 10))
	asksKind := !p.isRedis
	if asksKind {
		p.queue([]byte("CAIRN.PART"))
	}
	answers, err := p.exchange()
	if err == nil && asksKind {
		p.learnKind(answers[len(answers)-1])
		answers = answers[:len(answers)-1]
	}
	for _, answer := range answers {
		if refusal := refusalIn(answer); refusal != nil {
			return refusal
		}
	}
	return err
}

func (p *peer) learnKind(answer string) {
	p.isRedis = strings.HasPrefix(answer, "-ERR unknown command")
	p.stages = answer == "+"+storage.Cluster.String()
	p.streams = p.stages || answer == "+"+storage.Standalone.String()
	if p.denial = nil; strings.HasPrefix(answer, "-NOPERM") {
		p.denial = refusalIn(answer)
	}
}

func (m *migration) hangUp() {
	if m.peer != nil {
		m.peers.put(m.peerName(), m.peer)
		m.peer = nil
	}
}

func (p *peer) close() {
	p.unwatch()
	p.out.Reset()
	_ = p.conn.Close() // Everything that matters has been answered.
}

// refusalIn returns nil unless the target's answer is an error.
func refusalIn(answer string) error {
	if text, refused := strings.CutPrefix(answer, "-"); refused {
		return command.Errorf("ERR Target instance replied with error: %s", text)
	}
	return nil
}

func (p *peer) queue(args ...[]byte) {
	p.replies = append(p.replies, 1)
	p.writeCommand(args...)
}

func (p *peer) writeCommand(args ...[]byte) {
	p.out.Array(len(args))
	p.writeArgs(args)
}

func (p *peer) writeArgs(args [][]byte) {
	for _, arg := range args {
		p.out.Bulk(arg)
	}
}

// queueWithValue queues a command that has a key's payload between two runs of
// arguments. A cairn gets a long payload ahead in parts, and then an empty argument.
func (p *peer) queueWithValue(before [][]byte, key storage.Key, after [][]byte) error {
	p.replies, p.part = append(p.replies, 1), p.part[:0]
	if p.streams {
		if err := dump.WritePayload(partWriter{p}, key, true); err != nil {
			return err
		}
		if p.replies[len(p.replies)-1] > 1 {
			p.writePart()
		}
	}
	p.out.Array(len(before) + 1 + len(after))
	p.writeArgs(before)
	if start := p.out.Mark(); p.streams {
		p.out.Bulk(p.part)
	} else if err := dump.WritePayload(p.out, key, true); err != nil {
		return err
	} else {
		p.out.EncloseBulk(start)
	}
	p.writeArgs(after)
	return nil
}

type partWriter struct{ *peer }

func (w partWriter) Write(b []byte) (int, error) {
	if w.part = append(w.part, b...); len(w.part) >= partBytes {
		w.writePart()
	}
	return len(b), nil
}

func (p *peer) writePart() {
	commands := &p.replies[len(p.replies)-1]
	if *commands == 1 {
		p.writeCommand([]byte("CAIRN.PART"))
		*commands++
	}
	p.writeCommand([]byte("CAIRN.PART"), p.part)
	*commands++
	p.part = p.part[:0]
}

// exchange sends what was queued. It returns an answer for each thing, up to a
// failure of the connection: its commands' first error, or the last one's status.
func (p *peer) exchange() (answers []string, err error) {
	replies := p.replies
	p.replies = nil
	_, err = p.out.WriteTo(p)
	if p.out.Reset(); err != nil {
		return nil, p.fail(err, errPeerWrite)
	}
	for _, commands := range replies {
		var answer, refusal string
		for range commands {
			if answer, err = p.readLine(); err != nil {
				return answers, p.fail(err, errPeerRead)
			}
			if refusal == "" && answer[0] == '-' {
				refusal = answer
			}
		}
		answers = append(answers, cmp.Or(refusal, answer))
	}
	return answers, nil
}

func (p *peer) fail(cause error, text command.Error) error {
	p.broken, p.timedOut = true, errors.Is(cause, os.ErrDeadlineExceeded)
	return text
}

// Write gives the target its timeout anew for each piece.
func (p *peer) Write(b []byte) (written int, err error) {
	const pieceBytes = 64 << 10
	for written < len(b) && err == nil {
		var n int
		if err = p.conn.SetWriteDeadline(time.Now().Add(p.timeout)); err == nil {
			n, err = p.conn.Write(b[written:min(len(b), written+pieceBytes)])
		}
		written += n
	}
	return written, err
}

// readLine reads a status or an error. Nothing else counts as an acknowledgement.
func (p *peer) readLine() (string, error) {
	if err := p.conn.SetReadDeadline(time.Now().Add(p.timeout)); err != nil {
		return "", err
	}
	line, err := p.in.ReadSlice('\n')
	if err == nil && line[0] != '+' && line[0] != '-' {
		err = errors.New("the target does not speak RESP")
	}
	return strings.TrimRight(string(line), "\r\n"), err
}
