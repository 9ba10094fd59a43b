package safefile

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestAFileHasTheFingerprintOfWhatWasWritten(t *testing.T) {
	path, seen := filepath.Join(t.TempDir(), "file"), map[Fingerprint]bool{}
	random := rand.NewChaCha8([32]byte{})
	for _, size := range []int{0, 1, endBytes, endBytes + 1, 2 * endBytes, 5 * endBytes, 5 * endBytes} {
		content := make([]byte, size)
		_, _ = random.Read(content[max(0, size-8):]) // It never fails.
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		want, err := FingerprintOf(path)
		if err != nil || seen[want] {
			t.Fatalf("%d bytes have the fingerprint of others, or %v", size, err)
		}
		seen[want] = true
		for _, partBytes := range []int{7, endBytes, 3 * endBytes} {
			var written Fingerprinter
			for part := range slices.Chunk(content, partBytes) {
				_, _ = written.Write(part) // It never fails.
			}
			if got := written.Fingerprint(); got != want {
				t.Errorf("%d bytes in parts of %d: got %s, want %s", size, partBytes, got, want)
			}
		}
	}
}
