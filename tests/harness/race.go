package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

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
