package harness

import (
	"context"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// RestoreAndConnect serves the backup's state from a new directory.
func RestoreAndConnect(t *testing.T, from string, flags ...string) *Client {
	t.Helper()
	dir := TempDir(t)
	ExpectExit(t, 0, "restored the state of", append([]string{"restore", "--from", from, "--dir", dir}, flags...)...)
	CheckDir(t, dir)
	return Connect(t, StartBinary(t, dir).Address)
}

// ExpectExit runs the binary to its end, and requires an exit code and a part of its output.
func ExpectExit(t *testing.T, code int, want string, args ...string) {
	t.Helper()
	ExpectExitOf(t, Cairn(t), code, want, args...)
}

// ExpectExitOf is ExpectExit for any binary of cairn.
func ExpectExitOf(t *testing.T, binary string, code int, want string, args ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	command := exec.CommandContext(ctx, binary, args...)
	command.Dir = t.TempDir()
	output, err := command.CombinedOutput()
	if command.ProcessState.ExitCode() != code || !strings.Contains(string(output), want) {
		t.Fatalf("cairn %q: %v\n%s\nwant exit code %d and %q", args, err, output, code, want)
	}
}

// StopCleanly sends SIGTERM, and requires that the server exits with success.
func StopCleanly(t *testing.T, p *Process) {
	t.Helper()
	if err := p.Stop(); err != nil {
		t.Fatalf("stop: %v\n%s", err, FileText(t, p.LogPath))
	}
}

// StartLoneNode starts the binary in cluster mode. Its map must have no other member, or it would dial an address of the
// past.
func StartLoneNode(t *testing.T, dir string) (*Process, *Client) {
	t.Helper()
	node := StartBinary(t, dir, "--cluster-enabled", "yes", "--cluster-port", UnusedPort(t))
	return node, Connect(t, node.Address)
}

// AwaitClusterUp waits until the client's node serves keys.
func AwaitClusterUp(t *testing.T, client *Client) {
	t.Helper()
	Eventually(t, "the node serves all slots", func() bool {
		return strings.Contains(client.Must("CLUSTER", "INFO").Text, "cluster_state:ok") && !client.Do("EXISTS", "k").IsError()
	})
}

// UnusedPort returns a loopback port that nothing listens on.
func UnusedPort(t *testing.T) string {
	t.Helper()
	port, err := FreePort()
	if err != nil {
		t.Fatal(err)
	}
	return port
}

// StartBinary runs the real binary on dir. When the test ends, it is killed if
// it still runs.
func StartBinary(t testing.TB, dir string, args ...string) *Process {
	t.Helper()
	p, err := Launch(Cairn(t), dir, args...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)
	return p
}

// CheckDir runs `cairn check` on a directory that no server has open.
func CheckDir(t testing.TB, dir string) {
	t.Helper()
	if output, err := exec.Command(Cairn(t), "check", "--dir", dir).CombinedOutput(); err != nil {
		t.Fatalf("cairn check: %v\n%s", err, output)
	}
}
