package operating

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cairn/tests/harness"
)

func TestRewriteSurvivesARestart(t *testing.T) {
	dir := harness.TempDir(t)
	path := filepath.Join(dir, "cairn.conf")
	if err := os.WriteFile(path, []byte("# mine\nappendonly no\nappendfsync everysec\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	const password = "two words\nport \"1\""
	first := harness.StartBinary(t, dir, path)
	client := harness.Connect(t, first.Address)
	client.Must("CONFIG", "SET", "appendonly", "yes", "timeout", "77")
	client.Must("ACL", "SETUSER", "app", "on", ">"+password, "~it's*", "+get", "(~other +set)")
	users := client.Must("ACL", "LIST").String()
	client.Must("CONFIG", "REWRITE")
	client.Must("CONFIG", "REWRITE")
	first.Kill()

	client = harness.Connect(t, harness.StartBinary(t, dir, path).Address)
	client.Expect(users, "ACL", "LIST")
	harness.RequireMatch(t, "^timeout 77 appendfsync always$", strings.Join(client.Must("CONFIG", "GET", "timeout", "appendfsync").Texts(), " "))
	client.Must("AUTH", "app", password)
}

func TestSystemdHearsThatTheServerIsReady(t *testing.T) {
	dir := harness.TempDir(t)
	socket := filepath.Join(dir, "notify")
	systemd, err := net.ListenPacket("unixgram", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = systemd.Close() }()
	t.Setenv("NOTIFY_SOCKET", socket)
	client := harness.Connect(t, harness.StartBinary(t, dir, "--supervised", "auto").Address)
	message := make([]byte, 256)
	_ = systemd.SetReadDeadline(time.Now().Add(time.Minute))
	n, _, _ := systemd.ReadFrom(message)
	harness.RequireMatch(t, "(?m)^READY=1$", string(message[:n]))
	harness.RequireMatch(t, "systemd", client.Info("process_supervised"))
}

func TestMetrics(t *testing.T) {
	port := harness.UnusedPort(t)
	process := harness.StartBinary(t, harness.TempDir(t), "--metrics-port", port)
	client := harness.Connect(t, process.Address)
	harness.AttemptAll(client, "SET private 1", "GET private", "GET private", "GET", "private")
	page := harness.HTTPGet(port, "/metrics")
	for _, line := range []string{
		`cairn_commands_total{command="get"} 2`, `cairn_commands_rejected_total{command="get"} 1`, `cairn_keys{db="0"} 1`,
		`cairn_command_duration_seconds_count{command="get"} 2`, "cairn_keyspace_hits_total 2", "cairn_error_replies_total 2",
	} {
		if !strings.Contains(page, "\n"+line+"\n") || strings.Contains(page, "private") {
			t.Fatalf("want %s and no client's text in\n%s", line, page)
		}
	}
	harness.RequireMatch(t, "^404", harness.HTTPGet(port, "/other"))
	_, taken, _ := net.SplitHostPort(process.Address)
	harness.RequireMatch(t, "Unable to listen", client.Do("CONFIG", "SET", "metrics-port", taken).Text)
	harness.RequireMatch(t, "^200 OK\nok\n$", harness.HTTPGet(port, "/healthz"))
	client.Must("CONFIG", "SET", "metrics-port", "0")
	harness.RequireMatch(t, "refused", harness.HTTPGet(port, "/healthz"))
}
