package tests

import (
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"cairn/conf"
	"cairn/server"
	"cairn/tests/harness"
)

func isSyncOf(op errorfs.Op, name string) bool {
	return (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData) && strings.Contains(op.Path, name)
}

// doomedOptions are for a server that is not expected to stop cleanly.
func doomedOptions(dir string) server.Options {
	config := conf.Default()
	config.Dir, config.Port, config.MaxMemory, config.UnixSocket = dir, 0, harness.TinyMemory, filepath.Join(dir, "socket")
	return server.Options{Config: config, FS: harness.NewVolume(dir, plentyOfSpace), Log: slog.Default()}
}

func startDoomed(t *testing.T, dir string) (*server.Server, *harness.Volume) {
	t.Helper()
	options := doomedOptions(dir)
	return orFail(server.Start(options))(t), options.FS.(*harness.Volume)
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
			if isSyncOf(op, ".log") && !failed.Swap(true) {
				reader.Send("GET", "k")
				return cause
			}
			return nil
		})
		writer.Send("SET", "k", "new")
		if got := repliesUntilClosed(t, writer) + repliesUntilClosed(t, reader); got != "" {
			t.Errorf("%v: clients were told %s", cause, got)
		}
		if err := running.Wait(); err == nil || !strings.Contains(err.Error(), cause.Error()) {
			t.Errorf("%v: the server stopped with %v", cause, err)
		}
	}
}

func TestCheckpointWhoseSyncFailsDoesNotCount(t *testing.T) {
	t.Parallel()
	cairn, volume := startOnVolume(t, plentyOfSpace, func(o *server.Options) {
		o.Config.MaxMemory, o.Config.ReplBacklogSize = harness.TinyMemory, 1
	})
	client := cairn.Connect()
	volume.Inject(func(op errorfs.Op) error {
		if isSyncOf(op, "scratch/checkpoint") {
			return syscall.EIO
		}
		return nil
	})
	count := 0
	for ; !setBulky(client, count).IsError(); count++ {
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
	setPatiently(t, client, count, count+50)
	cairn.Restart()
	requireBulky(t, cairn.Connect(), 0, count+50)
}

// That ends the process, so the test runs itself as the server.
func TestFailedManifestSyncStopsTheServer(t *testing.T) {
	const dirVariable = "FAULT_TEST_DIR"
	if dir := os.Getenv(dirVariable); dir != "" {
		_, volume := startDoomed(t, dir)
		var syncs atomic.Int64
		volume.Inject(func(op errorfs.Op) error {
			if isSyncOf(op, "MANIFEST") && syncs.Add(1) == 3 {
				return syscall.EIO
			}
			return nil
		})
		client := harness.Connect(t, filepath.Join(dir, "socket"))
		for n := 0; n < 1000 && !setBulky(client, n).IsError(); n++ {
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
	requireBulky(t, cairn.Connect(), 0, strings.Count(string(output), "acknowledged\n"))
}
