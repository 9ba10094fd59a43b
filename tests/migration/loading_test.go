package migration

import (
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"cairn/conf"
	"cairn/server"
	"cairn/storage"
	"cairn/tests/harness"
	"cairn/tests/peers"
)

const errLoading = "-LOADING Redis is loading the dataset in memory"

// heldImport is a server whose first start reads its snapshot from a pipe, and so waits for the test.
type heldImport struct {
	t       *testing.T
	config  *conf.Config
	pipe    *os.File
	rest    string
	started chan error
	server  *server.Server // Once started has given nil.
}

// startHeldImport returns when the server has been sent the first 20 bytes of a snapshot with the key k.
func startHeldImport(t *testing.T, settings ...string) *heldImport {
	file, dir := snapshotAfter(t, "SET k v"), harness.TempDir(t)
	path := filepath.Join(dir, "dump.rdb")
	config, _, err := conf.Load(append([]string{"--dir", dir, "--maxmemory", "64mb", "--bind", "127.0.0.1", "--port", harness.UnusedPort(t)}, settings...), nil)
	if err != nil {
		t.Fatal(err)
	}
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	h := &heldImport{t: t, config: config, rest: file[20:], started: make(chan error, 1)}
	h.pipe = harness.OrFail(os.OpenFile(path, os.O_RDWR, 0))(t)
	harness.OrFail(io.WriteString(h.pipe, file[:20]))(t)
	go func() {
		var err error
		h.server, err = server.Start(server.Options{Config: config, Log: slog.New(slog.DiscardHandler)})
		h.started <- err
	}()
	harness.Eventually(t, "the server has read the first bytes", func() bool {
		conn, err := harness.Dial(h.address())
		if err != nil {
			return false
		}
		defer func() { _ = conn.Close() }()
		_, _ = conn.Do("AUTH", "secret") // It may need none.
		info, _ := conn.Do("INFO", "persistence")
		return strings.Contains(info.Text, "loading_loaded_bytes:20\r")
	})
	return h
}

func (h *heldImport) address() string { return "127.0.0.1:" + strconv.Itoa(h.config.Port) }

// end sends the rest, and returns how the start has ended.
func (h *heldImport) end() error {
	harness.OrFail(io.WriteString(h.pipe, h.rest))(h.t)
	if err := h.pipe.Close(); err != nil {
		h.t.Fatal(err)
	}
	err := <-h.started
	if err == nil {
		h.t.Cleanup(func() {
			h.server.Shutdown()
			if err := h.server.Wait(); err != nil {
				h.t.Error(err)
			}
			harness.CheckDir(h.t, h.config.Dir)
		})
	}
	return err
}

func (h *heldImport) mustEnd() {
	if err := h.end(); err != nil {
		h.t.Fatal(err)
	}
}

func TestClientsAreAnsweredDuringAnImport(t *testing.T) {
	t.Parallel()
	metricsPort := harness.UnusedPort(t)
	h := startHeldImport(t, "--requirepass", "secret", "--metrics-port", metricsPort)
	c, subscriber := harness.Connect(t, h.address()), harness.Connect(t, h.address())
	harness.RequireError(t, c.Do("GET", "k"), "NOAUTH")
	harness.RunAll(t, c, "AUTH secret", "SELECT 0", "CONFIG SET timeout 1000", "CLIENT SETNAME early", "ROLE", "INFO everything")
	harness.RunAll(t, subscriber, "AUTH secret", "SUBSCRIBE news")
	for _, refused := range []string{"PING", "GET k", "SET k other", "EVAL return 0", "SAVE", "REPLICAOF NO ONE", "FLUSHALL"} {
		c.Expect(errLoading, strings.Fields(refused)...)
	}
	c.Expect("1", "PUBLISH", "news", "before")
	harness.ExpectInfo(t, c, "loading", "1")
	harness.RequireMatch(t, "^503.*\nloading", harness.HTTPGet(metricsPort, "/healthz"))
	if storage.HasData(storage.Options{Dir: h.config.Dir}) {
		t.Error("a crash now would leave an empty store")
	}

	h.mustEnd()
	c.Expect("2", "APPEND", "k", "w")
	c.Expect("1", "PUBLISH", "news", "after")
	harness.ExpectNext(t, subscriber, `["message", "news", "before"]`, `["message", "news", "after"]`)
	c.Expect(`["timeout", "1000"]`, "CONFIG", "GET", "timeout")
	harness.ExpectInfo(t, c, "loading", "0")
	harness.ExpectInfo(t, c, "rdb_last_load_keys_loaded", "1")
	harness.RequireMatch(t, "^200", harness.HTTPGet(metricsPort, "/healthz"))
}

func TestShutdownDuringAnImportKeepsNothing(t *testing.T) {
	t.Parallel()
	h := startHeldImport(t)
	harness.Connect(t, h.address()).Must("CONFIG", "SET", "rdbcompression", "zstd") // A save would have a name of its own.
	watcher := harness.Connect(t, h.address())
	watcher.Must("ECHO", "admitted")
	harness.Connect(t, h.address()).Send("SHUTDOWN", "SAVE")
	harness.Eventually(t, "it is stopping", func() bool {
		info, err := watcher.Conn.Do("INFO", "commandstats")
		return err != nil || strings.Contains(info.Text, "cmdstat_shutdown:calls=1")
	})
	if err := h.end(); err == nil || storage.HasData(storage.Options{Dir: h.config.Dir}) {
		t.Fatalf("the start gave %v", err)
	}
	if saved, _ := filepath.Glob(filepath.Join(h.config.Dir, "*.zst")); len(saved) > 0 {
		t.Errorf("it has saved %s", saved)
	}
}

func TestClusterNodeImportsBeforeItJoins(t *testing.T) {
	t.Parallel()
	h := startHeldImport(t, "--cluster-enabled", "yes", "--cluster-port", harness.UnusedPort(t))
	c := harness.Connect(t, h.address())
	harness.RunAll(t, c, "CLUSTER INFO", "CLUSTER NODES", "CLUSTER SHARDS", "CLUSTER LINKS", "INFO everything", "PUBLISH news v", "CONFIG SET cluster-node-timeout 9000")
	c.Expect(errLoading, "CLUSTER", "ADDSLOTS", "1")
	h.mustEnd()
	c.Must("CLUSTER", "ADDSLOTSRANGE", "0", "16383")
	harness.AwaitClusterUp(t, c)
	c.Expect("2", "APPEND", "k", "w")
}

func TestReplicaImportsBeforeItConnects(t *testing.T) {
	t.Parallel()
	redis := peers.StartRedisPrimary(t, "redis-server")
	redis.Must("SET", "k", "newer")
	host, port, _ := strings.Cut(redis.Address, ":")
	h := startHeldImport(t, "--replicaof", host, port)
	c := harness.Connect(t, h.address())
	harness.ExpectInfo(t, c, "role", "slave")
	redis.RequireFullSyncs(0)
	h.mustEnd()
	redis.AwaitFollower()
	c.Expect(`"newer"`, "GET", "k")
}
