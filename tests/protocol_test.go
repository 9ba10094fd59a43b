package tests

import (
	"bytes"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"cairn/tests/harness"
)

// sendRaw writes bytes that need not be a command.
func sendRaw(t *testing.T, client *harness.Client, input string) {
	t.Helper()
	_ = client.Conn.SetWriteDeadline(time.Now().Add(time.Minute)) // A failure shows in Write.
	if _, err := io.WriteString(client.Conn, input); err != nil {
		t.Fatal(err)
	}
}

func closeWrite(client *harness.Client) {
	_ = client.Conn.Conn.(interface{ CloseWrite() error }).CloseWrite() // The server may have closed first.
}

// repliesUntilClosed fails unless the server closes the connection.
func repliesUntilClosed(t *testing.T, client *harness.Client) string {
	t.Helper()
	var replies []string
	for {
		reply, err := client.Conn.Receive()
		if timeout, ok := err.(interface{ Timeout() bool }); ok && timeout.Timeout() {
			t.Fatalf("still open after %.200q", replies)
		} else if err != nil {
			return strings.Join(replies, "; ")
		}
		replies = append(replies, reply.String())
	}
}

// exchange sends input and nothing more, and returns all replies.
func exchange(t *testing.T, address, input string) string {
	t.Helper()
	client := harness.Connect(t, address)
	defer func() { _ = client.Conn.Close() }()
	_, _ = io.WriteString(client.Conn, input) // The server may close before it has read all.
	closeWrite(client)
	return repliesUntilClosed(t, client)
}

const protocolError = "-ERR Protocol error: "

// rawExchanges are inputs, and the replies of Redis to them.
var rawExchanges = map[string]string{
	"*x\r\n":                           protocolError + "invalid multibulk length",
	"*\r\n":                            protocolError + "invalid multibulk length",
	"*+1\r\n":                          protocolError + "invalid multibulk length",
	"*2147483648\r\n":                  protocolError + "invalid multibulk length",
	"*1\r\nPING\r\n":                   protocolError + "expected '$', got 'P'",
	"*1\r\n\r\n":                       protocolError + "expected '$', got ' '",
	"*1\r\n$-1\r\n":                    protocolError + "invalid bulk length",
	"*1\r\n$04\r\nPING\r\n":            protocolError + "invalid bulk length",
	"*1\r\n$536870913\r\n":             protocolError + "invalid bulk length",
	"*1\r\n$9223372036854775807\r\n":   protocolError + "invalid bulk length",
	"ECHO \"a\r\n":                     protocolError + "unbalanced quotes in request",
	"ECHO 'a'b\r\n":                    protocolError + "unbalanced quotes in request",
	strings.Repeat("x", 100_000):       protocolError + "too big inline request",
	"*" + strings.Repeat("1", 100_000): protocolError + "too big mbulk count string",

	"*0\r\n*-5\r\n\r\n  \n":              "+PONG",
	"echo \"a\\x41\\n\"\nECHO 'b c'\r\n": `"aA\n"; "b c"; +PONG`,
	"*1\r\n$4\r\nPINGxx":                 "+PONG; +PONG",
	"QUIT\r\n":                           "+OK",
}

func checkRawExchanges(t *testing.T, address string) {
	bystander := harness.Connect(t, address)
	for input, want := range rawExchanges {
		if got := exchange(t, address, "ECHO before\r\n"+input+"PING\r\n"); got != `"before"; `+want {
			t.Errorf("%.40q:\n got %.200s\nwant \"before\"; %s", input, got, want)
		}
		bystander.Expect("+PONG", "PING")
	}
}

func TestRawRequests(t *testing.T) {
	t.Run("cairn", func(t *testing.T) { checkRawExchanges(t, harness.StartEmbedded(t).Address()) })
	t.Run("Redis", func(t *testing.T) { checkRawExchanges(t, harness.StartRedis(t).Address) })
}

func TestRandomBytesAreAnsweredAsByRedis(t *testing.T) {
	redis, cairn := harness.StartRedis(t).Address, harness.StartEmbedded(t).Address()
	rng := rand.New(rand.NewPCG(*seed, 0))
	parts := []string{"*", "$", "*1\r\n", "*2\r\n$4\r\nECHO\r\n", "$1\r\n", "$4\r\nPING\r\n", "ECHO ", "ECHO ", "0", "1", "-", "a",
		"\r\n", "\r\n", "\r", "\n", " ", "\t", "\v", "\"", "'", "\\", "\\x4", "\xff"}
	for range *commandCount / 30 {
		input := randomText(rng, 12, parts) + "\r\n"
		if got, want := exchange(t, cairn, input), exchange(t, redis, input); got != want {
			t.Fatalf("%q:\n got %q\nwant %q", input, got, want)
		}
	}
}

func TestAProtocolErrorClosesTheConnection(t *testing.T) {
	cairn := harness.StartEmbedded(t)
	client := cairn.Connect()
	sendRaw(t, client, "SET before 1\r\n*x\r\nSET after 1\r\n")
	if got := repliesUntilClosed(t, client); got != "+OK; "+protocolError+"invalid multibulk length" {
		t.Errorf("got %s", got)
	}
	cairn.Connect().Expect(`["before"]`, "KEYS", "*")
}

func TestHTTPRunsNoCommands(t *testing.T) {
	cairn := harness.StartEmbedded(t)
	exchange(t, cairn.Address(), "POST / HTTP/1.1\r\n\r\nSET k 1\r\n")
	exchange(t, cairn.Address(), "PUT / HTTP/1.1\r\nHost: localhost\r\n\r\nSET k 1\r\n")
	cairn.Connect().Expect("0", "DBSIZE")
}

func TestAHalfClosedConnectionGetsAllReplies(t *testing.T) {
	for _, address := range []string{harness.StartEmbedded(t).Address(), startBinary(t, harness.TempDir(t)).Address} {
		client, value := harness.Connect(t, address), strings.Repeat("v", 1<<20)
		client.Must("SET", "k", value)
		sendRaw(t, client, strings.Repeat("GET k\r\n", 20)+"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$9\r\ncut")
		closeWrite(client)
		for range 20 {
			if client.Receive().Text != value {
				t.Fatal("a wrong value")
			}
		}
		if rest := repliesUntilClosed(t, client); rest != "" || harness.Connect(t, address).Must("GET", "k").Text != value {
			t.Errorf("half a command was run: %s", rest)
		}
	}
}

func TestAWholePipelineCanBeWrittenBeforeReading(t *testing.T) {
	client := harness.StartEmbedded(t).Connect()
	const commands, size = 50_000, 1000
	message := func(i int) string { return string(bytes.Repeat([]byte{byte(i), byte(i >> 8)}, size/2)) }
	var pipeline []byte
	for i := range commands {
		pipeline = harness.AppendCommand(pipeline, "ECHO", message(i))
	}
	sendRaw(t, client, string(pipeline))
	for i := range commands {
		if client.Receive().Text != message(i) {
			t.Fatalf("reply %d is wrong", i)
		}
	}
	harness.Eventually(t, "the replies' memory is free", func() bool { return client.Info("mem_large_replies") == "0" })
}
