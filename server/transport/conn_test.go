package transport

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"cairn/conf"
	"cairn/server/lifetime"
	"cairn/server/reply"
	"cairn/storage"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// echo sends back each byte, and "w" when it is woken. Some bytes do more.
type echo struct {
	conn *Conn
	room [16]byte
	// stuck is waited for within a turn that reads "s", and durable before the reply to "d".
	stuck, durable chan struct{}
}

const floodBytes = 16 << 20

func (e *echo) Room() []byte { return e.room[:] }

func (e *echo) Serve(received int) bool {
	e.conn.BeginBatch()
	out := e.conn.Replies.Spare()
	if received == 0 {
		out.Raw([]byte("w"))
	}
	for _, b := range e.room[:received] {
		switch b {
		case 's':
			<-e.stuck
		case 'd':
			e.conn.DependOn(1)
		case 'f':
			out.Raw(make([]byte, floodBytes))
		}
		out.Raw([]byte{b})
	}
	e.conn.SendLast(out, nil).Recycle()
	return true
}

func (e *echo) Release()                      {}
func (e *echo) Finish()                       { e.conn.Close() }
func (e *echo) OutputLimit() conf.BufferLimit { return conf.BufferLimit{} }

func (e *echo) Confirm(p storage.Position) error {
	if p > 0 {
		<-e.durable
	}
	return nil
}

func (e *echo) Confirmed(p storage.Position) bool {
	select {
	case <-e.durable:
		return true
	default:
		return p == 0
	}
}

func socketPair(t *testing.T) (near *net.TCPConn, far net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer CloseListeners(listener)
	near, err = net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	must(t, err)
	t.Cleanup(func() { _ = near.Close() })
	must(t, near.SetDeadline(time.Now().Add(30*time.Second)))
	far, err = listener.Accept()
	must(t, err)
	return near, far
}

func newNetwork(t *testing.T) *Network {
	n := &Network{Log: slog.New(slog.DiscardHandler), Life: lifetime.Begin(), Replies: &reply.Budget{Dir: t.TempDir()}, LeadLog: func() bool { return false }}
	t.Cleanup(func() {
		n.Life.Stop()
		n.Life.Tasks.Wait()
	})
	return n
}

// onEachSocket runs a test on sockets that a loop may take, and on ones that it cannot.
func onEachSocket(t *testing.T, test func(t *testing.T, connect func() (*net.TCPConn, *echo))) {
	for name, wrap := range map[string]func(net.Conn) net.Conn{
		"plain":   func(socket net.Conn) net.Conn { return socket },
		"wrapped": func(socket net.Conn) net.Conn { return struct{ net.Conn }{socket} },
	} {
		t.Run(name, func(t *testing.T) {
			network := newNetwork(t)
			test(t, func() (*net.TCPConn, *echo) {
				near, far := socketPair(t)
				e := &echo{stuck: make(chan struct{}), durable: make(chan struct{})}
				e.conn = network.NewConn(wrap(far), e)
				e.conn.Start()
				return near, e
			})
		})
	}
}

func send(t *testing.T, peer net.Conn, text string) {
	t.Helper()
	_, err := io.WriteString(peer, text)
	must(t, err)
}

func expect(t *testing.T, peer net.Conn, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(peer, got); err != nil || string(got) != want {
		t.Fatalf("got %.40q, %v; want %.40q", got, err, want)
	}
}

func TestATurnThatIsStuckHoldsUpNoOtherConnection(t *testing.T) {
	onEachSocket(t, func(t *testing.T, connect func() (*net.TCPConn, *echo)) {
		other, _ := connect()
		for range 40 { // More than there are loops.
			peer, e := connect()
			send(t, peer, "s")
			defer expect(t, peer, "s")
			defer close(e.stuck)
			send(t, other, "x")
			expect(t, other, "x")
		}
	})
}

func TestOutputWaitsForItsPositionAndOthersDoNot(t *testing.T) {
	onEachSocket(t, func(t *testing.T, connect func() (*net.TCPConn, *echo)) {
		writer, e := connect()
		reader, _ := connect()
		send(t, writer, "d")
		for range 100 {
			send(t, reader, "x")
			expect(t, reader, "x")
		}
		send(t, writer, "y")
		if sent := e.conn.SentBytes(); sent != 0 {
			t.Errorf("%d bytes were sent early", sent)
		}
		close(e.durable)
		expect(t, writer, "dy")
	})
}

func TestAllInputBeforeAHalfCloseIsAnswered(t *testing.T) {
	onEachSocket(t, func(t *testing.T, connect func() (*net.TCPConn, *echo)) {
		for length := 1; length < 70; length++ { // Some fill the handler's room exactly.
			peer, _ := connect()
			want := strings.Repeat("x", length)
			send(t, peer, want)
			must(t, peer.CloseWrite())
			if got, err := io.ReadAll(peer); err != nil || string(got) != want {
				t.Fatalf("got %q, %v; want %q", got, err, want)
			}
		}
	})
}

func TestNoWakeIsLost(t *testing.T) {
	onEachSocket(t, func(t *testing.T, connect func() (*net.TCPConn, *echo)) {
		peer, e := connect()
		for range 1000 {
			e.conn.Wake()
			expect(t, peer, "w")
		}
	})
}

func TestInputIsReadWhileALongReplyWaitsForItsReader(t *testing.T) {
	onEachSocket(t, func(t *testing.T, connect func() (*net.TCPConn, *echo)) {
		peer, _ := connect()
		tail := strings.Repeat("x", 100_000)
		send(t, peer, "f"+tail)
		expect(t, peer, string(make([]byte, floodBytes))+"f"+tail)
	})
}

func TestAnInterruptionEndsAWriteThatIsStuck(t *testing.T) {
	onEachSocket(t, func(t *testing.T, connect func() (*net.TCPConn, *echo)) {
		peer, e := connect()
		send(t, peer, "f")
		expect(t, peer, "\x00")
		e.conn.Interrupt(0)
		e.conn.Life.Tasks.Wait()
		if rest, err := io.ReadAll(peer); bytes.HasSuffix(rest, []byte("f")) {
			t.Errorf("read %d more bytes, %v", len(rest), err)
		}
	})
}

// lapsed is a lease that never holds.
type lapsed struct{}

func (lapsed) IsCurrent() bool            { return false }
func (lapsed) Holds(context.Context) bool { return false }

// deposed loses its lease before its first reply. It has another at its end, as a blocked client may.
type deposed struct{ echo }

func (d *deposed) Serve(int) bool {
	d.answer("first", lapsed{})
	return true
}

func (d *deposed) Release() { d.answer("second", nil) }

func (d *deposed) answer(text string, lease Lease) {
	d.conn.BeginBatch()
	out := d.conn.Replies.Spare()
	out.Raw([]byte(text))
	d.conn.SendLast(out, lease).Recycle()
}

func TestNoReplyFollowsOneThatWasDropped(t *testing.T) {
	peer, far := socketPair(t)
	d := &deposed{}
	d.conn = newNetwork(t).NewConn(far, d)
	d.conn.Start()
	send(t, peer, "x")
	if got, err := io.ReadAll(peer); err != nil || len(got) > 0 {
		t.Errorf("got %q, %v; want only the end", got, err)
	}
}

func TestAHijackedSocketKeepsItsKeepAliveSetting(t *testing.T) {
	network := newNetwork(t)
	network.Config = conf.NewLive(&conf.Config{TCPKeepAlive: 0})
	_, far := socketPair(t)
	keepAlive(far, 0)
	conn := network.NewConn(far, nil)
	defer conn.Close()
	must(t, conn.Hijack(func(net.Conn) {}))
	if on, err := unix.GetsockoptInt(conn.Descriptor(), unix.SOL_SOCKET, unix.SO_KEEPALIVE); on != 0 || err != nil {
		t.Errorf("SO_KEEPALIVE is %d, %v; want 0", on, err)
	}
}

func TestAHangUpIsSeenBehindUnreadBytes(t *testing.T) {
	network := newNetwork(t)
	for _, wrap := range []func(net.Conn) net.Conn{
		func(socket net.Conn) net.Conn { return socket },
		func(socket net.Conn) net.Conn { return tls.Server(socket, nil) },
	} {
		peer, far := socketPair(t)
		conn := network.NewConn(wrap(far), nil)
		defer conn.Close()
		send(t, peer, "unread")
		if conn.HasHungUp() {
			t.Fatal("a connected client has hung up")
		}
		must(t, peer.Close())
		for deadline := time.Now().Add(10 * time.Second); !conn.HasHungUp(); time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("the hang-up goes unseen")
			}
		}
	}
}
