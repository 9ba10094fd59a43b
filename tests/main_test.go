// Package tests drives cairn from outside, as its users do.
package tests

import (
	"os"
	"os/exec"
	"testing"

	"cairn/tests/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// cairnBinary returns the path of the real binary, which is built once.
func cairnBinary(t testing.TB) string {
	t.Helper()
	return harness.Cairn(t)
}

// startBinary runs the real binary on dir. When the test ends, it is killed if
// it still runs.
func startBinary(t testing.TB, dir string, args ...string) *harness.Process {
	t.Helper()
	p, err := harness.Launch(cairnBinary(t), dir, args...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)
	return p
}

// checkDir runs `cairn check` on a directory that no server has open.
func checkDir(t testing.TB, dir string) {
	t.Helper()
	if output, err := exec.Command(cairnBinary(t), "check", "--dir", dir).CombinedOutput(); err != nil {
		t.Fatalf("cairn check: %v\n%s", err, output)
	}
}
