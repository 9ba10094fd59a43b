package codec

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func FuzzParseInt(f *testing.F) {
	for _, text := range []string{
		"", "0", "-0", "-", "+1", "01", "-1", " 1", "1 ", "1.0", "9223372036854775807", "9223372036854775808",
		"-9223372036854775808", "-9223372036854775809", "18446744073709551617",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := strconv.ParseInt(text, 10, 64)
		canonical := err == nil && strconv.FormatInt(want, 10) == text
		if got, ok := ParseInt([]byte(text)); ok != canonical || ok && got != want {
			t.Errorf("%q: got %d %v", text, got, ok)
		}
	})
}

// The texts are those that Redis 8.8 gives back.
func TestFloatsReadAndWritten(t *testing.T) {
	for text, want := range map[string]string{
		"0": "0", "+1": "1", ".5": "0.5", "5.": "5", "-1.25": "-1.25", "0x10": "16", "0x1p-1074": "5e-324",
		"INF": "inf", "-infinity": "-inf", "1e18": "1000000000000000000", "1e19": "1e+19", "1e-6": "0.000001", "1e-7": "1e-7",
		"1e23": "99999999999999990000000", "1.7976931348623157e308": "1.7976931348623157e+308",
		"5e308": "inf", "5.00e310": "inf", "1e-342": "0", "0e999": "0",
	} {
		if f, ok := ParseFloat([]byte(text)); !ok || string(AppendFloat(nil, f)) != want {
			t.Errorf("%s: got %s %v, want %s", text, AppendFloat(nil, f), ok, want)
		}
	}
	for _, text := range []string{
		"", " 1", "1 ", "1\x00", "nan", "1_0", "1e", ".", "0x", "1e309", "5.00e311", "12345678901234567890e300", "1e-343", "0x1p1024",
	} {
		if f, ok := ParseFloat([]byte(text)); ok {
			t.Errorf("%q was read as %v", text, f)
		}
	}
}

func requireRoundTrip(t *testing.T, f float64) {
	text := AppendFloat(nil, f)
	if back, ok := ParseFloat(text); !math.IsNaN(f) && (!ok || math.Float64bits(back) != math.Float64bits(f)) {
		t.Fatalf("%x was written as %s, and read as %x", f, text, back)
	}
}

func TestFloatsReadBackExactly(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for exponent := -1075; exponent <= 1024; exponent++ {
		power := math.Ldexp(1, exponent)
		requireRoundTrip(t, -power)
		requireRoundTrip(t, math.Nextafter(power, 0))
		for range 50 {
			requireRoundTrip(t, power*(1+rng.Float64()))
		}
	}
}

func FuzzFloat(f *testing.F) {
	f.Add("-1.5e300", math.Pi)
	f.Fuzz(func(t *testing.T, text string, value float64) {
		requireRoundTrip(t, value)
		if parsed, ok := ParseFloat([]byte(text)); ok {
			requireRoundTrip(t, parsed)
		}
	})
}
