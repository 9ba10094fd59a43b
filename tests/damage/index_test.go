package damage

import (
	"path/filepath"
	"strings"
	"testing"

	"cairn/tests/harness"
	"cairn/tests/workload"
)

// tableEndingWith finds the table that holds a value, and where that value ends in it.
func tableEndingWith(t *testing.T, dir, value string) (path string, end int) {
	t.Helper()
	tail := value[len(value)-100:]
	for _, path := range dataFiles(t, dir, "tables/*.sst") {
		if at := strings.Index(harness.FileText(t, path), tail); at >= 0 {
			return path, at + len(tail)
		}
	}
	t.Fatal("no table has the value")
	return "", 0
}

func TestDamageToTheIndexOfATableOfKeysLosesNone(t *testing.T) {
	t.Parallel()
	dir := storePlainKeys(t)
	path, end := tableEndingWith(t, dir, workload.Noise(plainKeys-1, plainBytes))
	// The index follows the last value. Two bits are more than a checksum can mend.
	flipTwoBits(t, path, 8*(end+900))
	client := harness.Connect(t, harness.StartBinary(t, dir).Address)
	if lost := failingPlainKeys(t, client, 0, path); len(lost) > 0 {
		t.Fatalf("%d keys fail with %s", len(lost), filepath.Base(path))
	}
	harness.ExpectInfo(t, client, "damage_found", "1")
	harness.AwaitInfo(t, client, "damage_status", "ok")
}
