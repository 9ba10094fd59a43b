package limits

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"cairn/dump"
	"cairn/storage"
	"cairn/tests/harness"
	"cairn/tests/peers"
)

const nameRefusal = "the name of a new key may have at most 1048576 bytes"

var longestName, overlongName = strings.Repeat("n", storage.MaxNameBytes), strings.Repeat("n", storage.MaxNameBytes+1)

func TestNoCommandCreatesAnOverlongName(t *testing.T) {
	t.Parallel()
	client := harness.StartEmbedded(t).Connect()
	client.Must("SET", longestName, "v", "EX", "1000")
	client.Must("RPUSH", "list", "1")
	for _, args := range [][]string{
		{"SET", overlongName, "v"},
		{"MSET", "short", "v", overlongName, "v"},
		{"HSET", overlongName, "f", "v"},
		{"XGROUP", "CREATE", overlongName, "g", "$", "MKSTREAM"},
		{"BF.ADD", overlongName, "v"},
		{"RENAME", "list", overlongName},
		{"COPY", "list", overlongName},
		{"LMOVE", "list", overlongName, "LEFT", "LEFT"},
		{"SORT", "list", "STORE", overlongName},
		{"RESTORE", overlongName, "0", client.Must("DUMP", "list").Text},
		{"EVAL", "return redis.call('incr', ('n'):rep(ARGV[1]))", "0", strconv.Itoa(len(overlongName))},
	} {
		if reply := client.Do(args...); !reply.IsError() || !strings.HasPrefix(reply.Text, "ERR "+nameRefusal) {
			t.Errorf("%s: got %.200s", args[0], reply)
		}
	}
	client.Expect("nil", "GET", overlongName)
	client.Expect("0", "DEL", overlongName)
	client.Expect(`["1"]`, "LRANGE", "list", "0", "-1")
	client.Expect("2", "DBSIZE")
}

func TestAnOverlongNameInRedisIsNamedAndNotSkipped(t *testing.T) {
	t.Parallel()
	redis, _, follower := peers.StartFollowing(t)
	redis.Must("SET", overlongName, "v")
	peers.AwaitFollowerInfo(t, follower, "master_link_stopped", nameRefusal)
	file := harness.SavedFile(redis.Client)
	newcomer := harness.StartEmbedded(t).Connect()
	redis.Lead(newcomer) // For it, the name is in the snapshot.
	peers.AwaitFollowerInfo(t, newcomer, "master_link_stopped", string(dump.ErrLongName))

	output, err := exec.Command(harness.Cairn(t), "import", file, "--dir", t.TempDir()).CombinedOutput()
	if err == nil || !strings.Contains(string(output), string(dump.ErrLongName)) || len(output) > 2000 {
		t.Errorf("the import ended with %v, and %d bytes: %.500s", err, len(output), output)
	}
}
