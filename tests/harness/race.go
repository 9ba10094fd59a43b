package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// SkipUnderRace leaves a test out of the run with the race detector, which every other test is part of.
// That is for one that measures memory or CPU, or whose one client only computes at length.
func SkipUnderRace(t testing.TB, why string) {
	t.Helper()
	if Race {
		t.Skip("not with the race detector: " + why)
	}
}

// watchForRaces returns the data races of the processes that run starts. They
// report into dir, since tests kill them and discard their output.
func watchForRaces(dir string, run func()) error {
	prefix := filepath.Join(dir, "race")
	// By default the detector sleeps for a second at each exit.
	if err := os.Setenv("GORACE", fmt.Sprintf(`%s atexit_sleep_ms=0 log_path="%s"`, os.Getenv("GORACE"), prefix)); err != nil {
		return err
	}
	run()
	reports, err := filepath.Glob(prefix + ".*")
	for _, path := range reports {
		report, readErr := os.ReadFile(path)
		err = errors.Join(err, readErr, fmt.Errorf("a process that a test started has a data race:\n%s", report))
	}
	return err
}

// FewerUnderRace chooses the default length of a random test, which the race detector slows down manyfold.
func FewerUnderRace(usual, fewer int) int {
	if Race {
		return fewer
	}
	return usual
}
