package operating

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"cairn/server/version"
	"cairn/storage"
	"cairn/tests/harness"
)

func TestCLIStartErrors(t *testing.T) {
	harness.ExpectExit(t, 0, "cairn "+version.Cairn, "--version")
	harness.ExpectExit(t, 0, "cairn [file] [--name value ...]", "--help")

	file := filepath.Join(t.TempDir(), "bad.conf")
	harness.WriteFile(t, file, "port 0\nmaxmemroy 1gb\n")
	harness.ExpectExit(t, 1, file+`:2: "maxmemroy": unknown setting`, file)
	harness.ExpectExit(t, 1, "missing.conf: no such file", "missing.conf")
	harness.ExpectExit(t, 1, "at least 32mb", "--port", "0", "--maxmemory", "1mb")
	harness.ExpectExit(t, 1, "nothing to listen on", "--port", "0")
	harness.ExpectExit(t, 1, "not a directory", "--port", "0", "--dir", file)
	harness.ExpectExit(t, 1, `"logfile": there is no folder`, "--port", "0", "--logfile", "missing/log")
	harness.ExpectExit(t, 1, "no cairn data", "check")
	t.Setenv("CAIRN_LOGLEVEL", "loud")
	harness.ExpectExit(t, 1, "CAIRN_LOGLEVEL: ", "--port", "0")
}

func TestCLIGuardsItsDirectory(t *testing.T) {
	dir := harness.TempDir(t)
	p := harness.StartBinary(t, dir, "--pidfile", "pid")
	if info, err := os.Stat(filepath.Join(dir, storage.Folder)); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the data folder is not private: %v, %v", info, err)
	}
	second := []string{"--dir", dir, "--port", "0", "--unixsocket", "socket", "--pidfile", "pid"}
	harness.ExpectExit(t, 1, "is another cairn using it?", second...)
	harness.ExpectExit(t, 1, "is another cairn using it?", append(second, "--daemonize", "yes")...)
	harness.ExpectExit(t, 1, "is another cairn using it?", "check", "--dir", dir)
	if got := harness.FileText(t, dir, "pid"); got != strconv.Itoa(p.PID())+"\n" {
		t.Errorf("the pid file holds %q", got)
	}
	_, port, _ := strings.Cut(p.Address, ":")
	harness.ExpectExit(t, 1, "address already in use", "--bind", "127.0.0.1", "--port", port)
	harness.StopCleanly(t, p)

	harness.WriteFile(t, filepath.Join(dir, storage.Folder, "FORMAT"), "cairn standalone "+strconv.Itoa(int(storage.NewestFormat)+1)+"\n")
	harness.ExpectExit(t, 1, "upgrade cairn", second...)
}

func TestCLIStopsCleanlyOnSignals(t *testing.T) {
	dir := harness.TempDir(t)
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		p := harness.StartBinary(t, dir)
		if err := syscall.Kill(p.PID(), syscall.SIGHUP); err != nil {
			t.Fatal(err)
		}
		harness.Connect(t, p.Address).Must("SET", signal.String(), "v")
		if err := syscall.Kill(p.PID(), signal); err != nil {
			t.Fatal(err)
		}
		if err := p.Wait(); err != nil {
			t.Fatalf("%v: %v", signal, err)
		}
	}
	harness.ExpectExit(t, 0, "ok: 2 keys", "check", "--dir", dir)
}

func TestCLIDaemonize(t *testing.T) {
	dir := harness.TempDir(t)
	harness.ExpectExit(t, 0, "", "--daemonize", "yes", "--dir", dir, "--port", "0", "--unixsocket", "socket", "--pidfile", "pid", "--logfile", "log")
	pid, err := strconv.Atoi(strings.TrimSpace(harness.FileText(t, dir, "pid")))
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := syscall.Kill(pid, syscall.SIGTERM); err != nil {
			t.Fatal(err)
		}
		harness.Eventually(t, "the pid file is removed", func() bool {
			_, err := os.Stat(filepath.Join(dir, "pid"))
			return os.IsNotExist(err)
		})
		harness.ExpectExit(t, 0, "ok: 1 keys", "check", "--dir", dir)
	}()
	harness.Connect(t, filepath.Join(dir, "socket")).Must("SET", "k", "v")
	if log := harness.FileText(t, dir, "log"); !strings.Contains(log, "ready to accept connections") {
		t.Errorf("the log holds %q", log)
	}
}

func TestCLILogFollowsRotationAndLevel(t *testing.T) {
	dir := harness.TempDir(t)
	c := harness.Connect(t, harness.StartBinary(t, dir, "--logfile", "log", "--hz", "20").Address)
	if err := os.Rename(filepath.Join(dir, "log"), filepath.Join(dir, "log.1")); err != nil {
		t.Fatal(err)
	}
	c.Must("CONFIG", "SET", "hz", "30", "lookahead", "2")
	c.Must("CONFIG", "SET", "loglevel", "warning")
	c.Must("CONFIG", "SET", "dynamic-hz", "no")
	old, current := harness.FileText(t, dir, "log.1"), harness.FileText(t, dir, "log")
	if !strings.Contains(old, "names=hz") || !strings.Contains(current, "names=lookahead") || strings.Contains(current, "hz") {
		t.Errorf("before rotation:\n%safter:\n%s", old, current)
	}
}

func TestCLILoadsFilesWrittenForRedis(t *testing.T) {
	start := func(t *testing.T, args ...string) *harness.Process {
		p := harness.StartBinary(t, harness.TempDir(t), args...)
		c := harness.Connect(t, p.Address)
		expectSetting(t, c, "appendfsync", "always")
		expectSetting(t, c, "appendonly", "no")
		harness.StopCleanly(t, p)
		return p
	}
	t.Run("sample", func(t *testing.T) {
		log := harness.FileText(t, start(t, "testdata/migrated.conf").LogPath)
		for _, want := range []string{"migrated.conf:11: appendfsync is ignored", "hash-max-listpack-entries", "writing the pid file failed"} {
			if strings.Count(log, want) != 1 {
				t.Errorf("want %q once in:\n%s", want, log)
			}
		}
	})
	t.Run("stock", func(t *testing.T) {
		stock := filepath.Join(filepath.Dir(harness.Tool(t, "redis-server")), "..", "etc", "redis.conf")
		if _, err := os.Stat(stock); err != nil {
			t.Skip(err)
		}
		start(t, stock, "--pidfile", "pid")
	})
}

func TestCLICheckFindsAFlippedBit(t *testing.T) {
	dir := harness.TempDir(t)
	p := harness.StartBinary(t, dir)
	c := harness.Connect(t, p.Address)
	for i := range 20 {
		c.Must("SET", "key"+strconv.Itoa(i), "value")
	}
	harness.StopCleanly(t, p)
	for _, pattern := range []string{"tables/*.sst", "log/*"} {
		harness.ExpectExit(t, 0, "ok: 20 keys", "check", "--dir", dir)
		paths, err := filepath.Glob(filepath.Join(dir, storage.Folder, pattern))
		if err != nil || len(paths) == 0 {
			t.Fatalf("no %s: %v", pattern, err)
		}
		sound := harness.FileText(t, paths[0])
		damaged := []byte(sound)
		damaged[max(bytes.Index(damaged, []byte("value")), 10)] ^= 4
		harness.WriteFile(t, paths[0], string(damaged))
		harness.ExpectExit(t, 1, "check failed", "check", "--dir", dir)
		harness.WriteFile(t, paths[0], sound)
	}
}
