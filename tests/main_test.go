// Package tests drives cairn from outside, as its users do.
package tests

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"

	"cairn/tests/harness"
)

var (
	buildDir   string
	buildCairn = sync.OnceValues(func() (string, error) { return harness.BuildCairn(buildDir) })
)

func TestMain(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "cairn-build"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer func() { _ = os.RemoveAll(buildDir) }()
	m.Run()
}

// cairnBinary returns the path of the real binary, which is built once.
func cairnBinary(t testing.TB) string {
	t.Helper()
	path, err := buildCairn()
	if err != nil {
		t.Fatal(err)
	}
	return path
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
