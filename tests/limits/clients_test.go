package limits

import (
	"strconv"
	"strings"
	"testing"

	"cairn/server"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

func startWithClientMemory(t *testing.T, limit string) *harness.Embedded {
	t.Helper()
	return harness.StartEmbedded(t, func(o *server.Options) { o.Config.MaxMemoryClients = limit })
}

func TestGreedyClientsAreClosed(t *testing.T) {
	t.Parallel()
	const crowd = 40
	// Each holds 300 KB or more, so at most 14 fit, and one more if it is sending a request.
	name := strings.Repeat("n", 300<<10)
	for kind, input := range map[string][]byte{
		"half-sent": harness.AppendCommand(nil, "SET", "k", name+name)[:len(name)],
		"MULTI":     harness.AppendCommand([]byte("MULTI\r\n"), "SET", "k", name),
		"WATCH":     harness.AppendCommand(nil, "WATCH", name),
		"SUBSCRIBE": harness.AppendCommand(nil, "SUBSCRIBE", name),
	} {
		t.Run(kind, func(t *testing.T) {
			cairn := startWithClientMemory(t, "4194304")
			modest, exempt := cairn.Connect(), cairn.Connect()
			harness.AttemptAll(modest, "WATCH a")
			harness.AttemptAll(exempt, "CLIENT NO-EVICT ON", "WATCH "+name+name)
			for range crowd {
				_, _ = cairn.Connect().Conn.Write(input) // It may have been closed.
			}
			harness.Eventually(t, "the crowd has thinned", func() bool { return harness.InfoNumber(modest, "connected_clients") <= 2+15 })
			if evicted := harness.InfoNumber(modest, "evicted_clients"); evicted < crowd-15 || evicted == crowd {
				t.Errorf("%d clients were closed", evicted)
			}
			modest.Expect("+OK", "SET", "k", "v")
			exempt.Expect("+PONG", "PING")
		})
	}
}

func TestLargeRequestsInTurnCloseNoOne(t *testing.T) {
	t.Parallel()
	cairn := startWithClientMemory(t, "4194304")
	var clients []*harness.Client
	for range 30 {
		client := cairn.Connect()
		client.Must("SET", "k", workload.Noise(0, 500<<10))
		clients = append(clients, client)
	}
	clients[0].Must("SET", "k", workload.Noise(0, 20<<20))
	for _, client := range clients {
		client.Expect(strconv.Itoa(20<<20), "STRLEN", "k")
	}
}

func TestSlowReadersLeaveTheDiskToOthers(t *testing.T) {
	t.Parallel()
	const capacity = 100 << 20
	cairn, _ := harness.StartOnVolume(t, capacity, func(o *server.Options) { o.Config.MaxMemory = 32 << 20 })
	client, value := cairn.Connect(), workload.Noise(0, 3<<20)
	client.Must("SET", "large", value)
	for range 40 {
		slow := cairn.Connect()
		slow.Send("GET", "large")
		if _, err := slow.Conn.Read(make([]byte, 1)); err != nil {
			t.Fatal(err)
		}
		if client.Must("GET", "large").Text != value {
			t.Fatal("a wrong value")
		}
		harness.Eventually(t, "the files are within their share", func() bool { return harness.InfoNumber(client, "reply_file_bytes") <= capacity/3 })
	}
	client.Expect("+OK", "SET", "k", "v")
}
