package stream

import "testing"

// FuzzStreamID requires that an ID which is accepted reads the same when printed.
func FuzzStreamID(f *testing.F) {
	for _, text := range []string{"0", "1-2", " 6-+1", "8--01", "5-*", "*", "(1-1", "18446744073709551615-18446744073709551615", "-", "1\x002"} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		low, high, intervalErr := parseIDInterval(text, text)
		added, addErr := parseNewID(text)
		id, err := parseID(text)
		if err != nil {
			return
		}
		if intervalErr != nil || addErr != nil || low != id || high.Before(id) || added.ID != id {
			t.Errorf("%q is %s, but the interval %s to %s (%v), and the new ID %s (%v)", text, id, low, high, intervalErr, added, addErr)
		}
		if again, err := parseID(id.Append(nil)); err != nil || again != id {
			t.Errorf("%q is %s, which reads as %s (%v)", text, id, again, err)
		}
	})
}
