package tests

import (
	"archive/zip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cairn/server"
	"cairn/tests/harness"
)

// formatTranscript is the file in each archive that has what its server answered.
const formatTranscript = "expected.txt"

// formatFolder holds archives of files that format 1 wrote, as seen from a suite's folder.
const formatFolder = "../testdata/format1"

func TestFormat1DataDirectory(t *testing.T) {
	dir := unpackFormat(t, "standalone.zip")
	expectServed(t, dir, filepath.Join(dir, formatTranscript))
}

func TestFormat1Backup(t *testing.T) {
	unpacked, dir := unpackFormat(t, "backup.zip"), harness.TempDir(t)
	from := filepath.Join(unpacked, "backup")
	expectExit(t, 0, "ok: ", "backup", "verify", "--from", from)
	expectExit(t, 0, "restored the state of", "restore", "--from", from, "--dir", dir)
	expectServed(t, dir, filepath.Join(unpacked, formatTranscript))
}

func TestFormat1ClusterNode(t *testing.T) {
	dir := unpackFormat(t, "cluster.zip")
	for range 2 {
		node, client := startLoneNode(t, dir)
		awaitClusterUp(t, client)
		playFormatTranscript(t, node.Address, filepath.Join(dir, formatTranscript))
		stopCleanly(t, node)
		checkDir(t, dir)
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
	if lines := playTranscript(t, address, path); lines < 100 {
		t.Fatalf("%s has only %d lines", path, lines)
	}
}

func unpackFormat(t *testing.T, name string) (dir string) {
	t.Helper()
	archive, err := zip.OpenReader(filepath.Join(formatFolder, name))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = archive.Close() }()
	dir = harness.TempDir(t)
	if err := os.CopyFS(dir, archive); err != nil {
		t.Fatal(err)
	}
	return dir
}

// startLoneNode has no other member in its map, so it dials no address of the past.
func startLoneNode(t *testing.T, dir string) (*harness.Process, *harness.Client) {
	t.Helper()
	node := startBinary(t, dir, "--cluster-enabled", "yes", "--cluster-port", freePort(t))
	return node, harness.Connect(t, node.Address)
}

func awaitClusterUp(t *testing.T, client *harness.Client) {
	t.Helper()
	harness.Eventually(t, "the node serves all slots", func() bool {
		return strings.Contains(client.Must("CLUSTER", "INFO").Text, "cluster_state:ok") && !client.Do("EXISTS", "k").IsError()
	})
}
