package rdb

import (
	"bytes"
	"errors"
	"io"
	"math"
	"strings"
	"testing"
)

// redisPayload is a FUNCTION DUMP by Redis 8.8, which compressed the library.
const redisPayload = "\xf5\xc3@n@s\x1f#!lua name=a\nredis.register_func\btion('f',\xe0\x00\x0c\x1b) local t={} for k in pairs(`@" +
	"\x1a) do t[#t+1]=k end return t \x0c\x01d)\x0e\x00\xce\x84\x1d\x9e\x9d\xb2m\x05"

func TestReadsAPayloadOfRedis(t *testing.T) {
	body, err := Body([]byte(redisPayload))
	if err != nil {
		t.Fatal(err)
	}
	r := NewReader(bytes.NewReader(body))
	opcode, _ := r.Byte()
	got, err := r.AppendString(nil, 1000)
	const want = "#!lua name=a\nredis.register_function('f',function() local t={} for k in pairs(redis) do t[#t+1]=k end return t end)"
	if opcode != OpFunction || string(got) != want || err != nil {
		t.Errorf("got %d, %q, %v", opcode, got, err)
	}
	if _, err := r.Byte(); !errors.Is(err, io.EOF) {
		t.Errorf("at the end: %v", err)
	}
}

func TestDamageFailsTheFooter(t *testing.T) {
	for i := range len(redisPayload) {
		damaged := []byte(redisPayload)
		damaged[i] ^= 1
		for _, payload := range [][]byte{damaged, []byte(redisPayload[:i])} {
			if _, err := Body(payload); !errors.Is(err, ErrFooter) {
				t.Errorf("%q: %v", payload, err)
			}
		}
	}
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	lengths := []uint64{0, 63, 64, 1<<14 - 1, 1 << 14, math.MaxUint32, math.MaxUint32 + 1, math.MaxUint64}
	text := bytes.Repeat([]byte("abc"), 10_000)
	var payload bytes.Buffer
	w := NewWriter(&payload)
	for _, n := range lengths {
		w.Length(n)
	}
	w.String(text)
	if err := w.Footer(); err != nil {
		t.Fatal(err)
	}
	body, err := Body(payload.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	r := NewReader(bytes.NewReader(body))
	for _, want := range lengths {
		if got, err := r.Length(), r.Err(); got != want || err != nil {
			t.Errorf("got %d, %v, want %d", got, err, want)
		}
	}
	if got, err := r.AppendString(nil, uint64(len(text))); !bytes.Equal(got, text) || err != nil {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}

var encodedStrings = []struct {
	encoded, want string
	err           error
}{
	{"\xc0\xff", "-1", nil},
	{"\xc1\x39\x30", "12345", nil},
	{"\xc2\x00\x00\x00\x80", "-2147483648", nil},
	// Two literal bytes, and then 1000 copies of 264.
	{"\xc3\x4b\xbb\x80\x00\x04\x07\x42\x01ab" + strings.Repeat("\xe0\xff\x01", 1000), strings.Repeat("ab", 132_001), nil},
	{"\xc3\x02\x03\x20\x00", "", ErrFormat},
	{"\xc3\x02\x02\x00a", "", ErrFormat},
	{"\xc3\x01\x01\x00a", "", ErrFormat},
	{"\xc4", "", ErrFormat},
	{"\x05abc", "", io.ErrUnexpectedEOF},
	{"\x81\xff\xff\xff\xff\xff\xff\xff\xff", "", ErrTooLong},
	{"\xc3\x02\x80\xff\xff\xff\xff\x00a", "", ErrTooLong},
}

const testLimit = 1 << 20

func TestEncodingsOfStrings(t *testing.T) {
	for _, c := range encodedStrings {
		got, err := NewReader(strings.NewReader(c.encoded)).AppendString(nil, testLimit)
		if !errors.Is(err, c.err) || err == nil && string(got) != c.want {
			t.Errorf("%.20q: got %.20q, %v", c.encoded, got, err)
		}
	}
}
