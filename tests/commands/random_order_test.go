package commands

import (
	"slices"
	"strconv"
	"testing"

	"cairn/server"
	"cairn/tests/harness"
)

func TestDistinctPicksComeInRandomOrder(t *testing.T) {
	harness.SkipUnderRace(t, "one client computes at length")
	t.Parallel()
	const rounds = 300
	c := harness.StartEmbedded(t, func(o *server.Options) { o.Config.RelaxedSync = true }).Connect()
	for _, size := range []int{10, 1000} {
		names := numberedNames("m", 0, size)
		c.Must("FLUSHALL")
		for _, kind := range []string{"HSCAN", "SSCAN", "ZSCAN"} {
			scannedKinds[kind].fill(c, names)
		}
		for _, command := range [][]string{{"SRANDMEMBER", "s"}, {"HRANDFIELD", "h"}, {"ZRANDMEMBER", "z"}, {"SPOP", "popped"}} {
			low := 0
			for range rounds {
				if command[0] == "SPOP" {
					c.Must("COPY", "s", "popped", "REPLACE")
				}
				if c.Must(append(command, "5")...).Items[0].Text < names[size/2] {
					low++
				}
			}
			if low < rounds/2-55 || low > rounds/2+55 { // Over six standard deviations.
				t.Errorf("%s of %d: the first pick was in the lower half %d times of %d", command[0], size, low, rounds)
			}
		}
	}
}

// The order of so many picks does not fit in the memory of a sort.
func TestManyPicksAreShuffledAndDistinct(t *testing.T) {
	harness.SkipUnderRace(t, "one client computes at length")
	t.Parallel()
	const size = 30_000
	c := harness.StartEmbedded(t, func(o *server.Options) { o.Config.MaxMemory = harness.TinyMemory }).Connect()
	names := numberedNames("m", 0, size)
	scannedKinds["SSCAN"].fill(c, names)
	pick := func(command string, count int) []string {
		picks := c.Must(command, "s", strconv.Itoa(count)).Texts()
		if slices.IsSorted(picks[:100]) {
			t.Errorf("%s of %d is in order", command, count)
		}
		return picks
	}
	for _, picks := range [][]string{pick("SRANDMEMBER", 2*size), append(pick("SPOP", size-200), pick("SPOP", size)...)} {
		if slices.Sort(picks); !slices.Equal(picks, names) {
			t.Errorf("the %d picks are not each member once", len(picks))
		}
	}
	c.Expect("0", "EXISTS", "s")
}
