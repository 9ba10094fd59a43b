package wire

import (
	"bufio"
	"strings"
	"testing"

	"cairn/remote"
)

// readArray reads an array of strings, and requires that exactly its bytes are consumed.
func readArray(t *testing.T, shape Shape, items ...string) Reply {
	t.Helper()
	r := reader{in: bufio.NewReader(strings.NewReader(string(remote.AppendCommand(nil, items...)) + ":7\r\n"))}
	reply, err := r.read(shape, false)
	if err != nil {
		t.Fatal(err)
	}
	if next, err := r.read(Shape{}, false); err != nil || next.Number != 7 {
		t.Fatalf("the next reply is %v (%v)", next, err)
	}
	return reply
}

func TestALongStringIsAbridgedAndStillToldApart(t *testing.T) {
	long := strings.Repeat("大", 100_000)
	items := readArray(t, Shape{}, long+"a", long+"a", long+"b").Items
	if len(items[0].Text) > headBytes || !items[0].Same(items[1]) || items[0].Same(items[2]) {
		t.Errorf("got %v", items)
	}
	if shown := items[0].String(); !strings.Contains(shown, `大"... (300001 bytes`) || shown == items[2].String() {
		t.Errorf("they show as %s and %s", shown, items[2])
	}
}

func TestOnlyNamesAreKeptWhole(t *testing.T) {
	long := strings.Repeat("x", 2*maxLimitedBytes)
	if pair := readArray(t, Shape{WholeEvery: 2}, long, long).Items; pair[0].Text != long || len(pair[1].Text) > headBytes {
		t.Errorf("kept %d and %d bytes", len(pair[0].Text), len(pair[1].Text))
	}
	if reply := readArray(t, Shape{WholeEvery: 2, Limited: true}, "name", long); reply.Kind != Array {
		t.Error("a long value made the reply too large")
	}
	if reply := readArray(t, Shape{WholeEvery: 2, Limited: true}, long, "value"); reply.Kind != TooLarge {
		t.Error("a long name did not make the reply too large")
	}
}

func TestABrokenReplyIsAnError(t *testing.T) {
	for _, input := range []string{"", "\n", "$5\r\nab", "*2\r\n:1\r\n", "HTTP/1.1 400\r\n", "%1\r\n", strings.Repeat("*1\r\n", 100) + ":1\r\n"} {
		r := reader{in: bufio.NewReader(strings.NewReader(input))}
		if reply, err := r.read(Shape{}, false); err == nil {
			t.Errorf("%q gave %v", input, reply)
		}
	}
}
