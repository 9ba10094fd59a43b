package harness

import (
	"io"
	"strings"
	"testing"
	"time"
)

// SendRaw writes bytes that need not be a command.
func SendRaw(t *testing.T, client *Client, input string) {
	t.Helper()
	_ = client.Conn.SetWriteDeadline(time.Now().Add(time.Minute)) // A failure shows in Write.
	if _, err := io.WriteString(client.Conn, input); err != nil {
		t.Fatal(err)
	}
}

// CloseWrite ends the client's input to the server, and leaves the replies to be read.
func CloseWrite(client *Client) {
	_ = client.Conn.Conn.(interface{ CloseWrite() error }).CloseWrite() // The server may have closed first.
}

// RepliesUntilClosed fails unless the server closes the connection.
func RepliesUntilClosed(t *testing.T, client *Client) string {
	t.Helper()
	var replies []string
	for {
		reply, err := client.Conn.Receive()
		if timeout, ok := err.(interface{ Timeout() bool }); ok && timeout.Timeout() {
			t.Fatalf("still open after %.200q", replies)
		} else if err != nil {
			return strings.Join(replies, "; ")
		}
		replies = append(replies, reply.String())
	}
}

// Exchange sends input and nothing more, and returns all replies.
func Exchange(t *testing.T, address, input string) string {
	t.Helper()
	client := Connect(t, address)
	defer func() { _ = client.Conn.Close() }()
	_, _ = io.WriteString(client.Conn, input) // The server may close before it has read all.
	CloseWrite(client)
	return RepliesUntilClosed(t, client)
}

// ProtocolError begins the reply to bytes that are not a request.
const ProtocolError = "-ERR Protocol error: "
