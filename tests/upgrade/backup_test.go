package upgrade

import (
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"cairn/tests/harness"
	"cairn/tests/workload"
)

// follow has a program back up continuously. The function that it returns stops that, and returns its output.
func follow(t *testing.T, program, address, dest string) (stop func() string) {
	t.Helper()
	follower := exec.Command(program, "backup", "--addr", address, "--to", dest, "--follow", "--interval", "50ms")
	var output strings.Builder
	follower.Stdout, follower.Stderr = &output, &output
	harness.OrFail(0, follower.Start())(t)
	t.Cleanup(func() { _ = follower.Process.Kill() })
	return func() string {
		t.Helper()
		harness.OrFail(0, follower.Process.Signal(syscall.SIGTERM))(t)
		if err := follower.Wait(); err != nil {
			t.Fatalf("%v:\n%s", err, &output)
		}
		return output.String()
	}
}

func awaitSteps(t *testing.T, dest string) {
	t.Helper()
	steps := func() int {
		return len(harness.OrFail(filepath.Glob(filepath.Join(dest, "manifests", "*.zst")))(t))
	}
	goal := steps() + 3
	harness.Eventually(t, "steps are published", func() bool { return steps() >= goal })
}

// restore returns a new directory with the backup's latest state.
func restore(t *testing.T, program, from string) string {
	t.Helper()
	dir := harness.TempDir(t)
	harness.ExpectExitOf(t, program, 0, "restored the state of", "restore", "--from", from, "--dir", dir)
	return dir
}

func TestABackupChainGoesOnAcrossTheRaise(t *testing.T) {
	release, current := binaries(t)
	n := startNode(t, release)
	// Far more data than log keeps the chain from getting a new base.
	n.Must("SELECT", "1")
	workload.SetPatiently(t, n.Client, 0, 1000)
	l := startLoad(t, fixed(n.address))
	upgraded, kept := t.TempDir(), t.TempDir() // Today's program takes over the first. The release's goes on with the second.
	harness.ExpectExitOf(t, release, 0, "step 1: base", "backup", "--addr", n.address, "--to", upgraded)
	stopKept, stopUpgraded := follow(t, release, n.address, kept), follow(t, current, n.address, upgraded)
	awaitBoth := func() {
		l.awaitMore()
		awaitSteps(t, upgraded)
		awaitSteps(t, kept)
	}
	awaitBoth()
	n.process.Kill()
	n.start(current, holdBack...)
	awaitBoth()
	for _, program := range []string{release, current} { // Until the raise, each restores a directory that the release opens.
		harness.ExpectExitOf(t, release, 0, "ok", "check", "--dir", restore(t, program, upgraded))
	}

	n.Must("CONFIG", "SET", "storage-format", "2")
	n.await("storage_format", "2")
	awaitBoth()
	l.stop()
	if output := stopUpgraded(); strings.Contains(output, "base at") {
		t.Errorf("the chain did not go on:\n%s", output)
	}
	if output := stopKept(); strings.Count(output, "base at") != 1 {
		t.Errorf("the chain did not go on:\n%s", output)
	}
	for _, dest := range []string{upgraded, kept} {
		harness.ExpectExitOf(t, release, 1, tooNew, "restore", "--from", dest, "--dir", harness.TempDir(t))
		harness.ExpectExit(t, 0, "ok: ", "backup", "verify", "--from", dest)
		dir := restore(t, current, dest)
		expectRefusal(t, release, dir, tooNew)
		harness.CheckDir(t, dir)
		restored := harness.Connect(t, harness.StartBinary(t, dir).Address)
		harness.ExpectInfo(t, restored, "storage_format", "2")
		l.expectWhole(restored)
		restored.Must("SELECT", "1")
		workload.RequireBulky(t, restored, 0, 1000)
	}
}
