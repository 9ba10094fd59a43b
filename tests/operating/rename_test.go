package operating

import (
	"path/filepath"
	"strings"
	"testing"

	"cairn/tests/harness"
)

const longName = "b840fc02d524045429941cc15f59e41cb7be6c52"

var renames = []string{
	"--rename-command", "SET", "x", "--rename-command", "x", "put", "--rename-command", "CONFIG", longName, "--rename-command", "KEYS", "",
	"--rename-command", "DEL", "rm", "--rename-command", "pexpireat", "", "--rename-command", "STRLEN", "keys",
}

func TestRenamedCommandsMatchRedis(t *testing.T) {
	t.Parallel()
	redis := harness.Connect(t, harness.StartRedis(t, renames...).Address)
	cairn := harness.Connect(t, harness.StartBinary(t, harness.TempDir(t), renames...).Address)
	// A usual name never follows its new one: Redis would take it for a repeat, and run it.
	for _, line := range []string{
		"SET a 1", "x a 1", "PUT a 12", "put a", "STRLEN a", "KEYS a", "PEXPIREAT a 1", "CONFIG GET hz", longName + " GET hz", longName + " nothing", longName + " GET",
		"MULTI", "put b 1", "EXEC", "EVAL return(redis.call('put','c',1)) 0", "EVAL return(redis.pcall('set','c',1)) 0",
		"COMMAND INFO put set pexpireat", "COMMAND GETKEYS put a 1", "COMMAND LIST FILTERBY PATTERN pexpirea*", "COMMAND LIST FILTERBY PATTERN strl*",
		"ACL SETUSER u +put", "ACL SETUSER u ~* +set +pexpireat", "ACL DRYRUN u put a 1", "ACL DRYRUN u rm a", "ACL DRYRUN u set a 1",
	} {
		args := strings.Fields(line)
		want := redis.Do(args...).String()
		if args[0] == "COMMAND" && args[1] == "INFO" { // The rest of a row has its own test.
			harness.RequireMatch(t, `^\[\["set", .*\], nil, nil\]$`, want)
			harness.RequireMatch(t, `^\[\["set", .*\], nil, nil\]$`, cairn.Do(args...).String())
			continue
		}
		cairn.Expect(want, args...)
	}
}

// Redis logs a client's command under its new name, and those that it makes up under their usual ones.
func TestRenamedCommandsAreReplayed(t *testing.T) {
	t.Parallel()
	source := harness.StartRedis(t, append([]string{"--appendonly", "yes", "--appendfsync", "always", "--repl-diskless-sync-delay", "0"}, renames...)...)
	redis := harness.Connect(t, source.Address)
	follower := harness.Connect(t, harness.StartBinary(t, harness.TempDir(t), renames...).Address)
	follower.Must(append([]string{"REPLICAOF"}, strings.Split(source.Address, ":")...)...)
	harness.AwaitInfo(t, follower, "master_link_status", "up")
	for _, line := range []string{"put a 1", "put b 1", "rm b", "SETEX c 1000 3", "put d 1", "EXPIRE d -1", "EXPIRE a 1000", "put last 1"} {
		redis.Must(strings.Fields(line)...)
	}
	harness.Eventually(t, "the last write", func() bool { return follower.Must("EXISTS", "last").String() == "1" })
	const want = `["1", nil, "3", nil]`
	follower.Expect(want, "MGET", "a", "b", "c", "d")

	aof, dir := filepath.Join(filepath.Dir(source.LogPath), "appendonlydir"), harness.TempDir(t)
	harness.ExpectExit(t, 1, "cairn needs the same rename-command", "import", aof, "--dir", dir)
	harness.ExpectExit(t, 0, "imported 3 keys", "import", aof, "--dir", dir, "--rename-command", "SET put", "--rename-command", "DEL rm")
	source.Kill()
	first := harness.StartBinary(t, filepath.Dir(aof), append([]string{"--appendonly", "yes"}, renames...)...)
	harness.Connect(t, first.Address).Expect(want, "MGET", "a", "b", "c", "d")
}
