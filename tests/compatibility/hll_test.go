package compatibility

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"cairn/tests/differential"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

func TestHLLSelfTest(t *testing.T) {
	harness.StartEmbedded(t).Connect().Expect("+OK", "PFSELFTEST")
}

// TestHLLBytesAreThoseOfRedis follows values until they are dense. Under the highest
// limit one stays sparse while it is crowded, and so has many runs to split and join.
func TestHLLBytesAreThoseOfRedis(t *testing.T) {
	p := &differential.Pair{T: t, Random: rand.New(rand.NewPCG(*workload.Seed, 0))}
	p.Cairn, p.Redis = harness.ConnectBoth(t)
	for limit, batch := range map[string]int{"0": 1, "200": 1, "3000": 10, "100000": 100} {
		p.Compare("CONFIG", "SET", "hll-sparse-max-bytes", limit)
		key := "limit" + limit
		for round := range 250 {
			args := []string{"PFADD", key}
			for range batch {
				args = append(args, strconv.FormatUint(p.Random.Uint64()>>p.Random.IntN(40), 36))
			}
			p.Compare(args...)
			if round%50 == 0 {
				p.Compare("PFCOUNT", key)
				p.Compare("PFMERGE", key+"merged", key)
				p.Compare("GET", key+"merged")
			}
			p.Compare("GET", key)
		}
	}
}
