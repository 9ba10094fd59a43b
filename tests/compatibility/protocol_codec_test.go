package compatibility

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cairn/codec"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

// randomText joins up to limit of the parts.
func randomText(rng *rand.Rand, limit int, parts []string) string {
	var text strings.Builder
	for range rng.IntN(limit + 1) {
		text.WriteString(parts[rng.IntN(len(parts))])
	}
	return text.String()
}

func randomDouble(rng *rand.Rand) float64 {
	switch rng.IntN(5) {
	case 0:
		return math.Ldexp(float64(rng.IntN(8)-4), rng.IntN(2100)-1076)
	case 1:
		f, _ := strconv.ParseFloat(fmt.Sprintf("%de%d", rng.Int64()>>rng.IntN(63), rng.IntN(60)-35), 64)
		return f
	case 2:
		return rng.NormFloat64() * math.Pow10(rng.IntN(50)-25)
	}
	return math.Float64frombits(rng.Uint64N(0x7ff0 << 48))
}

func TestDoublesAreWrittenAsByRedis(t *testing.T) {
	redis, rng := harness.Connect(t, harness.StartRedis(t).Address), rand.New(rand.NewPCG(*workload.Seed, 0))
	const batch = 1000
	for range *workload.CommandCount / batch {
		add, read, doubles := []string{"ZADD", "z"}, []string{"ZMSCORE", "z"}, make([]float64, batch)
		for i := range doubles {
			doubles[i] = randomDouble(rng)
			add, read = append(add, strconv.FormatFloat(doubles[i], 'e', 17, 64), fmt.Sprint(i)), append(read, fmt.Sprint(i))
		}
		redis.Must(add...)
		for i, want := range redis.Must(read...).Texts() {
			if got := string(codec.AppendFloat(nil, doubles[i])); got != want && doubles[i] != 0 {
				t.Fatalf("%x: got %s, want %s", doubles[i], got, want)
			}
		}
	}
}

func TestDoublesAreReadAsByRedis(t *testing.T) {
	redis, rng := harness.Connect(t, harness.StartRedis(t).Address), rand.New(rand.NewPCG(*workload.Seed, 0))
	parts := []string{"0", "0", "1", "5", "9", "00", "308", "324", "400", "123456789", "-", "+", ".", ".", "e", "E", "e-",
		"0x", "0X", "p", "P-", "f", "inf", "INITY", "nan", "(", ")", "_", " ", "\t", "\x00"}
	for range *workload.CommandCount / 5 {
		text := randomText(rng, 5, parts)
		want := redis.Do("ZINCRBY", "z", text, "m")
		redis.Must("DEL", "z")
		f, ok := codec.ParseFloat([]byte(text))
		if got := string(codec.AppendFloat(nil, f)); ok == want.IsError() || ok && got != want.Text {
			t.Errorf("%q: got %s %v, want %s", text, got, ok, want)
		}
	}
}

func TestPatternsMatchAsInRedis(t *testing.T) {
	redis, rng := harness.Connect(t, harness.StartRedis(t).Address), rand.New(rand.NewPCG(*workload.Seed, 0))
	letters := []string{"a", "a", "b", "c", "-", "]", "[", "^", "\\", "*", "\x00", "\xff"}
	for range 200 {
		redis.Must("SET", randomText(rng, 4, letters), "")
	}
	keys := redis.Must("KEYS", "*").Sorted(1).Texts()
	for range *workload.CommandCount / 10 {
		pattern := randomText(rng, 7, append(letters, "*", "?", "[", "[", "]", "-"))
		got := slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
			return pattern != "*" && !codec.MatchGlob([]byte(pattern), []byte(key))
		})
		if want := redis.Must("KEYS", pattern).Sorted(1).Texts(); !slices.Equal(got, want) {
			t.Fatalf("%q:\n got %q\nwant %q", pattern, got, want)
		}
	}
}
