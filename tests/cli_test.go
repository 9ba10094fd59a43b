package tests

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"cairn/server/version"
	"cairn/storage"
	"cairn/tests/harness"
)

// expectExit runs the binary to its end, and requires an exit code and a part of its output.
func expectExit(t *testing.T, code int, want string, args ...string) {
	t.Helper()
	binary := harness.Cairn(t)
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	command := exec.CommandContext(ctx, binary, args...)
	command.Dir = t.TempDir()
	output, err := command.CombinedOutput()
	if command.ProcessState.ExitCode() != code || !strings.Contains(string(output), want) {
		t.Fatalf("cairn %q: %v\n%s\nwant exit code %d and %q", args, err, output, code, want)
	}
}

func stopCleanly(t *testing.T, p *harness.Process) {
	t.Helper()
	if err := p.Stop(); err != nil {
		t.Fatalf("stop: %v\n%s", err, fileText(t, p.LogPath))
	}
}

func TestCLIStartErrors(t *testing.T) {
	expectExit(t, 0, "cairn "+version.Cairn, "--version")
	expectExit(t, 0, "cairn [file] [--name value ...]", "--help")

	file := filepath.Join(t.TempDir(), "bad.conf")
	writeFile(t, file, "port 0\nmaxmemroy 1gb\n")
	expectExit(t, 1, file+`:2: "maxmemroy": unknown setting`, file)
	expectExit(t, 1, "missing.conf: no such file", "missing.conf")
	expectExit(t, 1, "at least 32mb", "--port", "0", "--maxmemory", "1mb")
	expectExit(t, 1, "nothing to listen on", "--port", "0")
	expectExit(t, 1, "not a directory", "--port", "0", "--dir", file)
	expectExit(t, 1, "logfile: ", "--port", "0", "--logfile", "missing/log")
	expectExit(t, 1, "no cairn data", "check")
	t.Setenv("CAIRN_LOGLEVEL", "loud")
	expectExit(t, 1, "CAIRN_LOGLEVEL: ", "--port", "0")
}

func TestCLIGuardsItsDirectory(t *testing.T) {
	dir := harness.TempDir(t)
	p := startBinary(t, dir, "--pidfile", "pid")
	if info, err := os.Stat(filepath.Join(dir, storage.Folder)); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the data folder is not private: %v, %v", info, err)
	}
	second := []string{"--dir", dir, "--port", "0", "--unixsocket", "socket", "--pidfile", "pid"}
	expectExit(t, 1, "is another cairn using it?", second...)
	expectExit(t, 1, "is another cairn using it?", append(second, "--daemonize", "yes")...)
	expectExit(t, 1, "is another cairn using it?", "check", "--dir", dir)
	if got := fileText(t, dir, "pid"); got != strconv.Itoa(p.PID())+"\n" {
		t.Errorf("the pid file holds %q", got)
	}
	_, port, _ := strings.Cut(p.Address, ":")
	expectExit(t, 1, "address already in use", "--bind", "127.0.0.1", "--port", port)
	stopCleanly(t, p)

	writeFile(t, filepath.Join(dir, storage.Folder, "FORMAT"), "cairn standalone "+strconv.Itoa(storage.FormatVersion+1)+"\n")
	expectExit(t, 1, "upgrade cairn", second...)
}

func TestCLIStopsCleanlyOnSignals(t *testing.T) {
	dir := harness.TempDir(t)
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		p := startBinary(t, dir)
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
	expectExit(t, 0, "ok: 2 keys", "check", "--dir", dir)
}

func TestCLIDaemonize(t *testing.T) {
	dir := harness.TempDir(t)
	expectExit(t, 0, "", "--daemonize", "yes", "--dir", dir, "--port", "0", "--unixsocket", "socket", "--pidfile", "pid", "--logfile", "log")
	pid, err := strconv.Atoi(strings.TrimSpace(fileText(t, dir, "pid")))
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
		expectExit(t, 0, "ok: 1 keys", "check", "--dir", dir)
	}()
	harness.Connect(t, filepath.Join(dir, "socket")).Must("SET", "k", "v")
	if log := fileText(t, dir, "log"); !strings.Contains(log, "ready to accept connections") {
		t.Errorf("the log holds %q", log)
	}
}

func TestCLILogFollowsRotationAndLevel(t *testing.T) {
	dir := harness.TempDir(t)
	c := harness.Connect(t, startBinary(t, dir, "--logfile", "log", "--hz", "20").Address)
	if err := os.Rename(filepath.Join(dir, "log"), filepath.Join(dir, "log.1")); err != nil {
		t.Fatal(err)
	}
	c.Must("CONFIG", "SET", "hz", "30", "lookahead", "2")
	c.Must("CONFIG", "SET", "loglevel", "warning")
	c.Must("CONFIG", "SET", "dynamic-hz", "no")
	old, current := fileText(t, dir, "log.1"), fileText(t, dir, "log")
	if !strings.Contains(old, "names=hz") || !strings.Contains(current, "names=lookahead") || strings.Contains(current, "hz") {
		t.Errorf("before rotation:\n%safter:\n%s", old, current)
	}
}

func TestCLILoadsFilesWrittenForRedis(t *testing.T) {
	start := func(t *testing.T, args ...string) *harness.Process {
		p := startBinary(t, harness.TempDir(t), args...)
		c := harness.Connect(t, p.Address)
		expectSetting(t, c, "appendfsync", "always")
		expectSetting(t, c, "appendonly", "no")
		stopCleanly(t, p)
		return p
	}
	t.Run("sample", func(t *testing.T) {
		log := fileText(t, start(t, "testdata/conf/migrated.conf").LogPath)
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
	p := startBinary(t, dir)
	c := harness.Connect(t, p.Address)
	for i := range 20 {
		c.Must("SET", "key"+strconv.Itoa(i), "value")
	}
	stopCleanly(t, p)
	for _, pattern := range []string{"tables/*.sst", "log/*"} {
		expectExit(t, 0, "ok: 20 keys", "check", "--dir", dir)
		paths, err := filepath.Glob(filepath.Join(dir, storage.Folder, pattern))
		if err != nil || len(paths) == 0 {
			t.Fatalf("no %s: %v", pattern, err)
		}
		sound := fileText(t, paths[0])
		damaged := []byte(sound)
		damaged[max(bytes.Index(damaged, []byte("value")), 10)] ^= 4
		writeFile(t, paths[0], string(damaged))
		expectExit(t, 1, "check failed", "check", "--dir", dir)
		writeFile(t, paths[0], sound)
	}
}
