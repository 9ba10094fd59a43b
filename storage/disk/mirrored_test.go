package disk

import (
	"bytes"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"cairn/storage/datadir"
)

func mirroredOn(files vfs.FS) MirroredFile {
	return MirroredFile{"/file", files, New(datadir.In(files, "/"), slog.New(slog.DiscardHandler))}
}

func readMirrored(t *testing.T, files vfs.FS) (raw []byte, content string) {
	t.Helper()
	raw, err := MirroredForReading(files, "/file").Bytes()
	if err != nil {
		t.Fatal(err)
	}
	text, _, err := DecodeMirrored(raw)
	if err != nil {
		t.Fatal(err)
	}
	return raw, string(text)
}

func TestAMirroredFileOutlastsDamageToOneHalf(t *testing.T) {
	files, content := vfs.NewMem(), strings.Repeat("content ", 20)
	for _, text := range []string{"an earlier one", content} {
		if err := mirroredOn(files).Write([]byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	raw, _ := readMirrored(t, files)
	for at := range mirroredHeadBytes + len(content) {
		damaged := slices.Clone(raw)
		damaged[at] ^= 1 << (at % 8)
		if got, whole, err := DecodeMirrored(damaged); string(got) != content || whole {
			t.Fatalf("with byte %d changed: %q, whole %v, %v", at, got, whole, err)
		}
		damaged[len(raw)/2+at] ^= 1
		for _, lost := range [][]byte{damaged, raw[:at]} {
			if got, _, err := DecodeMirrored(lost); err == nil {
				t.Fatalf("with byte %d of both halves gone: %q", at, got)
			}
		}
	}
}

func TestAPowerCutLeavesAMirroredFileOldOrNew(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	old := strings.Repeat("o", 20<<10)
	for _, next := range []string{strings.Repeat("n", 30<<10), strings.Repeat("g", 2*minMirrorBytes)} {
		for allowed, done := 0, false; !done; allowed++ {
			memory, left := vfs.NewCrashableMem(), allowed
			if err := mirroredOn(memory).Write([]byte(old)); err != nil {
				t.Fatal(err)
			}
			done = nil == mirroredOn(errorfs.Wrap(memory, errorfs.InjectorFunc(func(errorfs.Op) error {
				if left--; left < 0 {
					return syscall.EIO
				}
				return nil
			}))).Write([]byte(next))
			for _, percent := range []int{0, 50} {
				if _, got := readMirrored(t, memory.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: percent, RNG: rng})); got != next && (done || got != old) {
					t.Fatalf("after %d operations the file has %d bytes: %.10q", allowed, len(got), got)
				}
			}
		}
	}
}

func FuzzDecodeMirrored(f *testing.F) {
	f.Add(bytes.Repeat(encodeMirror([]byte("content")), 2))
	f.Fuzz(func(t *testing.T, raw []byte) {
		if content, _, err := DecodeMirrored(raw); err == nil && !bytes.Contains(raw, encodeMirror(content)) {
			t.Errorf("%q is not in %q", content, raw)
		}
	})
}
