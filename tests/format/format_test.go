package format

import (
	"path/filepath"
	"testing"
	"time"

	"cairn/server"
	"cairn/tests/harness"
	"cairn/tests/transcript"
)

// formatTranscript is the file in each archive that has what its server answered.
// A failure here means that users' data no longer opens: the fix is in the code, never in the archives.
const formatTranscript = "expected.txt"

func TestFormat1DataDirectory(t *testing.T) {
	dir := harness.UnpackFormat1(t, "standalone.zip")
	expectServed(t, dir, filepath.Join(dir, formatTranscript))
}

func TestFormat1Backup(t *testing.T) {
	unpacked, dir := harness.UnpackFormat1(t, "backup.zip"), harness.TempDir(t)
	from := filepath.Join(unpacked, "backup")
	harness.ExpectExit(t, 0, "ok: ", "backup", "verify", "--from", from)
	harness.ExpectExit(t, 0, "restored the state of", "restore", "--from", from, "--dir", dir)
	expectServed(t, dir, filepath.Join(unpacked, formatTranscript))
}

func TestFormat1ClusterNode(t *testing.T) {
	dir := harness.UnpackFormat1(t, "cluster.zip")
	for range 2 {
		node, client := harness.StartLoneNode(t, dir)
		harness.AwaitClusterUp(t, client)
		playFormatTranscript(t, node.Address, filepath.Join(dir, formatTranscript))
		harness.StopCleanly(t, node)
		harness.CheckDir(t, dir)
	}
}

// expectServed reads everything, also once today's code has written the log's tail to the tables.
// Its clock is just short of the deadlines, which shows that the replies do not depend on the date.
func expectServed(t *testing.T, dir, transcript string) {
	t.Helper()
	ahead := time.Until(time.UnixMilli(formatDeadline)) - 24*time.Hour
	s := harness.StartEmbedded(t, func(o *server.Options) {
		o.Config.Dir, o.Now = dir, func() time.Time { return time.Now().Add(ahead) }
	})
	playFormatTranscript(t, s.Address(), transcript)
	s.Restart()
	playFormatTranscript(t, s.Address(), transcript)
	s.Stop()
}

func playFormatTranscript(t *testing.T, address, path string) {
	t.Helper()
	if lines := transcript.Play(t, address, path); lines < 100 {
		t.Fatalf("%s has only %d lines", path, lines)
	}
}
