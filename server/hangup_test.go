package server

import (
	"crypto/tls"
	"net"
	"testing"
	"time"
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
	plain, secure := &client{conn: conn}, &client{conn: tls.Server(conn, nil)}
	defer plain.close()
	plain.outbox.init(plain)
	secure.outbox.init(secure)
	_, err = peer.Write([]byte("unread"))
	if must(err); plain.hasHungUp() || secure.hasHungUp() {
		t.Fatal("a connected client has hung up")
	}
	must(peer.Close())
	for deadline := time.Now().Add(10 * time.Second); !plain.hasHungUp() || !secure.hasHungUp(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the hang-up goes unseen")
		}
	}
}
