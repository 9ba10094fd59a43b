package operating

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"cairn/server"
	"cairn/tests/harness"
)

func TestClientListDescribesConnections(t *testing.T) {
	cairn := harness.StartEmbedded(t)
	client, other := cairn.Connect(), cairn.Connect()
	harness.RequireMatch(t, `^id=\d+ addr=\S+:0 laddr=\S+:0 fd=\d+ name= age=\d+ idle=0 flags=U db=0 sub=0 psub=0 ssub=0 multi=-1 watch=0 qbuf=26 .* `+
		`cmd=client\|info user=default redir=-1 resp=2 .* tot-net-in=26 tot-net-out=0 tot-cmds=0 .*\n$`, client.Must("CLIENT", "INFO").Text)
	id := other.Must("CLIENT", "ID").Text
	harness.AttemptAll(other, "CLIENT SETNAME worker", "CLIENT NO-TOUCH on", "SELECT 2", "WATCH a b", "SET a 1", "MULTI", "GET a")
	harness.RequireMatch(t, `name=worker .* flags=xdUT db=2 .* multi=1 watch=2 .* cmd=get .* tot-cmds=7 `, client.Must("CLIENT", "LIST", "ID", id).Text)
	harness.AttemptAll(other, "RESET", "SUBSCRIBE news")
	harness.RequireMatch(t, `^id=`+id+` .* flags=PU db=0 sub=1 .*\n$`, client.Must("CLIENT", "LIST", "TYPE", "pubsub").Text)
}

func TestClientLineHasTheFieldsOfRedis(t *testing.T) {
	cairn, redis := harness.ConnectBoth(t)
	names := func(c *harness.Client) string {
		return regexp.MustCompile(`=\S*`).ReplaceAllString(c.Must("CLIENT", "INFO").Text, "")
	}
	if got, want := names(cairn), names(redis); got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestClientKill(t *testing.T) {
	cairn := harness.StartEmbedded(t)
	client, subscriber, blocked := cairn.Connect(), cairn.Connect(), cairn.Connect()
	subscriber.Must("SUBSCRIBE", "news")
	blocked.Send("BLPOP", "jobs", "0")
	harness.AwaitInfo(t, client, "blocked_clients", "1")
	client.Expect("1", "CLIENT", "KILL", "TYPE", "pubsub", "USER", "default")
	client.Expect("0", "PUBLISH", "news", "a")
	client.Expect("1", "CLIENT", "KILL", "LADDR", cairn.Address()+":0")
	client.Must("RPUSH", "jobs", "a")
	client.Expect("1", "LLEN", "jobs")
	client.Expect("1", "CLIENT", "KILL", "SKIPME", "no")
	for _, killed := range []*harness.Client{client, subscriber, blocked} {
		harness.ExpectDisconnected(t, killed)
	}
}

// TestClientsAreListedWhileTheyWork is for the race detector.
func TestClientsAreListedWhileTheyWork(t *testing.T) {
	cairn := harness.StartEmbedded(t)
	client, worker := cairn.Connect(), cairn.Connect()
	const rounds, round = 200, "CLIENT SETNAME a\r\nHELLO 3\r\nWATCH k\r\nMULTI\r\nINCR k\r\nEXEC\r\nRESET\r\n"
	for range rounds {
		if _, err := worker.Conn.Write([]byte(round)); err != nil {
			t.Fatal(err)
		}
		harness.AttemptAll(client, "CLIENT LIST", "CLIENT PAUSE 1000 WRITE", "INFO clients", "CLIENT UNPAUSE")
	}
	for range rounds * strings.Count(round, "\n") {
		worker.Receive()
	}
	client.Expect(`"200"`, "GET", "k")
}

func TestPause(t *testing.T) {
	cairn := harness.StartEmbedded(t)
	client, pipeliner, queuer, publisher, leaver := cairn.Connect(), cairn.Connect(), cairn.Connect(), cairn.Connect(), cairn.Connect()
	harness.AttemptAll(queuer, "MULTI", "INCR n")
	harness.AttemptAll(client, "MULTI", "SET brief 1 PX 20", "CLIENT PAUSE 600000 WRITE", "CLIENT PAUSE 1 WRITE", "EXEC")
	if _, err := pipeliner.Conn.Write([]byte("GET k\r\nSET k v\r\nGET k\r\n")); err != nil {
		t.Fatal(err)
	}
	if reply := pipeliner.Receive(); !reply.Null {
		t.Fatalf("the reply before the held command is %s", reply)
	}
	queuer.Send("EXEC")
	publisher.Send("PUBLISH", "news", "a")
	leaver.Send("SET", "left", "1")
	harness.AwaitInfo(t, client, "blocked_clients", "4")
	_ = leaver.Conn.Close()
	harness.AwaitInfo(t, client, "blocked_clients", "3")
	harness.Eventually(t, "the key's time is over", func() bool { return client.Must("GET", "brief").Null })
	client.Expect("1", "DBSIZE")
	client.Must("CLIENT", "UNPAUSE")
	got := []string{pipeliner.Receive().Text, pipeliner.Receive().Text, queuer.Receive().Items[0].Text, publisher.Receive().Text}
	harness.RequireMatch(t, "^OK v 1 0$", strings.Join(got, " "))
	client.Expect("0", "EXISTS", "left")
	harness.AwaitInfo(t, client, "expired_keys", "1")

	client.Must("CLIENT", "PAUSE", "30")
	client.Expect("+PONG", "PING")
	client.Must("CLIENT", "PAUSE", "600000", "WRITE")
	publisher.Send("SET", "late", "1")
	harness.AwaitInfo(t, client, "blocked_clients", "1")
	cairn.Restart()
	cairn.Connect().Expect("0", "EXISTS", "late")
}

func TestMonitor(t *testing.T) {
	cairn := harness.StartEmbedded(t)
	client, monitor := cairn.Connect(), cairn.Connect()
	monitor.Must("MONITOR")
	client.Must("set", "a b", "\"\r\n\xff")
	// CONFIG restarts the transaction, to hold the whole store.
	harness.AttemptAll(client, "AUTH me secret", "HELLO 2 AUTH me secret", "GET", "MULTI", "INCR n", "CONFIG GET port", "GET n", "EXEC", "PING")
	harness.RequireMonitored(t, monitor, `socket] "set" "a b" "\"\r\n\xff"`, `] "AUTH" "(redacted)" "(redacted)"`, `] "HELLO" "2" "AUTH" "(redacted)" "(redacted)"`,
		`] "MULTI"`, `] "INCR" "n"`, `] "GET" "n"`, `] "EXEC"`, `] "PING"`)
}

func TestMonitorShowsAScriptBeforeItsCommands(t *testing.T) {
	const script = "redis.call('set','a',1)redis.call('get','b')"
	cairn := harness.StartEmbedded(t)
	client, monitor := cairn.Connect(), cairn.Connect()
	monitor.Must("MONITOR")
	harness.AttemptAll(client, "EVAL "+script+" 0", "MULTI", "PING", "EVAL "+script+" 0", "EXEC")
	lines := []string{`socket] "EVAL" "` + script + `" "0"`, `lua] "set" "a" "1"`, `lua] "get" "b"`}
	harness.RequireMonitored(t, monitor, lines...)
	harness.RequireMonitored(t, monitor, `] "MULTI"`, `] "PING"`)
	harness.RequireMonitored(t, monitor, append(lines, `] "EXEC"`)...)
}

func TestRestartedStepsCountOnce(t *testing.T) {
	client := harness.StartEmbedded(t).Connect()
	harness.AttemptAll(client, "INCR n", "NOSUCH", "CONFIG SET slowlog-log-slower-than 0", "CONFIG RESETSTAT", "MULTI", "INCR n", "CONFIG GET port", "EXEC")
	harness.RequireMatch(t, `^calls=1,.*,slowlog_count=1,`, client.Info("cmdstat_incr"))
	harness.RequireMatch(t, "^0 2$", client.Info("total_error_replies")+" "+client.Info("rdb_changes_since_last_save"))
}

func TestSlowLog(t *testing.T) {
	client := harness.StartEmbedded(t).Connect()
	harness.AttemptAll(client, "CLIENT SETNAME me", "CONFIG SET slowlog-log-slower-than 0 slowlog-max-len 5 slowlog-entry-max-argc 7 slowlog-entry-max-string-len 12",
		"CONFIG SET REQUIREPAS secret masterauth two words", "ACL SETUSER me >secret", "RPUSH l 1234567890123 2 3 4 5 6", "BLPOP none 0.001", "CONFIG SET requirepass secret")
	var logged []string
	for _, entry := range client.Must("SLOWLOG", "GET", "-1").Items {
		logged = append(logged, entry.Items[0].Text+" "+strings.Join(entry.Items[3].Texts(), " ")+" by "+entry.Items[5].Text)
	}
	want := `5 CONFIG SET requirepass (redacted) by me
4 BLPOP none 0.001 by me
3 RPUSH l 123456789012... (1 more bytes) 2 3 4 ... (2 more arguments) by me
2 ACL SETUSER (redacted) (redacted) by me
1 CONFIG SET REQUIREPAS (redacted) masterauth (redacted) (redacted) by me`
	if got := strings.Join(logged, "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	harness.AttemptAll(client, "CONFIG SET slowlog-log-slower-than -1", "SLOWLOG RESET")
	client.Expect("0", "SLOWLOG", "LEN")
}

func TestLatency(t *testing.T) {
	client := harness.StartEmbedded(t, func(o *server.Options) { o.Config.EnableDebugCommand = "local" }).Connect()
	harness.RequireMatch(t, "disabled", client.Must("LATENCY", "DOCTOR").Text)
	harness.AttemptAll(client, "CONFIG SET latency-monitor-threshold 20 latency-tracking-info-percentiles 50", "DEBUG SLEEP 0.03")
	harness.RequireMatch(t, `^command - high \d+ ms, low \d+ ms`, client.Must("LATENCY", "GRAPH", "command").Text)
	harness.RequireMatch(t, "SLOWLOG GET", client.Must("LATENCY", "DOCTOR").Text)
	if longest := client.Must("LATENCY", "LATEST").Items[0].Items[3].Int(); longest < 30 {
		t.Errorf("a sleep of 30 ms took %d", longest)
	}
	median, _ := strconv.ParseFloat(strings.TrimPrefix(client.Info("latency_percentiles_usec_debug"), "p50="), 64)
	histogram := client.Must("LATENCY", "HISTOGRAM", "debug", "DEBUG", "nosuch")
	bucket := histogram.Items[1].Items[3]
	if len(histogram.Items) != 2 || median < 30000 || float64(bucket.Items[0].Int()+1) < median || bucket.Items[1].Int() != 1 {
		t.Errorf("the median is %v, and the histogram %s", median, histogram)
	}
	client.Expect("1", "LATENCY", "RESET", "command", "nosuch")
	harness.RequireMatch(t, "^ERR unknown subcommand", client.Do("DEBUG", "SEGFAULT").Text)
}

func TestSizesAndEncodings(t *testing.T) {
	client := harness.StartEmbedded(t).Connect()
	push := []string{"RPUSH", "list"}
	for range 2000 {
		push = append(push, strings.Repeat("v", 100))
	}
	client.Must(push...)
	client.Expect(`"quicklist"`, "OBJECT", "ENCODING", "list")
	client.Must("SET", "long", strings.Repeat("v", 100_000))
	client.Must("HSET", "wide", "f", strings.Repeat("v", 5000))
	harness.AttemptAll(client, "SET short "+strings.Repeat("v", 100), "SETRANGE sparse 100000000 v")
	for key, bounds := range map[string][2]int64{
		"list": {200_000, 220_000}, "long": {100_000, 110_000}, "wide": {5000, 5100}, "short": {100, 130}, "sparse": {1, 200_000},
	} {
		for _, samples := range []string{"5", "0", "9223372036854775807"} {
			if size := client.Must("MEMORY", "USAGE", key, "SAMPLES", samples).Int(); size < bounds[0] || size > bounds[1] {
				t.Errorf("%s takes %d bytes by %s samples, want within %d", key, size, samples, bounds)
			}
		}
	}
}

func TestReportsAndRefusals(t *testing.T) {
	client := harness.StartEmbedded(t).Connect()
	client.Must("SET", "k", "v")
	for command, pattern := range map[string]string{
		"MEMORY STATS": `"keys.count"\W+1\b`, "MEMORY DOCTOR": "maxmemory is 64 MB", "MEMORY MALLOC-STATS": `total:bytes \d+`, "MEMORY PURGE": `^\+OK`,
		"LOLWUT": `Redis ver\. 8\.8\.0`, "ROLE": `"master"`, "MODULE LIST": `^\W+$`, "OBJECT IDLETIME k": "^-ERR .* not tracked",
		"MODULE LOAD a": "^-ERR MODULE command not allowed", "MODULE LOADEX a": "^-ERR MODULE", "MODULE UNLOAD a": "^-ERR MODULE",
	} {
		harness.RequireMatch(t, pattern, client.Do(strings.Fields(command)...).String())
	}
}

func TestDebugObject(t *testing.T) {
	client := harness.StartEmbedded(t, func(o *server.Options) { o.Config.EnableDebugCommand = "local" }).Connect()
	client.Expect("-ERR no such key", "DEBUG", "OBJECT", "k")
	client.Must("SET", "k", "seven")
	const want = "+Value at:0x0 refcount:1 encoding:embstr serializedlength:6"
	client.Expect(want, "DEBUG", "OBJECT", "k")
	harness.AttemptAll(client, "MULTI", "DEBUG OBJECT k")
	client.Expect("["+want+"]", "EXEC")
}
