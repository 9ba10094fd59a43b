package harness

import (
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"cairn/conf"
	"cairn/server"
)

// NoSpace is the reply to a write that the disk has no room for.
const NoSpace = "-MISCONF Errors writing to the AOF file: No space left on device"

// PlentyOfSpace is the capacity of a volume that a test does not mean to fill.
const PlentyOfSpace = 200 << 20

// StartOnVolume starts an embedded server on a volume of that many bytes, which the test can fill or have fail.
func StartOnVolume(t *testing.T, capacity int64, adjust ...func(*server.Options)) (*Embedded, *Volume) {
	t.Helper()
	var volume *Volume
	cairn := StartEmbedded(t, append(adjust, func(o *server.Options) {
		volume = NewVolume(o.Config.Dir, capacity)
		o.FS = volume
	})...)
	t.Cleanup(func() { volume.Leave(PlentyOfSpace) })
	return cairn, volume
}

// IsSyncOf reports whether op syncs a file whose path contains name.
func IsSyncOf(op errorfs.Op, name string) bool {
	return (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData) && strings.Contains(op.Path, name)
}

// DoomedOptions returns the options of a server on a Volume, for a test that does not expect it to stop cleanly.
func DoomedOptions(dir string) server.Options {
	config := conf.Default()
	config.Dir, config.Port, config.MaxMemory, config.UnixSocket = dir, 0, TinyMemory, filepath.Join(dir, "socket")
	return server.Options{Config: config, FS: NewVolume(dir, PlentyOfSpace), Log: slog.Default()}
}
