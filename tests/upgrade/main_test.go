// Package upgrade builds the first release from the repository's history, and upgrades a directory, a backup, a
// pair and a cluster from it, under load.
package upgrade

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"cairn/tests/harness"
)

// releaseCommit is 0.1.0.
const releaseCommit = "7a38989"

var (
	releaseDir string
	// buildRelease compiles little but cairn's own packages, since Go's cache has the libraries.
	buildRelease = sync.OnceValue(func() error {
		archive := filepath.Join(releaseDir, "source.tar")
		for _, args := range [][]string{
			{"git", "-C", "../..", "archive", "--output", archive, releaseCommit},
			{"tar", "-C", releaseDir, "-xf", archive},
			{"go", "build", "-C", releaseDir, "-pgo=off", "-buildvcs=false", "-ldflags=-s -w", "-o", "cairn", "./cmd/cairn"},
		} {
			if output, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
				return fmt.Errorf("build the first release, which needs the repository's whole history: %q: %w\n%s", args, err, output)
			}
		}
		return nil
	})
)

func TestMain(m *testing.M) {
	var err error
	if releaseDir, err = os.MkdirTemp("", "cairn-release"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := harness.Main(m)
	_ = os.RemoveAll(releaseDir) // It is temporary.
	os.Exit(code)
}

// binaries returns the paths of the first release and of today's code, and lets the test run beside others.
// TEST_CAIRN_RELEASE can name a binary of the release, to spare its build.
func binaries(t *testing.T) (release, current string) {
	t.Helper()
	t.Parallel()
	if path := os.Getenv("TEST_CAIRN_RELEASE"); path != "" {
		return path, harness.Cairn(t)
	}
	if err := buildRelease(); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(releaseDir, "cairn"), harness.Cairn(t)
}

// expectRefusal requires that a program does not start on a directory, and says why.
func expectRefusal(t *testing.T, program, dir, why string, args ...string) {
	t.Helper()
	p, err := harness.Launch(program, dir, args...)
	if err == nil {
		p.Kill()
	}
	if err == nil || !strings.Contains(err.Error(), why) {
		t.Fatalf("the start gave %v, want a refusal with %q", err, why)
	}
}
