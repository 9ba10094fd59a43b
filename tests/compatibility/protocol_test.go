package compatibility

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"cairn/tests/harness"
	"cairn/tests/workload"
)

// rawExchanges are inputs, and the replies of Redis to them.
var rawExchanges = map[string]string{
	"*x\r\n":                           harness.ProtocolError + "invalid multibulk length",
	"*\r\n":                            harness.ProtocolError + "invalid multibulk length",
	"*+1\r\n":                          harness.ProtocolError + "invalid multibulk length",
	"*2147483648\r\n":                  harness.ProtocolError + "invalid multibulk length",
	"*1\r\nPING\r\n":                   harness.ProtocolError + "expected '$', got 'P'",
	"*1\r\n\r\n":                       harness.ProtocolError + "expected '$', got ' '",
	"*1\r\n$-1\r\n":                    harness.ProtocolError + "invalid bulk length",
	"*1\r\n$04\r\nPING\r\n":            harness.ProtocolError + "invalid bulk length",
	"*1\r\n$536870913\r\n":             harness.ProtocolError + "invalid bulk length",
	"*1\r\n$9223372036854775807\r\n":   harness.ProtocolError + "invalid bulk length",
	"ECHO \"a\r\n":                     harness.ProtocolError + "unbalanced quotes in request",
	"ECHO 'a'b\r\n":                    harness.ProtocolError + "unbalanced quotes in request",
	strings.Repeat("x", 100_000):       harness.ProtocolError + "too big inline request",
	"*" + strings.Repeat("1", 100_000): harness.ProtocolError + "too big mbulk count string",

	"*0\r\n*-5\r\n\r\n  \n":              "+PONG",
	"echo \"a\\x41\\n\"\nECHO 'b c'\r\n": `"aA\n"; "b c"; +PONG`,
	"*1\r\n$4\r\nPINGxx":                 "+PONG; +PONG",
	"QUIT\r\n":                           "+OK",
}

func checkRawExchanges(t *testing.T, address string) {
	bystander := harness.Connect(t, address)
	for input, want := range rawExchanges {
		if got := harness.Exchange(t, address, "ECHO before\r\n"+input+"PING\r\n"); got != `"before"; `+want {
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
	rng := rand.New(rand.NewPCG(*workload.Seed, 0))
	parts := []string{"*", "$", "*1\r\n", "*2\r\n$4\r\nECHO\r\n", "$1\r\n", "$4\r\nPING\r\n", "ECHO ", "ECHO ", "0", "1", "-", "a",
		"\r\n", "\r\n", "\r", "\n", " ", "\t", "\v", "\"", "'", "\\", "\\x4", "\xff"}
	for range *workload.CommandCount / 30 {
		input := randomText(rng, 12, parts) + "\r\n"
		if got, want := harness.Exchange(t, cairn, input), harness.Exchange(t, redis, input); got != want {
			t.Fatalf("%q:\n got %q\nwant %q", input, got, want)
		}
	}
}

func TestAProtocolErrorClosesTheConnection(t *testing.T) {
	cairn := harness.StartEmbedded(t)
	client := cairn.Connect()
	harness.SendRaw(t, client, "SET before 1\r\n*x\r\nSET after 1\r\n")
	if got := harness.RepliesUntilClosed(t, client); got != "+OK; "+harness.ProtocolError+"invalid multibulk length" {
		t.Errorf("got %s", got)
	}
	cairn.Connect().Expect(`["before"]`, "KEYS", "*")
}

func TestHTTPRunsNoCommands(t *testing.T) {
	cairn := harness.StartEmbedded(t)
	harness.Exchange(t, cairn.Address(), "POST / HTTP/1.1\r\n\r\nSET k 1\r\n")
	harness.Exchange(t, cairn.Address(), "PUT / HTTP/1.1\r\nHost: localhost\r\n\r\nSET k 1\r\n")
	cairn.Connect().Expect("0", "DBSIZE")
}

func TestAHalfClosedConnectionGetsAllReplies(t *testing.T) {
	for _, address := range []string{harness.StartEmbedded(t).Address(), harness.StartBinary(t, harness.TempDir(t)).Address} {
		client, value := harness.Connect(t, address), strings.Repeat("v", 1<<20)
		client.Must("SET", "k", value)
		harness.SendRaw(t, client, strings.Repeat("GET k\r\n", 20)+"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$9\r\ncut")
		harness.CloseWrite(client)
		for range 20 {
			if client.Receive().Text != value {
				t.Fatal("a wrong value")
			}
		}
		if rest := harness.RepliesUntilClosed(t, client); rest != "" || harness.Connect(t, address).Must("GET", "k").Text != value {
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
	harness.SendRaw(t, client, string(pipeline))
	for i := range commands {
		if client.Receive().Text != message(i) {
			t.Fatalf("reply %d is wrong", i)
		}
	}
	harness.Eventually(t, "the replies' memory is free", func() bool { return client.Info("mem_large_replies") == "0" })
}
