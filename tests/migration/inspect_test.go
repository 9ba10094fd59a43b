package migration

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"cairn/storage"
	"cairn/tests/harness"
	"cairn/tests/peers"
	"cairn/tests/workload"
)

// inspected requires an exit code, and returns the standard output.
func inspected(t *testing.T, code int, args ...string) string {
	t.Helper()
	scratch := t.TempDir()
	command := exec.Command(harness.Cairn(t), append([]string{"inspect", "--dir", scratch}, args...)...)
	output, err := command.Output()
	if exit, _ := errors.AsType[*exec.ExitError](err); command.ProcessState.ExitCode() != code {
		t.Fatalf("inspect %q: %v\n%s%+v", args, err, output, exit)
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("inspect %q has left %v", args, left)
	}
	return string(output)
}

func requireLines(t *testing.T, output string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(output, want) {
			t.Errorf("there is no %q in:\n%s", want, output)
		}
	}
}

func TestInspectingModulesValues(t *testing.T) {
	t.Parallel()
	requireLines(t, inspected(t, 1, modulesFile), "the module type ReJSON-RL\n  3 keys: ", "the module type TSDB-TYPE\n  3 keys: ",
		"the module type MBbloom--\n  1 key: \"seen\" in database 0\n", "the type array\n", "the module type vectorset\n", "outside the keys", "would move: 0 keys")
	if listed := inspected(t, 1, modulesFile, "--list"); strings.Count(listed, "key\t0\t") != 13 || strings.Contains(listed, "would") {
		t.Errorf("the list is:\n%s", listed)
	}

	// What was found before damage is still told.
	file := harness.FileText(t, modulesFile)
	cut := inspected(t, 2, harness.DirectoryWith(t, map[string]string{"cut.rdb": file[:len(file)-5]})+"/cut.rdb")
	if !strings.Contains(cut, "the type array") || strings.Contains(cut, "would move") {
		t.Errorf("of a file that is cut short, it says:\n%s", cut)
	}
	harness.ExpectExit(t, 2, "no such file", "inspect", "missing.rdb")
	harness.ExpectExit(t, 2, "takes a file or a server", "inspect")
}

func TestServerAndItsSnapshotInspectAlike(t *testing.T) {
	t.Parallel()
	redis := peers.StartRedisPrimary(t, "redis-server", "--databases", "32")
	harness.RunAll(t, redis.Client, "DEBUG POPULATE 1200", "XADD stream * f v")
	redis.Must("FUNCTION", "LOAD", workload.Library("sound", "return 1"))
	for _, source := range []string{redis.Address, harness.SavedFile(redis.Client)} {
		if got := inspected(t, 0, source); got != "would move: 1201 keys and 1 library\n" {
			t.Errorf("%s: %s", source, got)
		}
	}

	harness.RunAll(t, redis.Client, "ARSET \x1b[2J 0 v", "SET "+strings.Repeat("n", storage.MaxNameBytes+1)+" v", "SELECT 3", "VADD vectors VALUES 1 1 e", "SELECT 20", "SET far v")
	saved, live := inspected(t, 1, harness.SavedFile(redis.Client)), inspected(t, 1, redis.Address)
	requireLines(t, saved, `1 key: "\x1b[2J" in database 0`, `1 key: "vectors" in database 3`, "database 20, while databases is 16", "name of more than 1 MB", "would move: 1201 keys")
	if rest := strings.Replace(live, "note: Clients have called commands that cairn lacks: ARSET, VADD.\n", "", 1); rest != saved || rest == live {
		t.Errorf("of the server it says:\n%s\nand of its snapshot:\n%s", live, saved)
	}
	requireLines(t, inspected(t, 1, redis.Address, "--databases", "21"), "would move: 1202 keys")
	requireLines(t, inspected(t, 1, redis.Address, "--cluster-enabled", "yes"), "database 3 in a cluster")
	redis.RequireFullSyncs(0)
}

func TestInspectingAHostedServer(t *testing.T) {
	t.Parallel()
	valkey := peers.StartRedisPrimary(t, "valkey-server", "--rename-command", "PSYNC", "", "--rename-command", "CONFIG", "",
		"--user", "reader", "on", ">secret", "~*", "+info", "+scan", "+type")
	valkey.Must("FUNCTION", "LOAD", valkeysLibrary("theirs"))
	valkey.Must("SET", "k", "v")
	requireLines(t, inspected(t, 1, valkey.Address), `1 library: "theirs" (ERR `, "since it refuses PSYNC")
	requireLines(t, inspected(t, 0, "redis://reader:secret@"+valkey.Address), "The libraries of functions were not checked: NOPERM", "would move: 1 key ")
}
