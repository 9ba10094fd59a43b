package tests

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"cairn/tests/harness"
)

func fileText(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

func expectDisconnected(t *testing.T, c *harness.Client) {
	t.Helper()
	if reply, err := c.Conn.Receive(); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the client is still connected: %s, %v", reply, err)
	}
}

// reservePort returns a loopback port that nothing listens on.
func freePort(t *testing.T) string {
	t.Helper()
	port, err := harness.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	return port
}

func requireMatch(t *testing.T, pattern, text string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		t.Fatalf("%.2000s\ndoes not match %s", text, pattern)
	}
}

// attemptAll takes commands whose arguments hold no spaces. They may fail.
func attemptAll(client *harness.Client, commands ...string) {
	for _, command := range commands {
		client.Do(strings.Fields(command)...)
	}
}

func awaitInfo(t *testing.T, client *harness.Client, field, want string) {
	t.Helper()
	harness.Eventually(t, field+" is "+want, func() bool { return client.Info(field) == want })
}

func infoNumber(client *harness.Client, field string) int {
	n, _ := strconv.Atoi(client.Info(field))
	return n
}

// httpGet returns the status line and the body, or else the error.
func httpGet(port, path string) string {
	web := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}
	response, err := web.Get("http://127.0.0.1:" + port + path)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(response.Body) // A part fails the comparison.
	return response.Status + "\n" + string(body)
}
