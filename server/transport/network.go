package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"cairn/conf"
	"cairn/server/lifetime"
	"cairn/server/reply"
)

const handshakeTimeout = 10 * time.Second

// Network is a server's listeners, and what its connections share. Set the fields up to Admit before Listen.
type Network struct {
	Config  *conf.Live
	Log     *slog.Logger
	Life    *lifetime.Lifetime
	Replies *reply.Budget
	// MaxHandshakes says how many TLS connections may be on their way to Admit.
	MaxHandshakes func() int64
	// LeadLog syncs the log on the caller's goroutine, and reports whether it did. Handler.Confirm must work without it.
	LeadLog func() bool
	// Loading, if set, says that the server is not ready, although it listens.
	Loading *atomic.Bool
	// Admit is given each new socket. It calls NewConn.
	Admit func(net.Conn)

	// These are counters for INFO.
	BytesIn, BytesOut, Rejected, SlowReaders atomic.Int64

	tcpListeners []net.Listener // Guarded by Config.Changing, as is unixListener.
	unixListener net.Listener
	tls          atomic.Pointer[tls.Config] // Nil until tls-port is set.
	loops        loops
	handshakes   atomic.Int64 // Those under way.
}

// ResetCounts is for CONFIG RESETSTAT.
func (n *Network) ResetCounts() {
	for _, counter := range []*atomic.Int64{&n.BytesIn, &n.BytesOut, &n.Rejected, &n.SlowReaders} {
		counter.Store(0)
	}
}

func (n *Network) accept(listener net.Listener) {
	for {
		socket, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // Most likely out of file descriptors, until a client leaves.
			n.Log.Warn("accepting a connection failed", "error", err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		keepAlive(socket, n.Config.Load().TCPKeepAlive)
		if _, secure := listener.(tlsListener); secure {
			n.beginHandshake(socket)
		} else {
			n.Admit(socket)
		}
	}
}

func keepAlive(socket net.Conn, idle time.Duration) {
	if tcp, ok := socket.(*net.TCPConn); ok {
		// A connection that fails here fails its first read too.
		_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: idle > 0, Idle: idle, Interval: idle / 3, Count: 3})
	}
}

// beginHandshake returns at once.
func (n *Network) beginHandshake(socket net.Conn) {
	config := n.tls.Load()
	if n.handshakes.Add(1) > n.MaxHandshakes() || config == nil {
		n.handshakes.Add(-1)
		n.Rejected.Add(1)
		_ = socket.Close() // Without a handshake there is no way to say why.
		return
	}
	n.Life.Tasks.Go(func() {
		defer n.handshakes.Add(-1)
		ctx, cancel := context.WithTimeout(n.Life.Stopping, handshakeTimeout)
		defer cancel()
		secure := tls.Server(socket, config)
		if err := secure.HandshakeContext(ctx); err != nil {
			// Not a warning, since anyone can cause it.
			n.Log.Log(ctx, conf.LevelVerbose, "a TLS handshake failed", "address", socket.RemoteAddr().String(), "error", err)
			_ = socket.Close()
			return
		}
		n.Admit(secure)
	})
}
