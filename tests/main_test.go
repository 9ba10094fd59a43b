package tests

import (
	"os/exec"
	"testing"

	"cairn/tests/harness"
)

// startBinary runs the real binary on dir. When the test ends, it is killed if
// it still runs.
func startBinary(t testing.TB, dir string, args ...string) *harness.Process {
	t.Helper()
	p, err := harness.Launch(harness.Cairn(t), dir, args...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)
	return p
}

// checkDir runs `cairn check` on a directory that no server has open.
func checkDir(t testing.TB, dir string) {
	t.Helper()
	if output, err := exec.Command(harness.Cairn(t), "check", "--dir", dir).CombinedOutput(); err != nil {
		t.Fatalf("cairn check: %v\n%s", err, output)
	}
}
