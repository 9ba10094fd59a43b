package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
)

var (
	// runDir holds the binary and its race reports while Main runs.
	runDir    string
	buildOnce = sync.OnceValues(func() (string, error) { return BuildCairn(runDir, "-pgo=off") }) // The profile would have every package compiled again.
)

// Main is the TestMain of a package that calls Cairn. It returns the exit code,
// which is a failure if any process that a test started has reported a data race.
func Main(m *testing.M) int {
	var err error
	if runDir, err = os.MkdirTemp("", "cairn-build"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer func() { _ = os.RemoveAll(runDir) }()
	var code int
	if err := watchForRaces(runDir, func() { code = m.Run() }); err != nil {
		fmt.Println("--- FAIL:", err)
		return 1
	}
	return code
}

// Cairn returns the path of the real binary, which is built once for a suite. A script that runs many
// suites can build it once for all, and name it in TEST_CAIRN_BINARY.
func Cairn(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("TEST_CAIRN_BINARY"); path != "" {
		return path
	}
	path, err := buildOnce()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// BuildCairn builds the real binary into dir, and returns its path. It has the
// race detector if the caller has. Flags are for go build.
func BuildCairn(dir string, flags ...string) (string, error) {
	path := filepath.Join(dir, "cairn")
	args := slices.Concat([]string{"build", "-race=" + strconv.FormatBool(Race), "-o", path}, flags, []string{"cairn/cmd/cairn"})
	if output, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build cairn: %w\n%s", err, output)
	}
	return path, nil
}
