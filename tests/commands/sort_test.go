package commands

import (
	"slices"
	"strconv"
	"testing"

	"cairn/server"
	"cairn/tests/harness"
)

func TestSortsLargerThanMemory(t *testing.T) {
	harness.SkipUnderRace(t, "one client computes at length")
	t.Parallel()
	const size = 40_000
	c := harness.StartEmbedded(t, func(o *server.Options) {
		o.Config.MaxMemory, o.Config.RelaxedSync = harness.TinyMemory, true
	}).Connect()
	ascending := make([]string, size)
	for i := range ascending {
		ascending[i] = strconv.Itoa(i)
	}
	descending := slices.Clone(ascending)
	slices.Reverse(descending)
	for members := range slices.Chunk(ascending, 1000) {
		geoadd, mset := []string{"GEOADD", "places"}, []string{"MSET"}
		for _, member := range members {
			n, _ := strconv.Atoi(member)
			geoadd = append(geoadd, strconv.FormatFloat(float64(n)/1000, 'f', 3, 64), "0", member)
			mset = append(mset, "weight:"+member, "-"+member)
		}
		c.Must(geoadd...)
		c.Must(mset...)
	}
	expect := func(want []string, args ...string) {
		t.Helper()
		if got := c.Must(args...).Texts(); !slices.Equal(got, want) {
			t.Errorf("%q gave %d elements, from %.10q on", args, len(got), got[:min(5, len(got))])
		}
	}
	expect(descending[5:], "SORT_RO", "places", "DESC", "LIMIT", "5", "-1")
	c.Must("SORT", "places", "BY", "weight:*", "STORE", "list")
	expect(descending, "LRANGE", "list", "0", "-1")
	expect(descending, "GEOSEARCH", "places", "FROMMEMBER", "0", "BYRADIUS", "9000", "km", "DESC")
	c.Must("GEOSEARCHSTORE", "places", "places", "FROMMEMBER", "0", "BYRADIUS", "9000", "km", "COUNT", "39000", "STOREDIST")
	expect(ascending[:39_000], "ZRANGE", "places", "0", "-1")
}
