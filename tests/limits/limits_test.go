package limits

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"cairn/server"
	"cairn/tests/harness"
)

func TestBulkLimit(t *testing.T) {
	cairn := harness.StartEmbedded(t, func(o *server.Options) { o.Config.ProtoMaxBulkLen = 1 << 20 })
	cairn.Connect().Expect("+OK", "SET", "k", strings.Repeat("v", 1<<20))
	if got := harness.Exchange(t, cairn.Address(), "*2\r\n$4\r\nECHO\r\n$1048577\r\n"); got != harness.ProtocolError+"invalid bulk length" {
		t.Errorf("got %s", got)
	}
}

func TestQueryBufferLimit(t *testing.T) {
	cairn := harness.StartEmbedded(t, func(o *server.Options) { o.Config.ClientQueryBufferLimit = 1 << 20 })
	for _, input := range []string{
		string(harness.AppendCommand(nil, "SET", "k", strings.Repeat("v", 3<<20))),
		string(harness.AppendCommand(nil, "SET", "k", strings.Repeat("v", 1<<20+1))),
		"*1000000\r\n" + strings.Repeat("$0\r\n\r\n", 100_000),
	} {
		if got := harness.Exchange(t, cairn.Address(), input); !strings.Contains(got, "client-query-buffer-limit") {
			t.Errorf("%.30q of %d bytes: got %s", input, len(input), got)
		}
	}
	// The limit is on one request, not on a pipeline.
	pipeline := strings.Repeat(string(harness.AppendCommand(nil, "GET", strings.Repeat("k", 1000))), 3000)
	if got := strings.Count(harness.Exchange(t, cairn.Address(), pipeline), "nil"); got != 3000 {
		t.Errorf("%d replies to a long pipeline", got)
	}
	client := cairn.Connect()
	client.Expect("0", "DBSIZE")
	if got := client.Info("client_query_buffer_limit_disconnections"); got != "3" {
		t.Errorf("%s disconnections were counted", got)
	}
}

func TestMaxClients(t *testing.T) {
	cairn := harness.StartEmbedded(t, func(o *server.Options) { o.Config.MaxClients = 2 })
	first, second := cairn.Connect(), cairn.Connect()
	second.Must("PING")
	if got := harness.RepliesUntilClosed(t, cairn.Connect()); got != "-ERR max number of clients reached" {
		t.Errorf("got %s", got)
	}
	second.Must("QUIT")
	harness.RepliesUntilClosed(t, second)
	cairn.Connect().Must("PING")
	if got := first.Info("rejected_connections"); got != "1" {
		t.Errorf("%s rejections were counted", got)
	}
}

func TestIdleClientsTimeOut(t *testing.T) {
	t.Parallel()
	cairn := harness.StartEmbedded(t, func(o *server.Options) { o.Config.Timeout = time.Second })
	idle, notReading, busy := cairn.Connect(), cairn.Connect(), cairn.Connect()
	idle.Must("PING")
	notReading.Send("ECHO", strings.Repeat("v", 4<<20))
	harness.Eventually(t, "only the busy client is left", func() bool { return busy.Info("connected_clients") == "1" })
	if got := harness.RepliesUntilClosed(t, idle); got != "" {
		t.Errorf("got %s", got)
	}
}

func liveHeapBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAnnouncedLengthsTakeNoMemory(t *testing.T) {
	cairn := harness.StartEmbedded(t)
	watcher, before := cairn.Connect(), liveHeapBytes()
	for range 4 {
		client := cairn.Connect()
		harness.SendRaw(t, client, "PING\r\n*2147483647\r\n$536870912\r\nabc")
		client.Receive()
		harness.SendRaw(t, client, "def")
	}
	watcher.Must("PING")
	if grown := liveHeapBytes() - before; grown > 16<<20 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
}

func openFiles(t *testing.T) int {
	entries, err := os.ReadDir("/dev/fd")
	if err != nil {
		t.Skip(err)
	}
	return len(entries)
}

func TestUnreadRepliesTakeLittleMemoryAndFewFiles(t *testing.T) {
	cairn := harness.StartEmbedded(t, func(o *server.Options) { o.Config.MaxMemory = harness.TinyMemory })
	client, watcher, value := cairn.Connect(), cairn.Connect(), strings.Repeat("v", 200<<10)
	client.Must("SET", "k", value)
	const replies = 400
	heap, files := liveHeapBytes(), openFiles(t)
	harness.SendRaw(t, client, strings.Repeat("GET k\r\n", replies)+"SET done 1\r\n")
	harness.Eventually(t, "all commands have run", func() bool { return !watcher.Must("GET", "done").Null })
	if heap, files = liveHeapBytes()-heap, openFiles(t)-files; heap > 16<<20 || files > 20 {
		t.Errorf("unread replies take %d bytes and %d files", heap, files)
	}
	for i := range replies {
		if client.Receive().Text != value {
			t.Fatalf("reply %d is wrong", i)
		}
	}
}

func TestAHugeReplyIsNotBuiltInMemory(t *testing.T) {
	cairn := harness.StartEmbedded(t)
	client, watcher, member := cairn.Connect(), cairn.Connect(), strings.Repeat("m", 500)
	client.Must("SADD", "s", member)
	const count = 200_000
	before := liveHeapBytes()
	client.Send("SRANDMEMBER", "s", strconv.Itoa(-count))
	harness.Eventually(t, "the reply is on its way", func() bool {
		return strings.HasPrefix(watcher.Info("cmdstat_srandmember"), "calls=1,")
	})
	if grown := liveHeapBytes() - before; grown > 16<<20 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
	watcher.Expect("1", "SADD", "s", "the key is not locked meanwhile")
	reply := client.Receive()
	if got := fmt.Sprint(len(reply.Items), reply.Items[count-1].Text); got != fmt.Sprint(count, member) {
		t.Errorf("got %.50s", got)
	}
}

func TestSimpleCommandsAllocateNothing(t *testing.T) {
	client := harness.StartEmbedded(t).Connect()
	client.Must("SET", "k", "v")
	const rounds = 500
	request := []byte(strings.Repeat(string(harness.AppendCommand(harness.AppendCommand(nil, "PING"), "GET", "k")), rounds))
	replies := make([]byte, rounds*len("+PONG\r\n$1\r\nv\r\n"))
	allocations := testing.AllocsPerRun(20, func() {
		_, writeErr := client.Conn.Write(request)
		if _, err := io.ReadFull(client.Conn.Conn, replies); err != nil || writeErr != nil {
			t.Fatal(err, writeErr)
		}
	})
	if allocations > rounds/10 { // The background workers allocate a little.
		t.Errorf("%v allocations for %d commands", allocations, 2*rounds)
	}
}
