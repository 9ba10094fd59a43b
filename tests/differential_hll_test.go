package tests

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"cairn/tests/harness"
)

func TestHLLSelfTest(t *testing.T) {
	harness.StartEmbedded(t).Connect().Expect("+OK", "PFSELFTEST")
}

// TestHLLBytesAreThoseOfRedis follows values until they are dense. Under the highest
// limit one stays sparse while it is crowded, and so has many runs to split and join.
func TestHLLBytesAreThoseOfRedis(t *testing.T) {
	p := &pair{t: t, rng: rand.New(rand.NewPCG(*seed, 0))}
	p.cairn, p.redis = connectBoth(t)
	for limit, batch := range map[string]int{"0": 1, "200": 1, "3000": 10, "100000": 100} {
		p.compare("CONFIG", "SET", "hll-sparse-max-bytes", limit)
		key := "limit" + limit
		for round := range 250 {
			args := []string{"PFADD", key}
			for range batch {
				args = append(args, strconv.FormatUint(p.rng.Uint64()>>p.rng.IntN(40), 36))
			}
			p.compare(args...)
			if round%50 == 0 {
				p.compare("PFCOUNT", key)
				p.compare("PFMERGE", key+"merged", key)
				p.compare("GET", key+"merged")
			}
			p.compare("GET", key)
		}
	}
}
