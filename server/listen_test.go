package server

import (
	"bufio"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"cairn/conf"
	"cairn/server/executor"
	"cairn/server/lifetime"
	"cairn/server/session"
	"cairn/server/transport"
)

// connFrom is a connection on a Unix socket that claims to come from an address.
type connFrom struct {
	*net.UnixConn
	peer net.Addr
}

func (c connFrom) RemoteAddr() net.Addr { return c.peer }

// startOnSocket starts a server that listens on "socket" in a new working directory.
func startOnSocket(t *testing.T) *Server {
	config := conf.Default()
	config.Port, config.UnixSocket, config.MaxMemory = 0, "socket", 32<<20
	t.Chdir(t.TempDir()) // The path of a socket must be short.
	s, err := Start(Options{Config: config, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if s.Shutdown(); s.Wait() != nil {
			t.Error(s.Wait())
		}
	})
	return s
}

func TestProtectedModeAdmitsOnlyLocalClients(t *testing.T) {
	s := startOnSocket(t)
	pair, err := net.ListenUnix("unix", &net.UnixAddr{Name: "pair"})
	if err != nil {
		t.Fatal(err)
	}
	defer transport.CloseListeners(pair)
	expect := func(peer net.Addr, want string) {
		t.Helper()
		near, err := net.Dial("unix", "pair")
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = near.Close() }()
		far, err := pair.AcceptUnix()
		if err != nil {
			t.Fatal(err)
		}
		s.network.Admit(connFrom{far, peer})
		_ = near.SetDeadline(time.Now().Add(10 * time.Second))
		_, _ = near.Write([]byte("PING\r\n")) // It fails if the client was refused.
		if got, err := bufio.NewReader(near).ReadString('\n'); !strings.HasPrefix(got, want) {
			t.Errorf("%v: got %.60q (%v), want %s", peer, got, err, want)
		}
	}
	tcp := func(ip string) net.Addr {
		return net.TCPAddrFromAddrPort(netip.AddrPortFrom(netip.MustParseAddr(ip), 1))
	}

	expect(&net.UnixAddr{Net: "unix"}, "+PONG")
	for _, ip := range []string{"127.0.0.1", "127.8.9.10", "::1", "::ffff:127.0.0.1"} {
		expect(tcp(ip), "+PONG")
	}
	for _, ip := range []string{"192.0.2.1", "2001:db8::1", "::ffff:192.0.2.1"} {
		expect(tcp(ip), "-DENIED Redis is running in protected mode")
	}
	for _, step := range []struct{ name, value, want string }{
		{"requirepass", "secret", "-NOAUTH"}, {"requirepass", "", "-DENIED"}, {"protected-mode", "no", "+PONG"},
	} {
		if err := (settings{s}).Reconfigure([]conf.Pair{{Name: step.name, Value: step.value}}, false); err != nil {
			t.Fatal(err)
		}
		expect(tcp("192.0.2.1"), step.want)
	}
}

func TestGatesTellLocalClientsFromOthers(t *testing.T) {
	network := transport.Network{Life: lifetime.Begin()}
	defer network.Life.Stop()
	passes := func(peer net.Addr, gate conf.Gate) bool {
		socket := connFrom{new(net.UnixConn), peer} // It has nothing but its address.
		return (&executor.Call{Session: &session.Session{Conn: network.NewConn(socket, nil)}}).Passes(gate)
	}
	local, remote := &net.UnixAddr{}, &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)}
	for gate, want := range map[conf.Gate][2]bool{"no": {false, false}, "local": {true, false}, "yes": {true, true}} {
		if got := [2]bool{passes(local, gate), passes(remote, gate)}; got != want {
			t.Errorf("%s admits %v, want %v", gate, got, want)
		}
	}
}
