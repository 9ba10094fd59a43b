package commands

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"cairn/server"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

// SCAN must return every key that exists from its first call to its last, and none that never did meanwhile.
func TestScanReturnsEveryLastingKey(t *testing.T) {
	const keyCount, restartAtCall = 2000, 20
	cairn := harness.StartEmbedded(t, func(o *server.Options) {
		o.Config.MaxMemory, o.Config.RelaxedSync = harness.TinyMemory, true
	})
	client, value := cairn.Connect(), strings.Repeat("v", 500)
	unseen := map[string]bool{}
	for i := range keyCount {
		lasting, gone := fmt.Sprint(i, ":lasting"), fmt.Sprint(i, ":gone")
		client.Must("MSET", lasting, value, gone, value)
		client.Must("DEL", gone)
		unseen[lasting] = true
	}

	rng := rand.New(rand.NewPCG(*workload.Seed, 0))
	writer := cairn.Connect().Conn
	write := func() {
		for range 20 {
			n := rng.IntN(keyCount)
			for _, args := range [][]string{
				{"MSET", fmt.Sprint(n, ":lasting"), value, fmt.Sprint(n, ":passing"), value},
				{"DEL", fmt.Sprint(rng.IntN(keyCount), ":passing")},
			} {
				if reply, err := writer.Do(args...); err != nil || reply.IsError() {
					t.Errorf("%s: %s, %v", args[0], reply, err)
				}
			}
		}
	}

	for calls, cursor := 0, "0"; calls == 0 || cursor != "0"; calls++ {
		if calls == restartAtCall {
			cairn.Restart()
			client, writer = cairn.Connect(), cairn.Connect().Conn
		}
		var writing sync.WaitGroup
		writing.Go(write)
		reply := client.Must("SCAN", cursor, "COUNT", "40").Texts()
		writing.Wait()
		cursor = reply[0]
		for _, key := range reply[1:] {
			if delete(unseen, key); strings.HasSuffix(key, ":gone") {
				t.Fatalf("SCAN returned %s, which was deleted before it began", key)
			}
		}
	}
	if len(unseen) > 0 {
		t.Errorf("SCAN missed %d keys", len(unseen))
	}
}
