package limits

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"cairn/tests/harness"
	"cairn/tests/workload"
)

// startBehind runs the real binary at the end of a shell command, which "$@" stands for.
func startBehind(t *testing.T, dir, shell string, args ...string) *harness.Process {
	t.Helper()
	wrapper := filepath.Join(harness.TempDir(t), "wrapper")
	if err := os.WriteFile(wrapper, []byte("#!/bin/sh\n"+shell+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	p, err := harness.Launch("/bin/sh", dir, append([]string{wrapper, harness.Cairn(t)}, args...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)
	return p
}

// The volume is a tmpfs that only the server's process sees.
func TestRealDiskFills(t *testing.T) {
	t.Parallel()
	dir := harness.TempDir(t)
	if output, err := exec.Command("unshare", "-Urm", "mount", "-t", "tmpfs", "none", dir).CombinedOutput(); err != nil {
		t.Skipf("no private mounts: %v: %s", err, output)
	}
	p := startBehind(t, dir, `exec unshare -Urm sh -c 'mount -t tmpfs -o size=40m none "$0" && exec "$@"' '`+dir+`' "$@"`, "--maxmemory", "1gb")
	client := harness.Connect(t, p.Address)
	requireFillingAndFreeing(t, client)

	volume := filepath.Join("/proc", strconv.Itoa(p.PID()), "root", dir)
	if _, err := os.Stat(filepath.Join(volume, "cairn-data")); err != nil {
		t.Skipf("the volume cannot be reached from outside: %v", err)
	}
	hog := filepath.Join(volume, "hog")
	if err := os.WriteFile(hog, make([]byte, 41<<20), 0o600); err == nil {
		t.Fatal("the volume took more than its size")
	}
	count := fillUntilRefused(t, client, 1200)
	workload.RequireBulky(t, client, 0, count)
	if err := os.Remove(hog); err != nil {
		t.Fatal(err)
	}
	for n := range count / 2 {
		harness.Eventually(t, "a deletion is taken", func() bool { return !client.Do("DEL", workload.BulkyKey(n)).IsError() })
	}
	workload.SetPatiently(t, client, 0, 100)
	harness.StopCleanly(t, p)
}

func TestFewDescriptors(t *testing.T) {
	t.Parallel()
	dir := harness.TempDir(t)
	p := startBehind(t, dir, `ulimit -n 256 && exec "$@"`, "--maxmemory", "32mb", "--appendfsync", "everysec")
	client := harness.Connect(t, p.Address)
	limit := client.Info("maxclients")
	client.Expect("-ERR CONFIG SET failed (possibly related to argument 'maxclients') - "+
		"The operating system is not able to handle the specified number of clients, try with "+limit, "CONFIG", "SET", "maxclients", "1000")
	client.Must("SET", "large", workload.Noise(0, 3<<20))

	// Each of them that is let in asks for a reply that needs a file, and does not read it.
	for range 300 {
		_ = harness.Connect(t, p.Address).Conn.Send("GET", "large") // It may have been refused.
	}
	harness.Eventually(t, "clients are refused", func() bool { return client.Info("rejected_connections") != "0" })
	for n := range 1500 {
		client.Expect("+OK", "SET", workload.BulkyKey(n), workload.Noise(n, workload.BulkyBytes))
	}
	workload.RequireBulky(t, client, 0, 1500)
	if client.Must("GET", "large").Text != workload.Noise(0, 3<<20) || client.Info("checkpoint_last_status") != "ok" {
		t.Error("a large reply or a checkpoint failed")
	}
	harness.StopCleanly(t, p)
	harness.CheckDir(t, dir)
}
