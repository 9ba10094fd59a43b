package harness

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
)

func OrFail[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func ExpectDisconnected(t *testing.T, c *Client) {
	t.Helper()
	if reply, err := c.Conn.Receive(); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the client is still connected: %s, %v", reply, err)
	}
}

func RequireMatch(t *testing.T, pattern, text string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		t.Fatalf("%.2000s\ndoes not match %s", text, pattern)
	}
}

func AwaitInfo(t *testing.T, client *Client, field, want string) {
	t.Helper()
	Eventually(t, field+" is "+want, func() bool { return client.Info(field) == want })
}

// RequireMonitored takes what follows the time and database of each line.
func RequireMonitored(t *testing.T, monitor *Client, lines ...string) {
	t.Helper()
	for _, line := range lines {
		RequireMatch(t, `^\d+\.\d{6} \[0 \S*`+regexp.QuoteMeta(line)+`$`, monitor.Receive().Text)
	}
}

func ExpectNext(t *testing.T, c *Client, want ...string) {
	t.Helper()
	for _, want := range want {
		if got := c.Receive().String(); got != want {
			t.Fatalf("got %.300s\nwant %.300s", got, want)
		}
	}
}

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

func RequireError(t *testing.T, reply Reply, prefix string) {
	t.Helper()
	if !reply.IsError() || !strings.HasPrefix(reply.Text, prefix) {
		t.Fatalf("got %.200s, want an error that begins with %q", reply, prefix)
	}
}
