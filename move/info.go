package move

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"cairn/remote"
)

// history says which stream a shard's keys came from. The target stores it as a place's History.
type history struct {
	// Node is the primary's id in its cluster, Run its process, and ID its replication id.
	Node, Run, ID string
	// Partial is set while the keys are not what the shard had at any offset, as during a snapshot.
	Partial bool
}

func (h history) encode() []byte {
	text, _ := json.Marshal(h) // Strings and a bool cannot fail.
	return text
}

func parseHistory(text string) (h history, err error) {
	if err := json.Unmarshal([]byte(text), &h); err != nil {
		return h, fmt.Errorf("the target's record of the move: %w", err)
	}
	return h, nil
}

// nodeInfo is what a node of the source says of itself.
type nodeInfo struct {
	history
	// formerID is the replication id that it had before a promotion or a restart.
	formerID  string
	isPrimary bool
	offset    int64
	// keys counts those of each database that has any.
	keys map[int]int64
}

// knows reports whether the node's data has come from a history, though it may lack the last of that.
func (n nodeInfo) knows(past history) bool {
	return past.ID != "" && (n.Run == past.Run || n.ID == past.ID || n.formerID == past.ID)
}

func (n nodeInfo) allKeys() (sum int64) {
	for _, keys := range n.keys {
		sum += keys
	}
	return sum
}

func askInfo(ctx context.Context, client *redis.Client) (nodeInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	sections, err := client.WithTimeout(askTimeout).InfoMap(ctx).Result()
	if err != nil {
		return nodeInfo{}, fmt.Errorf("%s: INFO: %w", client.Options().Addr, err)
	}
	if sections["Persistence"]["loading"] == "1" { // It has yet to read its replication id.
		return nodeInfo{}, fmt.Errorf("%s is loading its data", client.Options().Addr)
	}
	replication := sections["Replication"]
	info := nodeInfo{history: history{Run: sections["Server"]["run_id"], ID: replication["master_replid"]},
		formerID: replication["master_replid2"], isPrimary: replication["role"] == "master", keys: map[int]int64{}}
	for name, counts := range sections["Keyspace"] {
		var db int
		var keys int64
		if _, err := fmt.Sscanf(strings.TrimSpace(name+" "+counts), "db%d keys=%d", &db, &keys); err == nil {
			info.keys[db] = keys
		}
	}
	if info.offset, err = strconv.ParseInt(replication["master_repl_offset"], 10, 64); err != nil {
		return nodeInfo{}, fmt.Errorf("%s has no replication offset in its INFO", client.Options().Addr)
	}
	return info, nil
}

func askInfoOnce(ctx context.Context, server remote.Server) (nodeInfo, error) {
	client := server.Client()
	defer func() { _ = client.Close() }() // Nothing is left to send.
	return askInfo(ctx, client)
}
