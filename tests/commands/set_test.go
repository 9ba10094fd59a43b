package commands

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"cairn/server"
	"cairn/tests/harness"
)

// addNumbered adds the members prefix+n, for every step-th n from first up to end.
func addNumbered(c *harness.Client, key, prefix string, first, end, step int) (members []string) {
	for n := first; n < end; n += step {
		members = append(members, prefix+strconv.Itoa(n))
	}
	for batch := range slices.Chunk(members, 1000) {
		c.Must(append([]string{"SADD", key}, batch...)...)
	}
	return members
}

func startRelaxed(t *testing.T, memory int64) *harness.Embedded {
	return harness.StartEmbedded(t, func(o *server.Options) { o.Config.MaxMemory, o.Config.RelaxedSync = memory, true })
}

// Pages hold very different numbers of these members, which would show in picks made by page.
func TestRandomPicksAreFair(t *testing.T) {
	harness.SkipUnderRace(t, "one client computes at length")
	t.Parallel()
	c := startRelaxed(t, 64<<20).Connect()
	members := append(addNumbered(c, "s", "a", 0, 400, 1), addNumbered(c, "s", strings.Repeat("z", 300), 0, 101, 1)...)
	for _, command := range [][]string{
		{"SRANDMEMBER", "s", "-500"}, {"SRANDMEMBER", "s", "20"}, {"SRANDMEMBER", "s", "150"}, {"SPOP", "s", "100"},
	} {
		times, total := map[string]float64{}, 0
		for total < 40*len(members) {
			picks := c.Must(command...).Texts()
			for _, member := range picks {
				times[member]++
			}
			if total += len(picks); command[0] == "SPOP" {
				c.Expect(strconv.Itoa(len(picks)), append([]string{"SADD", "s"}, picks...)...)
			}
		}
		// Chi-squared is about the number of members, give or take 32.
		chiSquared, expected := 0.0, float64(total)/float64(len(members))
		for _, member := range members {
			off := times[member] - expected
			chiSquared += off * off / expected
		}
		if len(times) != len(members) || chiSquared > 1.5*float64(len(members)) {
			t.Errorf("%q picked %d of %d members, with a chi-squared of %.0f", command, len(times), len(members), chiSquared)
		}
	}
}

func TestRepeatingPicksAreStreamedOrRefused(t *testing.T) {
	t.Parallel()
	c := startRelaxed(t, harness.TinyMemory).Connect()
	c.Must("SADD", "s", "a-member")
	if picks := c.Must("SRANDMEMBER", "s", "-200000").Texts(); !slices.Equal(picks, slices.Repeat([]string{"a-member"}, 200_000)) {
		t.Errorf("got %d picks, beginning with %.5q", len(picks), picks[:min(len(picks), 5)])
	}
	for _, count := range []string{"-200000000", "-9223372036854775807"} {
		c.Expect("-ERR count is too large: a reply with repeated elements is limited to 1 GB", "SRANDMEMBER", "s", count)
	}
}

func TestSpreadIntegersComeInNumericOrder(t *testing.T) {
	t.Parallel()
	c := startRelaxed(t, 64<<20).Connect()
	want := addNumbered(c, "s", "", -256_000_000, 256_000_000, 1_000_000)
	for _, command := range [][]string{{"SMEMBERS", "s"}, {"SUNION", "s", "s"}, {"SINTER", "s", "s"}, {"SDIFF", "s", "none"}} {
		if got := c.Must(command...).Texts(); !slices.Equal(got, want) {
			t.Errorf("%q gave %q", command, got)
		}
	}
	if got := c.Must("SSCAN", "s", "0").Texts(); got[0] != "0" || !slices.Equal(got[1:], want) {
		t.Errorf("SSCAN gave %q", got)
	}
}

func TestSetAlgebraBeyondMemory(t *testing.T) {
	harness.SkipUnderRace(t, "one client computes at length")
	t.Parallel()
	const end = 24_000
	running, prefix := startRelaxed(t, harness.TinyMemory), strings.Repeat("p", 100)
	c := running.Connect()
	evens := addNumbered(c, "evens", prefix, 0, end, 2)
	addNumbered(c, "all", prefix, 1, end, 2)
	subtractOdds := []string{"SDIFFSTORE", "all", "all"}
	for i := range 10 { // So many that they are merged rather than probed.
		subtractOdds = append(subtractOdds, "odds"+strconv.Itoa(i))
		addNumbered(c, "odds"+strconv.Itoa(i), prefix, 2*i+1, end, 20)
	}
	c.Expect(strconv.Itoa(end), "SUNIONSTORE", "all", "evens", "all", "odds0")
	c.Expect(strconv.Itoa(end/2), subtractOdds...)
	c.Expect(strconv.Itoa(end/2), "SINTERSTORE", "all", "all", "evens")
	got := c.Must("SPOP", "all", strconv.Itoa(end/3)).Texts()

	running.Restart()
	got = append(got, running.Connect().Must("SMEMBERS", "all").Texts()...)
	slices.Sort(got)
	if slices.Sort(evens); !slices.Equal(got, evens) {
		t.Errorf("the %d members popped and left are not the %d stored", len(got), len(evens))
	}
}
