package lookup

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sys/unix"
)

func TestReadsOfEvictedAndPartlyCachedFiles(t *testing.T) {
	content, path := make([]byte, 1<<20), filepath.Join(t.TempDir(), "table")
	_, _ = rand.NewChaCha8([32]byte{}).Read(content) // It cannot fail.
	require(t, os.WriteFile(path, content, 0o600))
	file, err := vfs.Default.Open(path, vfs.RandomReadsOption)
	require(t, err)
	defer func() { require(t, file.Close()) }()
	require(t, file.Sync())
	require(t, unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED))
	rng := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		got := make([]byte, 1+rng.IntN(20_000))
		at := rng.IntN(len(content) - len(got))
		if require(t, readYielding(file, got, int64(at), 0)); !bytes.Equal(got, content[at:at+len(got)]) {
			t.Fatalf("the %d bytes at %d are wrong", len(got), at)
		}
	}
	if err := readYielding(file, make([]byte, 100), int64(len(content)-10), 0); !errors.Is(err, io.EOF) {
		t.Errorf("a read past the end gave %v", err)
	}
}
