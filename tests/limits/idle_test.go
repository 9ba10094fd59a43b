package limits

import (
	"strconv"
	"syscall"
	"testing"

	"cairn/tests/harness"
)

func TestIdleConnectionsAreCheap(t *testing.T) {
	harness.SkipUnderRace(t, "it measures memory")
	const connections, limitBytes = 10_000, 300e6
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil || files.Cur < connections+1000 {
		t.Skip("too few open files are allowed")
	}
	p := harness.StartBinary(t, harness.TempDir(t), "--maxclients", strconv.Itoa(connections+10), "--appendfsync", "everysec")
	for i := range connections {
		harness.Connect(t, p.Address).Must("SET", strconv.Itoa(i), "value") // So that each has had its buffers.
	}
	resident, err := strconv.Atoi(harness.Connect(t, p.Address).Info("used_memory_rss"))
	if t.Logf("%d MB resident", resident/1e6); err != nil || resident > limitBytes {
		t.Errorf("the server takes %d bytes (%v)", resident, err)
	}
}
