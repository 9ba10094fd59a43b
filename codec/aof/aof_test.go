package aof

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

const (
	del    = "*2\r\n$3\r\nDEL\r\n$1\r\nk\r\n"
	multi  = "*1\r\n$5\r\nMULTI\r\n"
	exec   = "*1\r\n$4\r\nexec\r\n"
	stamp  = "#TS:1700000000\r\n"
	binary = "*3\r\n$3\r\nSET\r\n$0\r\n\r\n$3\r\n\r\n*\r\n"
	sample = del + stamp + multi + binary + stamp + del + exec + del
)

func measure(file string) (int64, error) {
	return Measure(strings.NewReader(file), 0, int64(len(file)))
}

func TestCommandsComeWithTheirOffsets(t *testing.T) {
	const preamble = 100
	var got []string
	r := NewReader(strings.NewReader(sample+"beyond"), preamble, preamble+int64(len(sample)))
	args, err := r.Next()
	for ; err == nil; args, err = r.Next() {
		got = append(got, fmt.Sprintf("%d %q", r.Offset(), args))
	}
	want := []string{`100 ["DEL" "k"]`, `151 ["SET" "" "\r\n*"]`, `195 ["DEL" "k"]`, `229 ["DEL" "k"]`}
	if !errors.Is(err, io.EOF) || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestEveryCutFallsBackToWhatIsWhole(t *testing.T) {
	ends, want := []int{0, len(del), len(del + stamp), len(sample) - len(del), len(sample)}, 0
	for cut := range len(sample) + 1 {
		var wantErr error
		if slices.Contains(ends, cut) {
			want = cut
		} else {
			wantErr = ErrTruncated
		}
		if whole, err := measure(sample[:cut]); whole != int64(want) || !errors.Is(err, wantErr) {
			t.Errorf("cut at %d: got %d, %v; want %d", cut, whole, err, want)
		}
	}
}

func TestDamageIsNotTruncation(t *testing.T) {
	for _, damage := range []string{
		"\x00\x00", "DEL k\r\n", "\r\n", "*0\r\n", "*-1\r\n", "*x\r\n", "*1\n", "*1\r\n:1\r\n", "*1\r\n$-1\r\n", "*1\r\n$2\r\nDEL\r\n",
		exec, multi + multi, "#" + strings.Repeat("x", bufferBytes),
	} {
		if _, err := measure(del + damage + del); err == nil || errors.Is(err, ErrTruncated) || !strings.HasPrefix(err.Error(), "at offset ") {
			t.Errorf("%.30q: got %v", damage, err)
		}
	}
}

func TestManifests(t *testing.T) {
	const increment = "file i seq 2 type i\n"
	for text, want := range map[string]string{
		"# note\n" + increment + "file h seq 1 type h\ntype b FILE \"a b\" seq 1 startoffset 9\n": `["a b" "i"]`,
		"":                                           "no files",
		"file a seq 1\n":                             "line 1: it needs",
		"file a seq 1 type\n":                        "not a list",
		"file a seq 1 type x\n":                      "unknown",
		"file /a seq 1 type b\n":                     "is a path",
		"file .. seq 1 type b\n":                     "is a path",
		increment + "file j seq 1 type i\n":          "line 2: the increments are out of order",
		increment + "file i seq 3 type i\n":          "twice",
		"file a seq 1 type b\nfile b seq 2 type b\n": "second base",
		strings.Repeat("x", 5000):                    "too long",
	} {
		names, err := ReadManifest(strings.NewReader(text))
		if got := fmt.Sprintf("%q %v", names, err); !strings.Contains(got, want) {
			t.Errorf("%.80q: got %s, want %s", text, got, want)
		}
	}
}

func allocatedBytes() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.TotalAlloc
}

func FuzzReader(f *testing.F) {
	for _, seed := range []string{sample, "*2147483647\r\n", "*1\r\n$9223372036854775807\r\n", "*1\r\n$500000000\r\nx", "file a seq 1 type b\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		before := allocatedBytes()
		readAll := func(end int64) (err error) {
			for r := NewReader(bytes.NewReader(file), 0, end); err == nil; {
				_, err = r.Next()
			}
			return err
		}
		whole, measured := measure(string(file))
		if err := readAll(whole); !errors.Is(err, io.EOF) {
			t.Errorf("what Measure passed fails: %v", err)
		}
		if err := readAll(int64(len(file))); errors.Is(err, io.EOF) != (measured == nil) {
			t.Errorf("reading ends in %v, measuring in %v", err, measured)
		}
		names, _ := ReadManifest(bytes.NewReader(file))
		for _, name := range names {
			if !filepath.IsLocal(name) || filepath.Base(name) != name {
				t.Errorf("%q leaves the folder", name)
			}
		}
		if used := allocatedBytes() - before; used > 1<<20+200*uint64(len(file)) {
			t.Errorf("%d bytes took %d of memory", len(file), used)
		}
	})
}
