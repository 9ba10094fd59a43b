package codec

import (
	"strings"
	"testing"
)

func mustLongDouble(t *testing.T, text string) LongDouble {
	t.Helper()
	d, ok := ParseLongDouble([]byte(text))
	if !ok {
		t.Fatalf("%q was refused", text)
	}
	return d
}

func TestLongDoubleSums(t *testing.T) {
	for _, c := range []struct{ a, b, sum string }{
		{"0.1", "0.2", "0.3"},
		{"10.50", ".1", "10.6"},
		{"5.0e3", "2.E+2", "5200"},
		{"1000", "0.1", "1000.09999999999999998"},
		{"0x10", "-0X.8p1", "15"},
		{"9223372036854775807", "9223372036854775807", "18446744073709551614"},
		{"18446744073709551616", "1", "18446744073709551616"},
		{"-1e-18", "-0", "0"},
		{"1e-17", "0e99999999999999999999", "0.00000000000000001"},
		{"4e-4951", "0", "0"},
		{"1.1e4932", "1.1e4932", "inf"},
		{"-Infinity", "inf", "-inf"},
	} {
		if sum := string(mustLongDouble(t, c.a).Add(mustLongDouble(t, c.b)).Append(nil)); sum != c.sum {
			t.Errorf("%s + %s = %s, want %s", c.a, c.b, sum, c.sum)
		}
	}
}

func TestLongDoubleRefusals(t *testing.T) {
	for _, text := range []string{
		"", " 1", "1 ", "1\n", "1\x00", ".", "-", "e5", "1e", "0x", "0x.p1", "1_0", "nan", "infin", "--1",
		"1.2e4932", "1e-4951", "0x1p16384", "0x1p-16446", "1e99999999999999999999", "0x1p-99999999999",
		strings.Repeat("0", 5120),
	} {
		if _, ok := ParseLongDouble([]byte(text)); ok {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestLongDoubleOrder(t *testing.T) {
	ascending := []string{"-inf", "-1", "0", "0x1p-16445", "1", "1.0000000000000000002", "inf"}
	for i, text := range ascending[1:] {
		if mustLongDouble(t, ascending[i]).Cmp(mustLongDouble(t, text)) >= 0 {
			t.Errorf("%s is not below %s", ascending[i], text)
		}
	}
}

// FuzzLongDouble checks that what INCRBYFLOAT stores can be read again, and then stays the same.
func FuzzLongDouble(f *testing.F) {
	for _, seed := range []string{"1.5", "-0x1.8p3", "1e4932", "1e-4940", "inf"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		d, ok := ParseLongDouble(text)
		if !ok {
			return
		}
		stored := string(d.Append(nil))
		if again := string(mustLongDouble(t, stored).Append(nil)); again != stored {
			t.Errorf("%q is stored as %s, and then as %s", text, stored, again)
		}
	})
}
