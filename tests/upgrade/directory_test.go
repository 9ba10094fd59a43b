package upgrade

import (
	"path/filepath"
	"testing"

	"cairn/tests/harness"
)

const tooNew = "reads only up to format 1"

func TestADirectoryGoesBackAndForthUntilItIsRaised(t *testing.T) {
	release, current := binaries(t)
	n := startNode(t, release)
	l := startLoad(t, fixed(n.address))
	for _, stop := range []func(){func() { harness.StopCleanly(t, n.process) }, func() { n.process.Kill() }} {
		stop()
		n.start(current, holdBack...)
		l.awaitMore()
		stop()
		n.start(release)
		l.awaitMore()
	}
	n.process.Kill()
	n.start(current, holdBack...)
	expectHeldBack(t, n.Client, "storage-format")
	n.Must("CONFIG", "SET", "storage-format", "auto")
	n.await("storage_format", "2")
	l.awaitMore()

	n.process.Kill()
	expectRefusal(t, release, n.dir, tooNew)
	harness.CheckDir(t, n.dir)
	n.start(current, holdBack...)
	harness.ExpectInfo(t, n.Client, "storage_format", "2")
	harness.ExpectInfo(t, n.Client, "storage_format_waits_for", "")
	l.awaitMore()
	l.stop()
	l.expectWhole(n.Client)
}

func TestAnExportTakesRaisedDataBack(t *testing.T) {
	release, current := binaries(t)
	n := startNode(t, current)
	harness.ExpectInfo(t, n.Client, "storage_format", "2")
	l := startLoad(t, fixed(n.address))
	l.stop()
	snapshot := harness.SavedFile(n.Client)
	harness.StopCleanly(t, n.process)
	expectRefusal(t, release, n.dir, tooNew)

	n.dir = harness.TempDir(t)
	harness.ExpectExitOf(t, release, 0, "imported", "import", "--dir", n.dir, snapshot)
	n.start(release)
	l.expectWhole(n.Client)
}

func TestARepairKeepsTheFormat(t *testing.T) {
	release, current := binaries(t)
	n := startNode(t, release)
	l := startLoad(t, fixed(n.address))
	l.stop()
	for _, format := range []string{"1", "2"} {
		n.restart(current, "--storage-format", format)
		n.await("storage_format", format)
		n.process.Kill()
		repaired := filepath.Join(harness.TempDir(t), "repaired")
		harness.ExpectExit(t, 0, "", "repair", "--dir", n.dir, "--to", repaired)
		n.dir = repaired
		n.start(current, holdBack...)
		harness.ExpectInfo(t, n.Client, "storage_format", format)
		l.expectWhole(n.Client)
	}
}
