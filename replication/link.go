package replication

import (
	"bufio"
	"net"
	"sync/atomic"
	"time"
)

const linkBufferBytes = 64 << 10

// link is the connection between a primary and a replica, as either sees it.
type link struct {
	net.Conn
	node *Node
	receiver
	out sender
	// heard, if set, is given the time of each read.
	heard    *atomic.Int64
	extended time.Duration // When the read deadline last was.
}

func (n *Node) newLink(conn net.Conn, heard *atomic.Int64) *link {
	l := &link{Conn: conn, node: n, heard: heard, extended: -time.Hour}
	l.in, l.out.Writer = bufio.NewReaderSize(l, linkBufferBytes), bufio.NewWriterSize(l, linkBufferBytes)
	return l
}

// Read fails after the link's timeout.
func (l *link) Read(p []byte) (int, error) {
	n := l.node
	if timeout, now := n.settings.Load().LinkTimeout, n.now(); now-l.extended > timeout/16 {
		l.extended = now
		if err := l.SetReadDeadline(time.Now().Add(timeout)); err != nil {
			return 0, err
		}
	}
	count, err := l.Conn.Read(p)
	n.counters.bytesIn.Add(int64(count))
	if count > 0 && l.heard != nil {
		l.heard.Store(int64(n.now()))
	}
	return count, err
}

func (l *link) Write(p []byte) (int, error) {
	count, err := l.Conn.Write(p)
	l.node.counters.bytesOut.Add(int64(count))
	return count, err
}

// close ends the link from any goroutine, without the wait for a peer that closing TLS has.
func (l *link) close() {
	conn := l.Conn
	if secure, ok := conn.(interface{ NetConn() net.Conn }); ok {
		conn = secure.NetConn()
	}
	_ = conn.Close() // It may be closed already.
}
