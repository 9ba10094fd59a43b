package server

import (
	"io"
	"net"
	"testing"
	"time"

	"cairn/server/command"
)

func TestPanicOutsideATransactionEndsOnlyItsConnection(t *testing.T) {
	s := startOnSocket(t)
	s.executor.Table.Named([]byte("echo")).Run = func(c *command.Call) error {
		c.Out.Array(2)
		panic("a bug")
	}
	s.config.Store(s.config.Load()) // Each connection loads this, and so sees the changed row.
	for _, step := range []struct{ request, want string }{
		{"ECHO x\r\nINCR n\r\n", ""},
		{"INCR n\r\nQUIT\r\n", ":1\r\n+OK\r\n"},
	} {
		conn, err := net.Dial("unix", "socket")
		if err != nil {
			t.Fatal(err)
		}
		_ = conn.SetDeadline(time.Now().Add(10 * time.Second))
		_, _ = io.WriteString(conn, step.request) // The read tells of a failure.
		if got, err := io.ReadAll(conn); err != nil || string(got) != step.want {
			t.Errorf("%q: got %q, %v; want %q", step.request, got, err, step.want)
		}
		_ = conn.Close()
	}
}
