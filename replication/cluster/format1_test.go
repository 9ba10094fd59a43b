package cluster

import (
	"bytes"
	"compress/gzip"
	"flag"
	"io"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"testing"
)

var format1Flips = flag.Int("format1-flips", 150, "how many bits of a file of format 1 are flipped, one at a time")

// readFixture returns a file that the first release wrote, in a cluster of three primaries and a replica. Never regenerate one.
func readFixture(t testing.TB, name string) []byte {
	t.Helper()
	packed, err := os.ReadFile("testdata/format1-" + name + ".gz")
	if err != nil {
		t.Fatal(err)
	}
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	raw, err := io.ReadAll(reader)
	if err != nil {
		t.Fatal(err)
	}
	return raw
}

func TestFilesOfFormat1AreRead(t *testing.T) {
	for name, votes := range map[string]bool{"voter": true, "replica": false} {
		s, err := readFormat1(readFixture(t, name))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if len(s.Map.Members) != 4 || !newView(s.Map, s.Identity.ID, false, true).Up || (len(s.Log) > 30) != votes || (s.Numbers[termKey] > 0) != votes {
			t.Errorf("%s: got %d members, %d entries and term %d", name, len(s.Map.Members), len(s.Log), s.Numbers[termKey])
		}
	}
}

func TestDamageToAFileOfFormat1IsRefusedOrHarmless(t *testing.T) {
	raw := readFixture(t, "voter")
	sound, err := readFormat1(raw)
	if err != nil {
		t.Fatal(err)
	}
	refused, soundLast := 0, sound.lastMap(t)
	try := func(what string, at int, damaged []byte) {
		s, err := readFormat1(damaged)
		switch {
		case err != nil:
			refused++
		case s.Identity.ID != sound.Identity.ID || !sameButForNonces(s.Map, sound.Map) || !sameButForNonces(s.lastMap(t), soundLast):
			t.Errorf("%s at %d gives another node or map", what, at)
		case s.Numbers[termKey] < sound.Numbers[termKey] || s.Numbers[voteTermKey] != s.Numbers[termKey] || !reflect.DeepEqual(s.Texts, sound.Texts):
			t.Errorf("%s at %d lets the node vote again", what, at)
		case !slices.EqualFunc(s.Log, sound.Log, func(a, b entry) bool {
			return a.Index == b.Index && a.Term == b.Term && (a.Type == b.Type || len(a.Data) == 0)
		}):
			t.Errorf("%s at %d gives another log", what, at)
		}
	}
	const pageBytes = 4096
	for at := 0; at < len(raw); at += pageBytes {
		try("a cut", at, raw[:at+100])
		try("a zeroed page", at, slices.Concat(raw[:at], make([]byte, pageBytes), raw[at+pageBytes:]))
	}
	rng := rand.New(rand.NewPCG(1, 0))
	for flips := 0; flips < *format1Flips; {
		if at := rng.IntN(len(raw) - 8); !bytes.Equal(raw[at:at+8], make([]byte, 8)) {
			flipped := slices.Clone(raw)
			flipped[at] ^= 1 << rng.IntN(8)
			try("a flipped bit", at, flipped)
			flips++
		}
	}
	if t.Logf("%d were refused", refused); refused == 0 {
		t.Error("no damage was noticed")
	}
}

// sameButForNonces passes over what only keeps a change that is on its way from being made twice.
func sameButForNonces(a, b *Map) bool {
	a = a.clone()
	a.Recent = b.Recent
	return a.equals(b)
}

// lastMap is where the whole log leads.
func (s *state) lastMap(t *testing.T) (last *Map) {
	if err := s.replay(func(m *Map, _ change) { last = m }); err != nil {
		t.Fatal(err)
	}
	return last
}

func FuzzFormat1(f *testing.F) {
	f.Add(readFixture(f, "voter"))
	f.Add(readFixture(f, "replica"))
	f.Fuzz(func(t *testing.T, raw []byte) {
		if s, err := readFormat1(raw); err == nil && holderOf(s.seat()) != s.Identity.ID && s.Identity.NewSeat == "" {
			t.Errorf("the node %s has the seat %s", s.Identity.ID, s.seat())
		}
	})
}
