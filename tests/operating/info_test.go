package operating

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cairn/server/version"
	"cairn/tests/harness"
)

func TestInfoSections(t *testing.T) {
	const usual = "Server Clients Memory Persistence Storage Stats Replication CPU Modules Errorstats Cluster Keyspace"
	all := strings.Replace(usual, "Errorstats", "Commandstats Errorstats Latencystats", 1)
	client := harness.StartEmbedded(t).Connect()
	layout := regexp.MustCompile(`^(# \w+\r\n([\w|]+:[^\r\n]*\r\n)*(\r\n|$))*$`)
	for names, want := range map[string]string{
		"": usual, "default": usual, "ALL": all, "everything": all, "default commandstats latencystats": all,
		"cpu": "CPU", "KEYSPACE server server": "Server Keyspace", "nosuch": "", "nosuch stats": "Stats",
	} {
		text := client.Must(strings.Fields("INFO " + names)...).Text
		var titles []string
		for _, match := range regexp.MustCompile(`# (\w+)`).FindAllStringSubmatch(text, -1) {
			titles = append(titles, match[1])
		}
		if got := strings.Join(titles, " "); got != want || !layout.MatchString(text) || strings.HasSuffix(text, "\n\r\n") {
			t.Errorf("INFO %s: want the sections %s, got\n%s", names, want, text)
		}
	}
	client.Must("HELLO", "3")
	client.Expect(`="txt:# Cluster\r\ncluster_enabled:0\r\n"`, "INFO", "cluster")
}

func TestInfoCounts(t *testing.T) {
	cairn := harness.StartEmbedded(t)
	client := cairn.Connect()
	var pipeline []byte
	commands := []string{"SET a 1", "SELECT 3", "SET a 1", "SET b 2", "GET a", "GET a", "GET c", "GET", "SELECT 99", "NOSUCH", "HELLO 4"}
	for _, command := range append(commands, "INFO all") {
		pipeline = harness.AppendCommand(pipeline, strings.Fields(command)...)
	}
	if _, err := client.Conn.Write(pipeline); err != nil {
		t.Fatal(err)
	}
	for range commands {
		client.Receive()
	}
	text := client.Receive().Text
	for _, line := range []string{
		"redis_version:8.8.0", "cairn_version:" + version.Cairn, "run_id:[0-9a-f]{40}", "master_replid:[0-9a-f]{40}",
		"connected_clients:1", "total_connections_received:1", "total_commands_processed:9",
		"total_net_input_bytes:" + strconv.Itoa(len(pipeline)), "keyspace_hits:2", "keyspace_misses:1",
		"total_error_replies:4", "errorstat_ERR:count=3", "errorstat_NOPROTO:count=1",
		`cmdstat_get:calls=3,usec=\d+,usec_per_call=\d+\.\d\d,rejected_calls=1,failed_calls=0`,
		"cmdstat_select:calls=2,.*,rejected_calls=0,failed_calls=1",
		"db0:keys=1,expires=0,avg_ttl=0,subexpiry=0\r\ndb3:keys=2,expires=0,avg_ttl=0,subexpiry=0",
		"maxmemory:67108864", "maxmemory_human:64.00M", `used_memory:[1-9]\d+`, `log_end:[1-9]\d*`,
	} {
		if !regexp.MustCompile("\n" + line + "\r\n").MatchString(text) {
			t.Errorf("no line %s in\n%s", line, text)
		}
	}
	before := client.Info("run_id")
	if cairn.Restart(); cairn.Connect().Info("run_id") == before {
		t.Error("run_id outlived a restart")
	}
}

// TestInfoUsesRedisNames keeps a misspelt field from passing as one of cairn's own.
func TestInfoUsesRedisNames(t *testing.T) {
	own := []string{"cairn_version", "go_version", "mem_go_runtime", "mem_large_replies", "in_sync_replicas", "in_sync_drops", "watched_by_sentinel",
		"connected_redis_replicas"}
	redis := harness.Connect(t, harness.StartRedis(t, "--appendonly", "yes").Address).Must("INFO").Text
	client := harness.StartEmbedded(t).Connect()
	storage := client.Must("INFO", "storage").Text
	for _, match := range regexp.MustCompile(`\n(\w+):`).FindAllStringSubmatch(client.Must("INFO").Text, -1) {
		if !strings.Contains(redis+storage, match[0]) && !slices.Contains(own, match[1]) {
			t.Errorf("Redis has no field %s", match[1])
		}
	}
}
