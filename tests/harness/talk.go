package harness

import (
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// MapValue returns what a map has for name.
func MapValue(pairs Reply, name string) Reply {
	for pair := range slices.Chunk(pairs.Items, 2) {
		if pair[0].Text == name {
			return pair[1]
		}
	}
	return Reply{}
}

// DoAll sends the commands as one pipeline, and returns their replies.
func DoAll(client *Client, commands [][]string) []Reply {
	for _, args := range commands {
		client.Send(args...)
	}
	replies := make([]Reply, len(commands))
	for i := range replies {
		replies[i] = client.Receive()
	}
	return replies
}

// AttemptAll runs commands, which may fail. Spaces separate their arguments.
func AttemptAll(client *Client, commands ...string) {
	for _, command := range commands {
		client.Do(strings.Fields(command)...)
	}
}

// InfoNumber returns a field of INFO as a number, or 0 if it is none.
func InfoNumber(client *Client, field string) int {
	n, _ := strconv.Atoi(client.Info(field))
	return n
}

// HTTPGet returns the status line and the body, or else the error.
func HTTPGet(port, path string) string {
	web := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}
	response, err := web.Get("http://127.0.0.1:" + port + path)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(response.Body) // A part fails the comparison.
	return response.Status + "\n" + string(body)
}

// SavedFile has Redis or Valkey save, and returns the file's path.
func SavedFile(c *Client) string {
	c.Must("SAVE")
	return filepath.Join(c.Must("CONFIG", "GET", "dir").Texts()[1], "dump.rdb")
}

// Invalidation is the push, as Reply.String shows it, that tells a tracking client that the keys have changed.
func Invalidation(keys ...string) string {
	return `>["invalidate", ["` + strings.Join(keys, `", "`) + `"]]`
}

// RunAll runs inline commands, and returns the pushes that came between their replies.
func RunAll(t *testing.T, c *Client, commands ...string) (pushes []string) {
	t.Helper()
	for _, command := range commands {
		reply := c.Must(strings.Fields(command)...)
		for ; reply.Kind == '>'; reply = c.Receive() {
			pushes = append(pushes, reply.String())
		}
	}
	return pushes
}
