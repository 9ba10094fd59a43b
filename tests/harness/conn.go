package harness

import (
	"bufio"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/redcon"
)

// patience is how long a test waits for anything, so that a hang fails it.
const patience = 60 * time.Second

// Conn is a connection that returns its errors, for where the server may die.
type Conn struct {
	net.Conn
	in *bufio.Reader
}

// Dial connects to a Unix socket's path, or to host:port.
func Dial(address string) (*Conn, error) {
	network := "tcp"
	if strings.HasPrefix(address, "/") {
		network = "unix"
	}
	conn, err := net.Dial(network, address)
	if err != nil {
		return nil, err
	}
	return Wrap(conn), nil
}

// Wrap speaks RESP on an open connection.
func Wrap(conn net.Conn) *Conn { return &Conn{conn, bufio.NewReader(conn)} }

// AppendCommand appends a command's wire form.
func AppendCommand(dst []byte, args ...string) []byte {
	dst = redcon.AppendArray(dst, len(args))
	for _, arg := range args {
		dst = redcon.AppendBulkString(dst, arg)
	}
	return dst
}

// Send sends a command without waiting for its reply.
func (c *Conn) Send(args ...string) error {
	_, err := c.Write(AppendCommand(nil, args...))
	return err
}

// Receive reads the next reply.
func (c *Conn) Receive() (Reply, error) {
	if err := c.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return Reply{}, err
	}
	return ReadReply(c.in)
}

// Do sends a command and reads its reply.
func (c *Conn) Do(args ...string) (Reply, error) {
	if err := c.Send(args...); err != nil {
		return Reply{}, err
	}
	return c.Receive()
}

// Client is a connection whose failure fails the test.
type Client struct {
	Conn *Conn
	t    testing.TB
}

// Connect opens a connection that is closed when the test ends.
func Connect(t testing.TB, address string) *Client {
	t.Helper()
	conn, err := Dial(address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return &Client{conn, t}
}

// Send sends a command without waiting for its reply.
func (c *Client) Send(args ...string) {
	c.t.Helper()
	if err := c.Conn.Send(args...); err != nil {
		c.t.Fatalf("send %.200q: %v", args, err)
	}
}

// Receive reads the next reply.
func (c *Client) Receive() Reply {
	c.t.Helper()
	reply, err := c.Conn.Receive()
	if err != nil {
		c.t.Fatalf("receive: %v", err)
	}
	return reply
}

// Do sends a command and reads its reply, which may be an error.
func (c *Client) Do(args ...string) Reply {
	c.t.Helper()
	reply, err := c.Conn.Do(args...)
	if err != nil {
		c.t.Fatalf("%.200q: %v", args, err)
	}
	return reply
}

// Must is Do for a command that has to succeed.
func (c *Client) Must(args ...string) Reply {
	c.t.Helper()
	reply := c.Do(args...)
	if reply.IsError() {
		c.t.Fatalf("%.200q: %s", args, reply)
	}
	return reply
}

// Expect runs a command and requires the reply whose transcript form is want.
func (c *Client) Expect(want string, args ...string) {
	c.t.Helper()
	if got := c.Do(args...).String(); got != want {
		c.t.Fatalf("%.200q:\n got %.500s\nwant %.500s", args, got, want)
	}
}

// Info returns one field of INFO, or "".
func (c *Client) Info(field string) string {
	c.t.Helper()
	_, rest, _ := strings.Cut(c.Must("INFO", "everything").Text, "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

// Eventually waits until something that happens in the background has happened.
func Eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
