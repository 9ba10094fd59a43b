package reply

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"cairn/codec"
)

func TestEncodings(t *testing.T) {
	for _, c := range []struct {
		write        func(*Writer)
		resp2, resp3 string
	}{
		{(*Writer).OK, "+OK\r\n", "+OK\r\n"},
		{(*Writer).Null, "$-1\r\n", "_\r\n"},
		{(*Writer).NullArray, "*-1\r\n", "_\r\n"},
		{func(w *Writer) { w.Error("ERR a\r\nb") }, "-ERR a  b\r\n", "-ERR a  b\r\n"},
		{func(w *Writer) { w.Status("a\nb") }, "+a b\r\n", "+a b\r\n"},
		{func(w *Writer) { w.Int(-12) }, ":-12\r\n", ":-12\r\n"},
		{func(w *Writer) { w.Bool(true); w.Bool(false) }, ":1\r\n:0\r\n", "#t\r\n#f\r\n"},
		{func(w *Writer) { w.Double(math.Inf(-1)) }, "$4\r\n-inf\r\n", ",-inf\r\n"},
		{func(w *Writer) { w.Text("hi") }, "$2\r\nhi\r\n", "=6\r\ntxt:hi\r\n"},
		{func(w *Writer) { w.Map(5); w.Set(1); w.Push(10) }, "*10\r\n*1\r\n*10\r\n", "%5\r\n~1\r\n>10\r\n"},
		{func(w *Writer) { w.Strings("") }, "*1\r\n$0\r\n\r\n", "*1\r\n$0\r\n\r\n"},
		{func(w *Writer) { w.OK(); w.OK(); w.Enclose(0, codec.Map, 1) }, "*2\r\n+OK\r\n+OK\r\n", "%1\r\n+OK\r\n+OK\r\n"},
	} {
		for resp3, want := range map[bool]string{false: c.resp2, true: c.resp3} {
			w := NewWriter(&Budget{})
			w.RESP3 = resp3
			c.write(w)
			if got, _ := w.Bytes(); string(got) != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	}
}

// modelled writes the same to a writer and to a plain slice.
type modelled struct {
	rng   *rand.Rand
	w     *Writer
	plain []byte
}

// reply writes a random one. Marks are used as handlers use them: innermost first.
func (m *modelled) reply(depth int) {
	mark, at := m.w.Mark(), len(m.plain)
	if depth == 0 || m.rng.IntN(3) == 0 {
		value := bytes.Repeat([]byte{byte(m.rng.Uint32())}, m.rng.IntN(1<<m.rng.IntN(19)))
		m.w.Bulk(value)
		m.plain = fmt.Appendf(m.plain, "$%d\r\n%s\r\n", len(value), value)
		return
	}
	n := m.rng.IntN(5)
	for range n {
		m.reply(depth - 1)
	}
	switch m.rng.IntN(4) {
	case 0:
		m.w.Truncate(mark)
		m.plain = m.plain[:at]
	case 1:
		m.w.EncloseWithCursor(mark, 2, "0", n)
		m.plain = slices.Insert(m.plain, at, fmt.Appendf(nil, "*2\r\n$1\r\n0\r\n*%d\r\n", n)...)
	default:
		m.w.Enclose(mark, codec.Array, n)
		m.plain = slices.Insert(m.plain, at, fmt.Appendf(nil, "*%d\r\n", n)...)
	}
}

func TestWriterAgainstAPlainSlice(t *testing.T) {
	budget := &Budget{Dir: t.TempDir()}
	m, spilled := modelled{rng: rand.New(rand.NewPCG(1, 1)), w: NewWriter(budget)}, 0
	for round := range 600 {
		budget.Limit.Store([]int64{0, 300 << 10, 64 << 20}[round%3])
		for range 3 {
			m.reply(3)
		}
		var got bytes.Buffer
		if n, err := m.w.WriteTo(&got); err != nil || int(n) != len(m.plain) || !bytes.Equal(got.Bytes(), m.plain) {
			t.Fatalf("round %d: %d bytes differ from the model's %d; %v", round, n, len(m.plain), err)
		}
		if held, whole := m.w.Bytes(); !whole {
			spilled++
		} else if !bytes.Equal(held, m.plain) {
			t.Fatalf("round %d: Bytes differs from the model", round)
		}
		if used := budget.Used.Load(); used > budget.Limit.Load() || len(m.w.buffer) > freeBytes+int(used) {
			t.Fatalf("round %d: %d bytes are held, and %d counted", round, len(m.w.buffer), used)
		}
		m.w.Reset()
		if m.plain = m.plain[:0]; budget.Used.Load() != 0 {
			t.Fatalf("round %d: %d bytes were not given back", round, budget.Used.Load())
		}
	}
	if files, err := os.ReadDir(budget.Dir); spilled < 50 || len(files) > 0 || err != nil {
		t.Errorf("%d rounds spilled, and left %v; %v", spilled, files, err)
	}
}

func TestAFailedSpillSendsNothing(t *testing.T) {
	w := NewWriter(&Budget{Dir: filepath.Join(t.TempDir(), "missing")})
	w.Bulk(make([]byte, 4*freeBytes))
	_, whole := w.Bytes()
	if n, err := w.WriteTo(io.Discard); whole || n > 0 || err == nil {
		t.Errorf("whole %v, %d bytes sent, error %v", whole, n, err)
	}
	w.Reset()
	w.OK()
	if got, whole := w.Bytes(); !whole || string(got) != "+OK\r\n" {
		t.Errorf("after Reset: %q", got)
	}
}

func TestWritingAllocatesNothing(t *testing.T) {
	w, value := NewWriter(&Budget{}), make([]byte, 100)
	allocations := testing.AllocsPerRun(100, func() {
		w.Status("PONG")
		w.Int(123456)
		w.Bulk(value)
		w.Double(math.Pi)
		w.Null()
		w.Enclose(0, codec.Array, 5)
		w.Reset()
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
