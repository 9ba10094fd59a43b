package codec

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

var roomy = Limits{BulkBytes: 1 << 20, RequestBytes: 1 << 30}

// feed gives input to p in pieces, and returns each command and then any error as text.
func feed(p *RequestParser, input string, limits Limits, pieceSize func() int) (results []string) {
	for len(input) > 0 {
		n := copy(p.Room(), input[:min(len(input), pieceSize())])
		p.Received(n)
		input = input[n:]
		for {
			args, err := p.Next(limits)
			if err != nil {
				return append(results, err.Error())
			}
			if args == nil {
				break
			}
			results = append(results, fmt.Sprintf("%q", args))
		}
	}
	return results
}

func piecesOf(size int) func() int { return func() int { return size } }

func encode(args ...string) string {
	text := fmt.Sprintf("*%d\r\n", len(args))
	for _, arg := range args {
		text += fmt.Sprintf("$%d\r\n%s\r\n", len(arg), arg)
	}
	return text
}

var longLine = strings.Repeat("1", maxLineBytes)

var requestCases = map[string][]string{
	"*2\r\n$3\r\nGET\r\n$0\r\n\r\n":        {`["GET" ""]`},
	"*0\r\n*-1\r\n\r\n \nPING\n":           {`["PING"]`},
	"SET 'a b' \"\\x00\"\r\n*1\r\n$1\r\nx": {`["SET" "a b" "\x00"]`},
	"*1\r?$1\r?x??":                        {`["x"]`},
	"PING\r\n*x\r\n":                       {`["PING"]`, "Protocol error: invalid multibulk length"},
	"*2147483648\r\n":                      {"Protocol error: invalid multibulk length"},
	"*1\r\n:1\r\n":                         {"Protocol error: expected '$', got ':'"},
	"*1\r\n$-1\r\n":                        {"Protocol error: invalid bulk length"},
	"*1\r\n$04\r\n":                        {"Protocol error: invalid bulk length"},
	"*1\r\n$1048577\r\n":                   {"Protocol error: invalid bulk length"},
	"*1\r\n$9223372036854775807\r\n":       {"Protocol error: invalid bulk length"},
	"GET \"a\n":                            {"Protocol error: unbalanced quotes in request"},
	longLine + "\n":                        {`["` + longLine + `"]`},
	longLine + "1\n":                       {"Protocol error: too big inline request"},
	"*" + longLine + "\r\n":                {"Protocol error: too big mbulk count string"},
	"*1\r\n$" + longLine + "\r\n":          {"Protocol error: too big bulk count string"},
}

func TestRequests(t *testing.T) {
	for input, want := range requestCases {
		for _, size := range []int{1, 2, 3, 7, len(input)} {
			if got := feed(&RequestParser{}, input, roomy, piecesOf(size)); !slices.Equal(got, want) {
				t.Errorf("%.40q in pieces of %d: got %.80q, want %.80q", input, size, got, want)
			}
		}
	}
}

func TestRequestLimits(t *testing.T) {
	login := Limits{BulkBytes: 1 << 20, RequestBytes: 1 << 20, Unauthenticated: true}
	small := Limits{BulkBytes: 1 << 20, RequestBytes: 1000}
	for _, c := range []struct {
		limits      Limits
		input, want string
	}{
		{login, "*10\r\n$16384\r\n", ""},
		{login, "*11\r\n", "Protocol error: unauthenticated multibulk length"},
		{login, "*1\r\n$16385\r\n", "Protocol error: unauthenticated bulk length"},
		{small, "*1\r\n$2000\r\n" + longLine[:900], ""},
		{small, "*1\r\n$2000\r\n" + longLine[:1000], ErrRequestTooLarge.Error()},
		{small, "*99\r\n" + strings.Repeat("$0\r\n\r\n", 30), ErrRequestTooLarge.Error()},
	} {
		if got := strings.Join(feed(&RequestParser{}, c.input, c.limits, piecesOf(100)), ""); got != c.want {
			t.Errorf("%.30q: got %q, want %q", c.input, got, c.want)
		}
	}
}

func TestAnyCutGivesTheSameCommands(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for round := range 100 {
		var input strings.Builder
		var want []string
		for range rng.IntN(30) {
			args := make([]string, 1+rng.IntN(1<<rng.IntN(6)))
			for i := range args {
				args[i] = strings.Repeat(string("x\r\n*$"[rng.IntN(5)]), rng.IntN(1<<rng.IntN(8)))
			}
			if rng.IntN(100) == 0 {
				args[0] = strings.Repeat("y", rng.IntN(3*busyBufferBytes))
			}
			input.WriteString(encode(args...))
			want = append(want, fmt.Sprintf("%q", args))
		}
		var p RequestParser
		got := feed(&p, input.String(), roomy, func() int { return 1 + rng.IntN(1<<rng.IntN(round%18+1)) })
		if !slices.Equal(got, want) || p.Buffered() != 0 {
			t.Fatalf("round %d: got %.50q, want %.50q", round, got, want)
		}
	}
}

func TestMemoryFollowsWhatHasArrived(t *testing.T) {
	var p RequestParser
	limits := Limits{BulkBytes: 512 << 20, RequestBytes: 1 << 30}
	feed(&p, "*2147483647\r\n$536870912\r\nabc", limits, piecesOf(1))
	if size := cap(p.buffer) + cap(p.bounds) + cap(p.args); size > firstBufferBytes {
		t.Errorf("announced lengths took %d bytes", size)
	}
	p = RequestParser{}
	feed(&p, encode(strings.Repeat("x", 5<<20)), limits, piecesOf(1<<20))
	if p.Room(); cap(p.buffer) > busyBufferBytes {
		t.Errorf("%d bytes are kept after a large request", cap(p.buffer))
	}
}

func TestParsingAllocatesNothing(t *testing.T) {
	var p RequestParser
	input := encode("SET", "key", strings.Repeat("v", 300))
	allocations := testing.AllocsPerRun(100, func() {
		p.Received(copy(p.Room(), input))
		if args, _ := p.Next(roomy); len(args) != 3 {
			t.Fatalf("got %q", args)
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations for each command", allocations)
	}
}

func FuzzRequestParser(f *testing.F) {
	for input := range requestCases {
		f.Add(input[:min(len(input), 100)], uint8(0))
	}
	f.Fuzz(func(t *testing.T, input string, size uint8) {
		whole := feed(&RequestParser{}, input, roomy, piecesOf(len(input)))
		if cut := feed(&RequestParser{}, input, roomy, piecesOf(int(size)+1)); !slices.Equal(cut, whole) {
			t.Errorf("whole %q, cut %q", whole, cut)
		}
	})
}
