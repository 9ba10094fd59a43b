package echo

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func readAll(t *testing.T, r *Reader) (all []byte) {
	t.Helper()
	end, _, err := r.Await(t.Context())
	for buffer := make([]byte, 100_000); err == nil && r.Offset() < end; {
		var n int
		n, err = r.Read(buffer[:min(int64(len(buffer)), end-r.Offset())])
		all = append(all, buffer[:n]...)
	}
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestAReaderGetsWhatWasCommittedWhateverItsSize(t *testing.T) {
	rng, b, w := rand.New(rand.NewPCG(1, 1)), NewBacklog(t.TempDir(), 7), &Writer{Dir: t.TempDir()}
	defer b.Close(io.EOF)
	r, want := b.ReadFromEnd(Redis), appendSelect(nil, 0)
	for i := range 60 {
		value := strings.Repeat(string(rune('a'+i%26)), rng.IntN(1<<rng.IntN(21)))
		if i == 30 {
			value = strings.Repeat("long", segmentBytes/3)
		}
		w.Begin(0, "SET").Int(int64(i)).Arg([]byte(value)).End()
		mark := w.Mark()
		w.Begin(1, "UNDONE").Arg(make([]byte, rng.IntN(1<<20))).End()
		w.Truncate(mark)
		b.Append(w, 0)
		w.Reset()
		want = appendWords(want, "SET", strconv.Itoa(i), value)
	}
	b.Trim(0, 1<<40)
	if got := readAll(t, r); !bytes.Equal(got, want) {
		t.Fatalf("the reader gets %d bytes, want %d others", len(got), len(want))
	}
	behind, err := b.ReadFrom(7, Redis)
	if err != nil {
		t.Fatal(err)
	}
	b.Trim(0, segmentBytes/2)
	if _, _, err := behind.Await(t.Context()); !errors.Is(err, ErrTooFarBehind) {
		t.Errorf("a reader past the limit gets %v", err)
	}
}

func TestManyItemsMakeSeveralCommands(t *testing.T) {
	w, first := &Writer{}, []string{"SREM", "k"}
	w.Begin(0, "SREM").Word("k")
	for range maxItems {
		w.Item([]byte("m"))
		first = append(first, "m")
	}
	w.Item([]byte("last"))
	w.End()
	if want := appendWords(appendWords(nil, first...), "SREM", "k", "last"); !bytes.Equal(w.buffer, want) {
		t.Errorf("it ends with %q", w.buffer[len(w.buffer)-50:])
	}
}

func TestValkeyIsNotSentWhatNeedsRedis(t *testing.T) {
	b, w := NewBacklog(t.TempDir(), 0), &Writer{}
	redis, valkey := b.ReadFromEnd(Redis), b.ReadFromEnd(Valkey)
	w.Begin(0, "XNACK").End()
	w.NeedRedis()
	b.Append(w, 0)
	if _, _, err := valkey.Await(t.Context()); !errors.Is(err, ErrUnfit) || !bytes.Contains(readAll(t, redis), []byte("XNACK")) {
		t.Errorf("Valkey's reader gets %v", err)
	}
	if _, err := b.ReadFrom(redis.Offset(), Valkey); err != nil {
		t.Errorf("after that command, it gets %v", err)
	}
}
