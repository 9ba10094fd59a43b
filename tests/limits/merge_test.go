package limits

import (
	"strconv"
	"testing"

	"cairn/tests/harness"
	"cairn/tests/workload"
)

// Writes that take turns between two keys make checkpoints that all overlap, and a merge holds an element of each.
func TestMergingLargeElementsStaysWithinTheBudget(t *testing.T) {
	const budget = 64 * megabyte
	p := startMeasured(t, harness.TempDir(t), budget)
	client := harness.Connect(t, p.Address)
	peak := peakDuring(p, func() {
		for i := range 50 {
			client.Must("RPUSH", "list"+strconv.Itoa(i%2), workload.Noise(i, 2*megabyte))
		}
	})
	if t.Logf("%d MB", peak/megabyte); peak > budget {
		t.Errorf("the server took %d MB, under a budget of %d MB", peak/megabyte, budget/megabyte)
	}
}
