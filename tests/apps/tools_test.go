package apps

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cairn/tests/harness"
)

func TestRedisCLI(t *testing.T) {
	program, s := harness.Tool(t, "redis-cli"), startServer(t, "ERR", "readonly")
	cli := func(args ...string) *exec.Cmd {
		return command(t, s.address, program, append([]string{"-u", "redis://" + s.address}, args...)...)
	}
	var input []byte
	for n := range 3000 {
		id := strconv.Itoa(n)
		for _, args := range [][]string{
			{"SET", "key:" + id, id}, {"RPUSH", "list", id}, {"SADD", "set", id},
			{"HSET", "hash", id, id}, {"ZADD", "zset", id, id}, {"XADD", "stream", "*", "n", id},
		} {
			input = harness.AppendCommand(input, args...)
		}
	}
	pipe := cli("--pipe")
	pipe.Stdin = bytes.NewReader(input)
	expectLines(t, run(t, pipe), "errors: 0, replies: 18000$")

	keys := strings.Fields(run(t, cli("--scan", "--pattern", "key:1*")))
	slices.Sort(keys)
	expect(t, len(slices.Compact(keys)), 1111)

	expectLines(t, run(t, cli("--bigkeys")), "Sampled 3005 keys", "3000 strings with 10890 bytes", "1 lists with 3000 items",
		"1 sets with 3000 members", "1 hashs with 3000 fields", "1 zsets with 3000 members", "1 streams with 3000 entries")
	expectLines(t, run(t, cli("--memkeys")), "Sampled 3005 keys", `Biggest +hash found "hash" has \d{4,} bytes`)

	// --stat never ends, and writes its lines at once only to a terminal.
	stat := cli("--stat", "-i", "0.001")
	lines := bufio.NewScanner(must(stat.StdoutPipe()))
	expect(t, stat.Start(), nil)
	t.Cleanup(func() { _ = stat.Wait() }) // It has been killed.
	var output string
	for n := 0; n < 3 && lines.Scan(); n++ {
		output += lines.Text() + "\n"
	}
	expectLines(t, output, `3005 +[\d.]+[KMG] +\d+ +0 +\d{5} \(\+0\) +\d+`)
}

func awaitListener(t *testing.T, address string) {
	harness.Eventually(t, address+" listens", func() bool {
		conn, err := harness.Dial(address)
		return err == nil && conn.Close() == nil
	})
}

func TestPrometheusExporter(t *testing.T) {
	program, s := harness.OptionalTool(t, "prometheus-redis-exporter"), startServer(t, "WRONGTYPE", "pfcount")
	s.Must("SET", "visits", "42", "EX", "1000")
	s.Must("RPUSH", "jobs", "a", "b")
	s.Must("XADD", "work", "1-0", "job", "1")
	s.Must("XGROUP", "CREATE", "work", "crew", "0")
	s.Must("XREADGROUP", "GROUP", "crew", "w1", "STREAMS", "work", ">")
	address := "127.0.0.1:" + harness.UnusedPort(t)
	background(t, command(t, s.address, program, "-redis.addr", "redis://"+s.address, "-web.listen-address", address,
		"-check-keys", "visits,job*", "-check-streams", "work", "-count-keys", "db0=*s", "-export-client-list"))
	awaitListener(t, address)
	response := must(http.Get("http://" + address + "/metrics"))
	defer func() { _ = response.Body.Close() }()
	expectLines(t, string(must(io.ReadAll(response.Body))),
		"redis_up 1$", `redis_exporter_last_scrape_error{err=""} 0$`, `redis_instance_info{.*redis_version="8\.8\.`,
		`redis_db_keys{db="db0"} 3$`, `redis_db_keys_expiring{db="db0"} 1$`, `redis_commands_total{cmd="rpush"} 1$`,
		`redis_key_value{db="db0",key="visits"} 42$`, `redis_key_size{db="db0",key="jobs"} 2$`, `redis_keys_count{.*} 2$`,
		`redis_stream_group_messages_pending{.*} 1$`, "redis_connected_clients 2$", `redis_connected_clients_details{.*cmd="client\|list"`,
		"redis_memory_used_bytes [1-9]", "redis_config_maxmemory [1-9]", "redis_slowlog_length ", "redis_cpu_user_seconds_total ")
}

func TestTwemproxy(t *testing.T) {
	program, dir := harness.OptionalTool(t, "nutcracker"), harness.TempDir(t)
	first, second := startServer(t), startServer(t)
	socket, config := filepath.Join(dir, "socket"), filepath.Join(dir, "pool.yml")
	expect(t, os.WriteFile(config, fmt.Appendf(nil,
		"pool:\n  listen: %s\n  redis: true\n  hash: murmur\n  servers:\n    - %s:1 first\n    - %s:1 second\n",
		socket, first.address, second.address), 0o600), nil)
	background(t, command(t, first.address, program, "--conf-file", config, "--output", filepath.Join(dir, "log"),
		"--pid-file", filepath.Join(dir, "pid"), "--stats-addr", "127.0.0.1", "--stats-port", harness.UnusedPort(t)))
	awaitListener(t, socket)

	proxy := harness.Connect(t, socket)
	var keys, pairs []string
	for n := range 1000 {
		key := "key:" + strconv.Itoa(n)
		keys, pairs = append(keys, key), append(pairs, key, key)
	}
	proxy.Expect("+OK", append([]string{"MSET"}, pairs...)...)
	expect(t, proxy.Must(append([]string{"MGET"}, keys...)...).Texts(), keys)
	a, b := first.Must("DBSIZE").Int(), second.Must("DBSIZE").Int()
	if a == 0 || b == 0 || a+b != 1000 {
		t.Errorf("the servers hold %d and %d keys", a, b)
	}
	for _, key := range keys {
		proxy.Send("APPEND", key, "!")
	}
	for _, key := range keys {
		expect(t, proxy.Receive().Int(), int64(len(key)+1))
	}
	proxy.Expect("1000", append([]string{"DEL"}, keys...)...)
	proxy.Expect("2", "ZADD", "board", "1.5", "a", "2", "b")
	proxy.Expect(`["0", ["a", "1.5", "b", "2"]]`, "ZSCAN", "board", "0")
	proxy.Expect(`["b", "2"]`, "EVAL", "return redis.call('ZPOPMAX', KEYS[1])", "1", "board")
}
