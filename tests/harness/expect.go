package harness

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
)

// OrFail turns a function's results into its value, or fails the test: OrFail(os.ReadFile(path))(t).
func OrFail[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// ExpectDisconnected requires that the server closes the connection without another reply.
func ExpectDisconnected(t *testing.T, c *Client) {
	t.Helper()
	if reply, err := c.Conn.Receive(); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the client is still connected: %s, %v", reply, err)
	}
}

// RequireMatch requires that the regular expression matches somewhere in text.
func RequireMatch(t *testing.T, pattern, text string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		t.Fatalf("%.2000s\ndoes not match %s", text, pattern)
	}
}

// AwaitInfo waits until a field of INFO has that value.
func AwaitInfo(t *testing.T, client *Client, field, want string) {
	t.Helper()
	Eventually(t, field+" is "+want, func() bool { return client.Info(field) == want })
}

// RequireMonitored requires the next lines of a MONITOR. Each is given without its time and database.
func RequireMonitored(t *testing.T, monitor *Client, lines ...string) {
	t.Helper()
	for _, line := range lines {
		RequireMatch(t, `^\d+\.\d{6} \[0 \S*`+regexp.QuoteMeta(line)+`$`, monitor.Receive().Text)
	}
}

// ExpectNext requires the next replies or messages, as Reply.String shows them.
func ExpectNext(t *testing.T, c *Client, want ...string) {
	t.Helper()
	for _, want := range want {
		if got := c.Receive().String(); got != want {
			t.Fatalf("got %.300s\nwant %.300s", got, want)
		}
	}
}

// ExpectInfo requires that a field of INFO has that value now.
func ExpectInfo(t *testing.T, c *Client, field, want string) {
	t.Helper()
	if got := c.Info(field); got != want {
		t.Fatalf("%s is %q, want %q", field, got, want)
	}
}

// ExpectNoReplyYet requires that no reply has come a moment later.
func ExpectNoReplyYet(t *testing.T, c *Client) {
	t.Helper()
	_ = c.Conn.SetReadDeadline(time.Now().Add(150 * time.Millisecond))
	if n, err := c.Conn.Read(make([]byte, 1)); n > 0 || !os.IsTimeout(err) {
		t.Fatalf("a reply came too early, or the connection ended: %v", err)
	}
}

// RequireError requires an error reply whose text begins with prefix.
func RequireError(t *testing.T, reply Reply, prefix string) {
	t.Helper()
	if !reply.IsError() || !strings.HasPrefix(reply.Text, prefix) {
		t.Fatalf("got %.200s, want an error that begins with %q", reply, prefix)
	}
}
