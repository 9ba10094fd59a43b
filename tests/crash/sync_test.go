package crash

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"cairn/server"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

func startDoomed(t *testing.T, dir string) (*server.Server, *harness.Volume) {
	t.Helper()
	options := harness.DoomedOptions(dir)
	return harness.OrFail(server.Start(options))(t), options.FS.(*harness.Volume)
}

// The sync fails only once, as on Linux, where the next would succeed without the data.
func TestFailedLogSyncIsNeverAcknowledged(t *testing.T) {
	for _, cause := range []syscall.Errno{syscall.EIO, syscall.ENOSPC} {
		dir := harness.TempDir(t)
		running, volume := startDoomed(t, dir)
		writer, reader := harness.Connect(t, filepath.Join(dir, "socket")), harness.Connect(t, filepath.Join(dir, "socket"))
		writer.Must("SET", "k", "old")
		reader.Must("PING")
		var failed atomic.Bool
		volume.Inject(func(op errorfs.Op) error {
			if harness.IsSyncOf(op, ".log") && !failed.Swap(true) {
				reader.Send("GET", "k")
				return cause
			}
			return nil
		})
		writer.Send("SET", "k", "new")
		if got := harness.RepliesUntilClosed(t, writer) + harness.RepliesUntilClosed(t, reader); got != "" {
			t.Errorf("%v: clients were told %s", cause, got)
		}
		if err := running.Wait(); err == nil || !strings.Contains(err.Error(), cause.Error()) {
			t.Errorf("%v: the server stopped with %v", cause, err)
		}
	}
}

func TestCheckpointWhoseSyncFailsDoesNotCount(t *testing.T) {
	t.Parallel()
	cairn, volume := harness.StartOnVolume(t, harness.PlentyOfSpace, func(o *server.Options) {
		o.Config.MaxMemory, o.Config.ReplBacklogSize = harness.TinyMemory, 1
	})
	client := cairn.Connect()
	volume.Inject(func(op errorfs.Op) error {
		if harness.IsSyncOf(op, "scratch/checkpoint") {
			return syscall.EIO
		}
		return nil
	})
	count := 0
	for ; !workload.SetBulky(client, count).IsError(); count++ {
		if count == 1000 {
			t.Fatal("dirty records grow without a bound")
		}
	}
	for field, want := range map[string]string{"checkpoint_last_status": "err", "checkpoints": "0", "log_start": "0"} {
		if got := client.Info(field); got != want {
			t.Errorf("%s is %s", field, got)
		}
	}
	volume.Inject(func(errorfs.Op) error { return nil })
	workload.SetPatiently(t, client, count, count+50)
	cairn.Restart()
	workload.RequireBulky(t, cairn.Connect(), 0, count+50)
}

// That ends the process, so the test runs itself as the server.
func TestFailedManifestSyncStopsTheServer(t *testing.T) {
	const dirVariable = "FAULT_TEST_DIR"
	if dir := os.Getenv(dirVariable); dir != "" {
		_, volume := startDoomed(t, dir)
		var syncs atomic.Int64
		volume.Inject(func(op errorfs.Op) error {
			if harness.IsSyncOf(op, "MANIFEST") && syncs.Add(1) == 3 {
				return syscall.EIO
			}
			return nil
		})
		client := harness.Connect(t, filepath.Join(dir, "socket"))
		for n := 0; n < 1000 && !workload.SetBulky(client, n).IsError(); n++ {
			_, _ = os.Stdout.WriteString("acknowledged\n")
		}
		return
	}
	t.Parallel()
	dir := harness.TempDir(t)
	child := exec.Command(os.Args[0], "-test.run", "^"+t.Name()+"$")
	child.Env = append(os.Environ(), dirVariable+"="+dir, "TMPDIR="+dir)
	output, err := child.CombinedOutput()
	if err == nil || !strings.Contains(string(output), "MANIFEST sync failed") {
		t.Fatalf("the server ended with %v:\n%s", err, output)
	}
	cairn := harness.StartEmbedded(t, func(o *server.Options) { o.Config.Dir = dir })
	workload.RequireBulky(t, cairn.Connect(), 0, strings.Count(string(output), "acknowledged\n"))
}
