package rdb

import (
	"bytes"
	"math"
	"math/rand/v2"
	"runtime/metrics"
	"strconv"
	"strings"
	"testing"
)

// requireModestMemory allows for LZF, which expands by up to 88 times, and for buffers that grow.
func requireModestMemory(t *testing.T, inputBytes int, read func()) {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	before := sample[0].Value.Uint64()
	read()
	if metrics.Read(sample); sample[0].Value.Uint64()-before > 4<<20+1000*uint64(inputBytes) {
		t.Errorf("%d bytes of input took %d", inputBytes, sample[0].Value.Uint64()-before)
	}
}

// encode returns a string as the Writer does.
func encode(t testing.TB, text []byte) []byte {
	var payload bytes.Buffer
	w := NewWriter(&payload)
	w.Compress = true
	if w.String(text); w.Footer() != nil {
		t.Fatal(w.Err())
	}
	return payload.Bytes()[:payload.Len()-FooterBytes]
}

func requireRoundTrip(t *testing.T, text []byte) {
	r := NewReader(bytes.NewReader(encode(t, text)))
	if got := r.String(nil); !bytes.Equal(got, text) || r.Err() != nil {
		t.Fatalf("%.100q of %d bytes came back as %.100q: %v", text, len(text), got, r.Err())
	}
}

func TestCompressedStringsReadBack(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		text := []byte{0}
		for size := rng.IntN(1 << rng.IntN(19)); len(text) < size; {
			from := max(0, len(text)-1-rng.IntN(1<<rng.IntN(15)))
			for i := range rng.IntN(1 << rng.IntN(10)) {
				text = append(text, text[from+i])
			}
			text = strconv.AppendUint(text, rng.Uint64(), 36)
		}
		requireRoundTrip(t, text)
	}
	if size := len(encode(t, make([]byte, 1<<20))); size > 1<<14 {
		t.Errorf("a megabyte of zeros takes %d bytes", size)
	}
}

// FuzzString reads its input as a string in any encoding, LZF above all, and also compresses it.
func FuzzString(f *testing.F) {
	for _, c := range encodedStrings {
		f.Add([]byte(c.encoded))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		requireModestMemory(t, len(input), func() { NewReader(bytes.NewReader(input)).String(nil) })
		requireRoundTrip(t, input)
	})
}

func sampleListpack() (listpack []byte, elements []string) {
	var b ListpackBuilder
	b.Reset()
	for _, n := range []int64{0, 127, 128, -1, -4096, -4097, 4095, 4096, math.MinInt16 - 1, math.MaxInt32 + 1, math.MinInt64} {
		b.Int(n)
		elements = append(elements, strconv.FormatInt(n, 10))
	}
	for _, size := range []int{0, 63, 64, 125, 126, 4095, 4096, 16377, 16378, 16379} {
		elements = append(elements, strings.Repeat("x", size))
		b.String([]byte(elements[len(elements)-1]))
	}
	return b.Finish(), elements
}

func TestListpacksReadBack(t *testing.T) {
	listpack, want := sampleListpack()
	r := NewReader(bytes.NewReader(encode(t, listpack)))
	elements := r.Elements(Listpack)
	for _, element := range want {
		if more, got := elements.More(), elements.String(nil); !more || string(got) != element {
			t.Fatalf("got %.30q, want %.30q: %v", got, element, r.Err())
		}
	}
	if elements.More() || r.Err() != nil {
		t.Errorf("it does not end: %v", r.Err())
	}
}

// FuzzPacked reads its input as a listpack, a ziplist, an intset and a zipmap.
func FuzzPacked(f *testing.F) {
	listpack, _ := sampleListpack()
	f.Add(encode(f, listpack))
	f.Add([]byte("\x0c\x0c\x00\x00\x00\x02\x00\x81a\x02\x01\x01\xff"))
	f.Add([]byte("\x13\x13\x00\x00\x00\x0f\x00\x00\x00\x03\x00\x00\x01x\x03\xf2\x02\xfe\x80\xff"))
	f.Add([]byte("\x0c\x02\x00\x00\x00\x02\x00\x00\x00\xff\xff\x07\x00"))
	f.Add([]byte("\x0e\x02\x01k\x01\x02v..\x02kk\x00\x00\xff"))
	f.Fuzz(func(t *testing.T, input []byte) {
		for _, encoding := range []Encoding{Listpack, Ziplist, Intset, Zipmap} {
			requireModestMemory(t, len(input), func() {
				var element []byte
				for elements := NewReader(bytes.NewReader(input)).Elements(encoding); elements.More(); {
					element = elements.String(element[:0])
				}
			})
		}
	})
}
