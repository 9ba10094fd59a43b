package server

import "testing"

func TestFastScansDoNotRestartASlowOne(t *testing.T) {
	var table cursorTable
	slow, fast := table.save(1, []byte("slow")), table.save(2, []byte("fast"))
	for range 3 * cursorGenerationEntries {
		fast = table.save(2, table.load(2, fast))
	}
	for range 2 { // A cursor may be used again.
		if from := table.load(1, slow); string(from) != "slow" {
			t.Errorf("the slow scan goes on from %q", from)
		}
	}
}
