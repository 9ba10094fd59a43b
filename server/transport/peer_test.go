package transport

import (
	"crypto/tls"
	"net"
	"testing"
	"time"

	"cairn/server/lifetime"
)

func TestAHangUpIsSeenBehindUnreadBytes(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	peer, err := net.Dial("tcp", listener.Addr().String())
	must(err)
	conn, err := listener.Accept()
	must(err)
	must(listener.Close())
	network := &Network{Life: lifetime.Begin()}
	plain, secure := network.NewConn(conn, nil), network.NewConn(tls.Server(conn, nil), nil)
	defer plain.Close()
	_, err = peer.Write([]byte("unread"))
	if must(err); plain.HasHungUp() || secure.HasHungUp() {
		t.Fatal("a connected client has hung up")
	}
	must(peer.Close())
	for deadline := time.Now().Add(10 * time.Second); !plain.HasHungUp() || !secure.HasHungUp(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the hang-up goes unseen")
		}
	}
}
