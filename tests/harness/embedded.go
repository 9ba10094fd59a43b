package harness

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"cairn/conf"
	"cairn/server"
	"cairn/storage"
	"cairn/types/kinds"
)

// TinyMemory is a budget far below what the binary accepts. With it a little
// data brings evictions, checkpoints and spills.
const TinyMemory = 1 << 20

// Embedded is a cairn within the test's process, on a Unix socket. That lets a
// test replace its disk and its clock.
type Embedded struct {
	Options server.Options
	t       testing.TB
	running *server.Server
}

// TempDir is like t.TempDir, but short enough for the path of a socket.
func TempDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "cairn")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// StartEmbedded starts a server, after letting adjust change its options. When
// the test ends, the server is stopped and its data is checked.
func StartEmbedded(t testing.TB, adjust ...func(*server.Options)) *Embedded {
	t.Helper()
	config := conf.Default()
	config.Dir, config.Port, config.MaxMemory = TempDir(t), 0, 64<<20
	config.UnixSocket = filepath.Join(config.Dir, "socket")
	log := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	e := &Embedded{Options: server.Options{Config: config, Log: log}, t: t}
	for _, f := range adjust {
		f(&e.Options)
	}
	e.Start()
	t.Cleanup(e.Stop)
	return e
}

// Address is the server's socket.
func (e *Embedded) Address() string { return e.Options.Config.UnixSocket }

// Connect opens a connection.
func (e *Embedded) Connect() *Client {
	e.t.Helper()
	return Connect(e.t, e.Address())
}

// Start starts a server that was stopped.
func (e *Embedded) Start() {
	e.t.Helper()
	var err error
	if e.running, err = server.Start(e.Options); err != nil {
		e.t.Fatal(err)
	}
}

// Stop shuts the server down, if it is running, and checks its data.
func (e *Embedded) Stop() {
	e.t.Helper()
	running := e.running
	if e.running = nil; running == nil {
		return
	}
	running.Shutdown()
	if err := running.Wait(); err != nil {
		e.t.Fatalf("stop: %v", err)
	}
	options := storage.Options{Dir: e.Options.Config.Dir, FS: e.Options.FS, Log: e.Options.Log}
	if _, err := storage.Check(options, kinds.Check); err != nil {
		e.t.Fatalf("check: %v", err)
	}
}

// Restart stops and starts the server, which ends its connections.
func (e *Embedded) Restart() {
	e.t.Helper()
	e.Stop()
	e.Start()
}

// StartIn starts an embedded server on the files in dir, and connects to it.
func StartIn(t *testing.T, dir string) *Client {
	t.Helper()
	return StartEmbedded(t, func(o *server.Options) { o.Config.Dir = dir }).Connect()
}

// ConnectBoth returns RESP3 connections to a new cairn and a new Redis.
func ConnectBoth(t *testing.T) (cairn, redis *Client) {
	redis = Connect(t, StartRedis(t).Address)
	cairn = StartEmbedded(t).Connect()
	cairn.Must("HELLO", "3")
	redis.Must("HELLO", "3")
	return cairn, redis
}
