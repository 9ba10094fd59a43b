package operating

import (
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"cairn/tests/harness"
)

func TestEveryProblemIsReportedAtOnce(t *testing.T) {
	t.Parallel()
	dir := harness.TempDir(t)
	harness.WriteFile(t, filepath.Join(dir, "users.acl"), "user a on >secret +nothing\nuser a\nuser old on nopass +@all\n")
	harness.WriteFile(t, filepath.Join(dir, "more.conf"), "\ntimeout soon\ninclude more.conf\n")
	file := filepath.Join(dir, "f.conf")
	harness.WriteFile(t, file, "dir "+dir+`
maxmemroy 1gb
requirepass "secret
hz 20
include more.conf
maxmemory 1gb
maxmemory-policy allkeys-lru
loadmodule /opt/gears.so
loadmodule /opt/rejson.so
search-timeout 5
rename-command NOTHING secret
rename-command get set
rename-command auth secret
aclfile users.acl
logfile missing/log
tls-port 1
port 0 # none
`)
	run := func(args ...string) string {
		command := exec.Command(harness.Cairn(t), append(args, file, "--port", "0")...)
		output, _ := command.CombinedOutput()
		if command.ProcessState.ExitCode() != 1 || strings.Contains(string(output), "secret") {
			t.Fatalf("%v gave %v:\n%s", args, command.ProcessState, output)
		}
		return strings.ReplaceAll(string(output), dir+"/", "")
	}
	checked, started := run("check-config"), run()
	for _, want := range []string{
		`f.conf:2: "maxmemroy": unknown setting; did you mean maxmemory?`, "f.conf:3: unbalanced quotes; close", `more.conf:2: "timeout": argument couldn't`,
		`more.conf:3: "include": that file is already being read`, `f.conf:7: "maxmemory-policy": cairn does not support eviction`,
		`f.conf:8: "loadmodule": cairn does not support modules other`, `f.conf:11: rename-command "NOTHING": no command has that name`,
		`f.conf:12: rename-command "get": the command set already`, "users.acl:1: Error in applying operation '+nothing'", "users.acl:2: Duplicate user",
		`f.conf:15: "logfile": there is no folder`, `f.conf:16: "tls-port": tls-port needs tls-cert-file`, "put the comment on a line of its own",
	} {
		if !strings.Contains(checked, want) || !strings.Contains(started, want) {
			t.Errorf("%s is missing from\n%s\nor from\n%s", want, checked, started)
		}
	}
	for _, want := range []string{
		"Problems (13):", "Without effect (2):\n  f.conf:4: \"hz\"\n  f.conf:10: \"search-timeout\"\n", "f.conf:9: rejson is not loaded",
		"f.conf:13: AUTH is renamed, but replicas", `users.acl:3: the user "old" may use no channel`, "without bind, cairn listens only on loopback",
	} {
		if !strings.Contains(checked, want) {
			t.Errorf("%s is missing from\n%s", want, checked)
		}
	}
}

func TestCheckConfigLeavesNoTraceBesideARunningServer(t *testing.T) {
	t.Parallel()
	taken := harness.OrFail(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer func() { _ = taken.Close() }()
	_, port, _ := net.SplitHostPort(taken.Addr().String())
	dir := filepath.Join(t.TempDir(), "new")
	harness.ExpectExit(t, 0, "ok: there are no problems", "check-config", "--port", port, "--dir", dir, "--logfile", "log")
	if _, err := os.Stat(dir); err == nil {
		t.Error("the directory was made")
	}
}

func TestMisuseSaysWhatToDo(t *testing.T) {
	t.Parallel()
	harness.ExpectExit(t, 1, `"chek" is neither a subcommand nor a file; did you mean check?`, "chek", "--dir", "x")
	harness.ExpectExit(t, 1, "`cairn --help` lists the subcommands", "nonsense")
	harness.ExpectExit(t, 1, "did you mean demo?", "cluster", "dmeo")
	harness.ExpectExit(t, 1, "--to is required: a directory without data", "repair")
	harness.ExpectExit(t, 1, "usage: cairn export FILE", "export")
	harness.ExpectExit(t, 1, "usage: cairn check", "check", "--directory", "x")
}

func TestAChartsCommandStarts(t *testing.T) {
	t.Parallel()
	dir := harness.TempDir(t)
	file, program := filepath.Join(dir, "chart.conf"), filepath.Join(dir, "redis-server")
	harness.WriteFile(t, file, "maxmemory 0\nmaxmemory-policy volatile-lru\nrename-command FLUSHALL \"\"\nrename-command MODULE \"\"\nio-threads-do-reads no\n"+
		"loadmodule /m/redisbloom.so INITIAL_SIZE 7\nloadmodule /m/redisearch.so\nbf-expansion-factor 3\nts-num-threads 3\n"+
		"user a on >secret ~* +@all -@bloom +bf.add -@json -ft.search\n")
	if err := os.Symlink(harness.Cairn(t), program); err != nil {
		t.Fatal(err)
	}
	harness.ExpectExitOf(t, program, 0, "Redis server v=8.", "--version")
	harness.ExpectExit(t, 0, "ok:", "check-config", "valkey-server", file)
	p := harness.OrFail(harness.Launch(program, dir, "--include", file))(t)
	t.Cleanup(p.Kill)
	c := harness.Connect(t, p.Address)
	expectSetting(t, c, "maxmemory-policy", "noeviction")
	harness.RequireError(t, c.Do("FLUSHALL"), "ERR unknown command")
	c.Must("BF.ADD", "f", "x")
	c.Expect("[7]", "BF.INFO", "f", "CAPACITY")
	c.Expect("[3]", "BF.INFO", "f", "EXPANSION")
	c.Must("AUTH", "a", "secret")
	c.Must("BF.ADD", "f", "y")
	harness.RequireError(t, c.Do("BF.CARD", "f"), "NOPERM")
}

// A budget that is given later must not leave a file that no longer starts.
func TestRewriteDropsAnEvictionPolicyOnceThereIsABudget(t *testing.T) {
	t.Parallel()
	dir := harness.TempDir(t)
	file := filepath.Join(dir, "f.conf")
	harness.WriteFile(t, file, "maxmemory-policy volatile-lru\nrename-command CONFIG cfg\n")
	c := harness.Connect(t, harness.StartBinary(t, dir, file).Address)
	c.Must("cfg", "SET", "maxmemory", "77mb")
	c.Must("cfg", "REWRITE")
	harness.RequireMatch(t, "^maxmemory-policy noeviction\nrename-command CONFIG cfg\n", harness.FileText(t, file))
}

func TestWhatRedisAndValkeyWriteMeansTheSame(t *testing.T) {
	group := harness.OrFail(user.LookupGroupId(harness.OrFail(user.Current())(t).Gid))(t).Name
	for program, lines := range map[string]string{
		"redis-server": "masterauth p\nslowlog-max-len 9\nuser u on >secret ~a* &c -@all +@read (+set ~b)\n",
		"valkey-server": "primaryauth p\ncommandlog-slow-execution-max-len 9\nuser u on >secret ~a* &c db=1 -@all +@read +commandlog (+set ~b)\n" +
			"shutdown-on-sigterm safe nosave\nrepl-diskless-load flush-before-load\nunixsocket sock\nunixsocketgroup " + group + "\n",
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			dir := harness.TempDir(t)
			file := filepath.Join(dir, "f.conf")
			harness.WriteFile(t, file, lines)
			p := harness.OrFail(harness.Launch(harness.Tool(t, program), dir, file))(t)
			t.Cleanup(p.Kill)
			theirs := harness.Connect(t, p.Address)
			theirs.Must("CONFIG", "REWRITE")
			names := []string{"masterauth", "slowlog-max-len", "save", "shutdown-on-sigint", "repl-diskless-load"}
			want, users := readSettings(theirs, names...), theirs.Must("ACL", "LIST").String()
			ours := harness.Connect(t, harness.StartBinary(t, harness.TempDir(t), file).Address)
			for _, name := range names {
				expectSetting(t, ours, name, want[name])
			}
			ours.Expect(strings.ReplaceAll(users, " alldbs", ""), "ACL", "LIST")
		})
	}
}

func TestDatabaseRulesMatchValkey(t *testing.T) {
	t.Parallel()
	p := harness.OrFail(harness.Launch(harness.Tool(t, "valkey-server"), harness.TempDir(t), "--save", ""))(t)
	t.Cleanup(p.Kill)
	valkey, cairn := harness.Connect(t, p.Address), harness.StartEmbedded(t).Connect()
	for line := range strings.SplitSeq("ACL SETUSER u db=,ACL SETUSER u db=-1,ACL SETUSER u db=x,ACL SETUSER u on nopass ~* &* +@all db=1 (+@all db=4),"+
		"AUTH u x,PING,GET a,DBSIZE,SCAN 0,WATCH a,PUBLISH c m,FLUSHDB,SELECT 2,SELECT x,MULTI,SELECT 1,SET a 1,EXEC,GET a,FLUSHALL,"+
		"MOVE a 0,COPY a b DB 0,COPY a b DB 1,SWAPDB 1 4,SWAPDB 4 4,ACL DRYRUN u SELECT 3,ACL DRYRUN u flushall,SELECT 0,"+
		"ACL SETUSER u resetdbs,GET a,ACL SETUSER u alldbs,GET a", ",") {
		cairn.Expect(valkey.Do(strings.Fields(line)...).String(), strings.Fields(line)...)
	}
	cairn.Must("ACL", "SETUSER", "u", "db=1")
	harness.RequireError(t, cairn.Do("EVAL", "redis.call('SELECT', 0)", "0"), "ERR ACL failure in script: No permissions to access database")
	cairn.Must("ACL", "SETUSER", "u", "db=0")
	harness.RequireError(t, cairn.Do("MOVE", "a", "0"), "NOPERM")
	cairn.Must("MULTI")
	cairn.Must("GET", "a")
	harness.RequireMatch(t, `^\[-NOPERM .*no permission to access the database\]$`, cairn.Do("EXEC").String())
}
