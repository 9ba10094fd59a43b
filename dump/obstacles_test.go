package dump

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"cairn/dump/obstacle"
	"cairn/storage"
)

const (
	smallArray = "\x02\x01\x05" + "\x00\x03\x01x" + "\x05\x01" + year2100
	metadata   = "\xf3\x01" + "name" + "\x05\x01m\x00"
	// obstacleFile has one of each, and the sound keys m and z.
	obstacleFile = "REDIS0014" + "\xf7\x81\x45\xe2\x52\x38\xdf\x91\x2c\x00\x02\x01\x00" +
		"\xfc" + year2100 + "\x1c\x01a" + smallArray +
		"\xfc\x01\x00\x00\x00\x00\x00\x00\x00\x1c\x01e" + smallArray + // It has expired.
		"\x07\x01j\x81\x45\xe2\x52\x38\xdf\x91\x2c\x03\x05\x02{}\x00" +
		metadata + "\x00\x01m\x01v" +
		"\x02\x01s\x03\x01x\x09123456789\x09987654321" +
		"\x00\x01z\x01v" + fileEnd
)

func TestEveryObstacleIsTold(t *testing.T) {
	for _, discard := range []bool{false, true} {
		s := newStore(t)
		var told, kept []string
		s.loader = Loader{Discard: discard, elementBytes: 8, Tell: func(o obstacle.Obstacle) error {
			told = append(told, fmt.Sprintf("%s: %s", o.Name, o.Cause))
			return nil
		}}
		summary := s.mustLoad(t, []byte(obstacleFile))
		want := []string{
			"ReJSON-RL: a module's data outside the keys, such as search indexes", "a: the type array", "j: the module type ReJSON-RL",
			"m: " + string(errKeyMetadata), "s: " + string(ErrLongElement),
		}
		if !slices.Equal(told, want) || summary.Keys != 2 || summary.Dropped != 1 {
			t.Errorf("told %q, and found %+v", told, summary)
		}
		s.eachKey(t, func(name string, key storage.Key) { kept = append(kept, fmt.Sprint(name, key.Deadline())) })
		if got := strings.Join(kept, " "); discard && got != "" || !discard && got != "m0 z0" {
			t.Errorf("with Discard %v, the store has %q", discard, got)
		}
	}
}

func TestLongElementStopsWhereCommandsFollow(t *testing.T) {
	s := newStore(t)
	s.loader = Loader{CommandsFollow: true, elementBytes: 8, Tell: func(o obstacle.Obstacle) error {
		if o.Remedy == obstacle.LeaveOutOfFile {
			return o.Refusal()
		}
		return nil
	}}
	if _, err := s.load(t, []byte(obstacleFile)); err == nil || !strings.HasPrefix(err.Error(), `key "s"`) {
		t.Errorf("got %v", err)
	}
}

func TestSiftPayload(t *testing.T) {
	const footer = "\x0e\x00" + noChecksum
	for payload, want := range map[string][2]string{
		"\x00\x01v" + footer:                    {"\x00\x01v" + footer, ""},
		metadata + "\x00\x01v" + footer:         {"\x00\x01v" + footer, string(errKeyMetadata)},
		metadata + "\x1c" + smallArray + footer: {"", "the type array"},
		"damaged":                               {"damaged", ""},
	} {
		if rest, cause := SiftPayload([]byte(payload)); [2]string{string(rest), string(cause)} != want {
			t.Errorf("%q: got %q and %q", payload, rest, cause)
		}
	}
}

func TestLackedTypeFollowsTheKinds(t *testing.T) {
	for name, want := range map[string]UnsupportedError{"zset": "", "array": "the type array", "MBbloom--": "the module type MBbloom--", "\x1b": `the type \x1b`} {
		if got := LackedType(name); got != want {
			t.Errorf("%q: got %q", name, got)
		}
	}
}

func FuzzLeavingOut(f *testing.F) {
	s := newStore(f)
	s.loader = Loader{elementBytes: 8, Tell: func(obstacle.Obstacle) error { return nil }}
	f.Add([]byte(obstacleFile))
	f.Add([]byte("VALKEY080\xf3\x01n\x01\x00\x05" + fileEnd))
	f.Add([]byte(metadata + "\x00\x01v\x0e\x00" + noChecksum))
	f.Fuzz(func(t *testing.T, input []byte) {
		_, _ = s.load(t, input) // It checks the memory and the values itself.
		if rest, cause := SiftPayload(input); cause == "" && string(rest) != string(input) {
			t.Errorf("%q became %q without a cause", input, rest)
		}
	})
}
