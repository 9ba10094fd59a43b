package migration

import (
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"

	"cairn/server"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

func TestMigrateAnswersAsRedis(t *testing.T) {
	// A line is for the source, for the target after ">", or the rest of a MIGRATE after "m".
	const script = `
		m k 0 5000 | m k x 5000 | m k 0 x | m k 0 5000 BAD | m k 0 5000 AUTH | m k 0 5000 AUTH2 u | m k 0 5000 KEYS a | m "" 0 5000 KEYS
		set k v ex 1000 | m k 0 -1 COPY | get k | > get k | > persist k | m k 0 5000 | get k | m k 0 5000 replace | exists k | > persist k
		rpush l a b | hset h f v g w | hexpire h 1000 FIELDS 1 f | zadd z 1 a | sadd s a | xadd x 1-1 f v | xgroup create x g 0 | set "" e
		m l 99 5000 COPY AUTH wrong | > flushall | > select 3 | > set s taken | m "" 3 5000 KEYS l h missing s z x | exists l h z x | exists s
		> lrange l 0 -1 | > hgetall h | > hpersist h FIELDS 2 f g | > zrange z 0 -1 withscores | > xinfo groups x | > get s
		m "" 3 5000 | > get "" | > config set requirepass secret | > acl setuser u on >p +@all ~*
		m s 4 5000 AUTH wrong COPY | m s 5 5000 AUTH secret COPY | m s 6 5000 AUTH2 u p | dbsize
		command getkeys migrate h p "" 0 0 auth keys keys a b | command getkeys migrate h p k 0 0 keys a | command getkeysandflags migrate h p k 0 0`
	run := func(source *harness.Client, targetAddress string) (replies []string) {
		target := harness.Connect(t, targetAddress)
		for line := range strings.FieldsFuncSeq(script, func(r rune) bool { return r == '|' || r == '\n' }) {
			client, args := source, workload.WordsOf(line)
			switch args[0] {
			case ">":
				client, args = target, args[1:]
			case "m":
				args = workload.MigrateTo(targetAddress, strings.TrimSpace(line)[2:])
			}
			replies = append(replies, line+": "+client.Do(args...).String())
		}
		return replies
	}
	want := run(harness.Connect(t, harness.StartRedis(t).Address), harness.StartRedis(t).Address)
	for _, target := range []string{harness.StartRedis(t).Address, harness.StartBinary(t, harness.TempDir(t)).Address} {
		for i, got := range run(harness.StartEmbedded(t).Connect(), target) {
			if got != want[i] {
				t.Errorf("\n got %s\nwant %s", got, want[i])
			}
		}
	}
}

func TestMigrateStreamsLongValues(t *testing.T) {
	address := harness.StartBinary(t, harness.TempDir(t), "--proto-max-bulk-len", "1mb", "--client-query-buffer-limit", "1mb").Address
	target := harness.Connect(t, address)
	source := harness.StartEmbedded(t, func(o *server.Options) { o.Config.MaxMemory = harness.TinyMemory }).Connect()
	noise, piece := rand.NewChaCha8([32]byte{}), make([]byte, 100_000)
	for range 30 {
		_, _ = noise.Read(piece)
		source.Must("APPEND", "text", string(piece))
		source.Must("RPUSH", "list", string(piece), "short")
	}
	source.Must("SET", "short", "v")
	source.Must("EXPIRE", "list", "1000")
	text, list := source.Must("GET", "text").String(), source.Must("LRANGE", "list", "0", "-1").String()
	source.Expect("+OK", workload.MigrateTo(address, `"" 0 30000 KEYS text short list text`)...)
	source.Expect("0", "DBSIZE")
	target.Expect(text, "GET", "text")
	target.Expect(list, "LRANGE", "list", "0", "-1")
	target.Expect("1", "PERSIST", "list")
	target.Expect(`"v"`, "GET", "short")

	payload := target.Must("DUMP", "short").Text
	target.Expect("+OK", "CAIRN.PART", payload[:len(payload)-1]+string(payload[len(payload)-1]^1))
	target.Expect("-ERR DUMP payload version or checksum are wrong", "RESTORE", "damaged", "0", "")
}

// slowTarget accepts one MIGRATE as a Redis would, and returns once it has the
// RESTORE. The test then answers it, or hangs up.
func slowTarget(t *testing.T, source *harness.Client, rest string) *harness.Conn {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	source.Send(workload.MigrateTo(listener.Addr().String(), rest)...)
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = accepted.Close() })
	for conn := harness.Wrap(accepted); ; {
		request, err := conn.Receive()
		if err != nil {
			t.Fatal(err)
		}
		switch request.Items[0].Text {
		case "RESTORE":
			return conn
		case "CAIRN.PART":
			answerAsTarget(t, conn, "-ERR unknown command")
		default:
			answerAsTarget(t, conn, "+OK")
		}
	}
}

func answerAsTarget(t *testing.T, conn *harness.Conn, line string) {
	t.Helper()
	if _, err := conn.Write([]byte(line + "\r\n")); err != nil {
		t.Fatal(err)
	}
}

func TestWritersWaitForAMigratingKey(t *testing.T) {
	s := harness.StartEmbedded(t)
	mover, reader, plain, queued, scripted, blocked := s.Connect(), s.Connect(), s.Connect(), s.Connect(), s.Connect(), s.Connect()
	mover.Must("RPUSH", "k", "old")
	blocked.Send("BLMOVE", "feed", "k", "LEFT", "RIGHT", "0")
	harness.Eventually(t, "the client blocks", func() bool { return reader.Info("blocked_clients") == "1" })
	target := slowTarget(t, mover, "k 0 60000")

	plain.Send("RPUSH", "k", "plain")
	queued.Must("MULTI")
	queued.Must("RPUSH", "k", "queued")
	queued.Send("EXEC")
	scripted.Send("EVAL", "redis.call('incr', 'runs') redis.call('rpush', 'k', 'scripted')", "0")
	reader.Must("RPUSH", "feed", "blocked")
	reader.Expect(`["old"]`, "LRANGE", "k", "0", "-1")
	reader.Expect("1", "DEL", "feed", "other", "feed")
	reader.Must("RPUSH", "feed", "blocked")

	answerAsTarget(t, target, "+OK")
	harness.ExpectNext(t, mover, "+OK")
	for _, writer := range []*harness.Client{plain, queued, scripted, blocked} {
		if reply := writer.Receive(); reply.IsError() {
			t.Error(reply)
		}
	}
	reader.Expect(`["blocked", "plain", "queued", "scripted"]`, "SORT", "k", "ALPHA")
	reader.Expect(`"1"`, "GET", "runs")
}

func TestAFailedMigrateKeepsItsKey(t *testing.T) {
	source := harness.StartEmbedded(t).Connect()
	source.Must("SET", "k", "1")
	const lost = "-IOERR error or timeout reading to target instance"
	_ = slowTarget(t, source, "k 0 60000").Close()
	harness.ExpectNext(t, source, lost)
	answerAsTarget(t, slowTarget(t, source, "k 0 60000"), "HTTP/1.1 200 OK")
	harness.ExpectNext(t, source, lost)

	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = silent.Close() }()
	if reply := source.Do(workload.MigrateTo(silent.Addr().String(), "k 0 100")...); !strings.HasPrefix(reply.Text, "IOERR") {
		t.Errorf("a silent target gave %s", reply)
	}
	source.Must("MULTI")
	source.Must(workload.MigrateTo(silent.Addr().String(), "k 0 100")...)
	if reply := source.Must("EXEC").Items[0]; !strings.Contains(reply.Text, "not allowed in a transaction") {
		t.Errorf("within EXEC it gave %s", reply)
	}
	source.Expect("2", "INCR", "k")
}

func TestMigrateUsesTLS(t *testing.T) {
	target := harness.StartTLS(t)
	for authority, want := range map[*harness.Identity]string{
		target.Authority: "+OK", harness.IssueCertificate(t, "stranger", nil): "-IOERR error or timeout connecting to the client",
	} {
		source := harness.StartEmbedded(t, func(o *server.Options) {
			o.Config.Cluster.TLS, o.Config.TLS = true, target.Options.Config.TLS
			o.Config.TLS.Port, o.Config.TLS.CACertFile = 0, authority.CertFile
		}).Connect()
		source.Must("SET", "k", want)
		source.Expect(want, workload.MigrateTo("127.0.0.1:"+target.Port, "k 0 60000")...)
	}
	target.Admin.Expect(`"+OK"`, "GET", "k")
}

func TestMigrateHidesItsCredentials(t *testing.T) {
	client := harness.StartEmbedded(t).Connect()
	client.Must("CONFIG", "SET", "slowlog-log-slower-than", "0")
	client.Expect("+NOKEY", workload.WordsOf(`MIGRATE host port "" 0 1 AUTH keys AUTH2 auth secret KEYS auth k`)...)
	want := workload.WordsOf(`MIGRATE host port "" 0 1 AUTH (redacted) AUTH2 (redacted) (redacted) KEYS auth k`)
	if got := client.Must("SLOWLOG", "GET", "1").Items[0].Items[3].Texts(); !slices.Equal(got, want) {
		t.Errorf("the slow log has %q", got)
	}
}

func TestAStagedKeyCommitsOnce(t *testing.T) {
	bus := harness.UnusedPort(t)
	node := harness.Connect(t, harness.StartBinary(t, harness.TempDir(t), "--cluster-enabled", "yes", "--cluster-port", bus).Address)
	node.Do("CLUSTER", "ADDSLOTSRANGE", "0", "16383")
	harness.Eventually(t, "the node serves", func() bool { return !node.Do("SET", "k", "staged").IsError() })
	payload := node.Must("DUMP", "k").Text
	node.Must("DEL", "k")
	const unknown = "-ERR The key is not staged under this token"

	node.Expect("+OK", "CAIRN.STAGE", "k", "first", payload)
	node.Expect("+OK", "CAIRN.STAGE", "k", "second", payload)
	node.Expect("0", "DBSIZE")
	node.Expect(unknown, "CAIRN.COMMIT", "k", "first", "0")
	node.Expect("+OK", "CAIRN.COMMIT", "k", "second", "0")
	node.Expect("-1", "TTL", "k")
	node.Expect(`"staged"`, "GETSET", "k", "later")
	node.Expect(unknown, "CAIRN.COMMIT", "k", "second", "0", "REPLACE")

	node.Expect("+OK", "CAIRN.STAGE", "k", "third", payload)
	node.Expect("-BUSYKEY Target key name already exists.", "CAIRN.COMMIT", "k", "third", "0")
	node.Expect(unknown, "CAIRN.COMMIT", "k", "third", "0", "REPLACE")
	node.Expect(`"later"`, "GET", "k")

	node.Expect("+OK", "CAIRN.STAGE", "k", "nothing")
	node.Expect("+OK", "CAIRN.COMMIT", "k", "nothing", "0", "REPLACE")
	node.Expect("0", "EXISTS", "k")
}
