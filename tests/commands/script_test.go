package commands

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"

	"cairn/server"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

// runaway writes, and then neither ends nor lets an error through.
const runaway = "redis.call('set','written',1) while true do pcall(function() while true do end end) end"

func startImpatient(t *testing.T) (cairn *harness.Embedded, runner, other *harness.Client) {
	cairn = harness.StartEmbedded(t)
	runner, other = cairn.Connect(), cairn.Connect()
	other.Must("CONFIG", "SET", "lua-time-limit", "20")
	return cairn, runner, other
}

func awaitBusy(t *testing.T, client *harness.Client) {
	t.Helper()
	harness.Eventually(t, "BUSY", func() bool { return strings.HasPrefix(client.Do("PING").Text, "BUSY") })
}

func TestKilledScriptLeavesNothing(t *testing.T) {
	for name, source := range map[string]string{
		"loop":          runaway,
		"whole store":   "redis.call('dbsize') " + runaway,
		"endless reply": "redis.call('set','written',1) local t={} t[1],t[2]=t,t return t",
		"encoder":       "redis.call('set','written',1) local t={} for i=1,9 do t[i]=t end cmsgpack.pack(t)",
	} {
		t.Run(name, func(t *testing.T) {
			_, runner, other := startImpatient(t)
			runner.Send("EVAL", source, "0")
			awaitBusy(t, other)
			harness.RequireError(t, other.Do("FUNCTION", "KILL"), "BUSY Redis is busy running a script. You can only call SCRIPT KILL")
			harness.RequireError(t, other.Do("FUNCTION", "STATS"), "BUSY")
			other.Must("SCRIPT", "KILL")
			harness.RequireError(t, runner.Receive(), "ERR Script killed by user with SCRIPT KILL")
			other.Expect("0", "EXISTS", "written")
			runner.Expect("1", "EVAL", "return 1", "0")
			harness.RequireError(t, other.Do("SCRIPT", "KILL"), "NOTBUSY")
		})
	}
}

func TestScriptBecomesBusyWhateverTheThresholdOfAnEarlierOne(t *testing.T) {
	for _, earlier := range []string{"50", "3600000"} {
		cairn := harness.StartEmbedded(t)
		runner, other := cairn.Connect(), cairn.Connect()
		harness.DoAll(runner, [][]string{
			{"CONFIG", "SET", "busy-reply-threshold", earlier}, {"EVAL", "return 1", "0"}, {"CONFIG", "SET", "busy-reply-threshold", "100"},
		})
		runner.Send("EVAL", "while true do end", "0")
		awaitBusy(t, other)
		other.Expect("+OK", "SCRIPT", "KILL")
	}
}

func TestKilledScriptFailsItsWholeExec(t *testing.T) {
	_, runner, other := startImpatient(t)
	for _, args := range [][]string{{"MULTI"}, {"SET", "before", "1"}, {"EVAL", runaway, "0"}, {"SET", "after", "1"}} {
		runner.Must(args...)
	}
	runner.Send("EXEC")
	awaitBusy(t, other)
	other.Must("SCRIPT", "KILL")
	harness.RequireError(t, runner.Receive(), "ERR Script killed")
	other.Expect("0", "DBSIZE")
}

func TestFunctionIsShownAndKilled(t *testing.T) {
	_, runner, other := startImpatient(t)
	runner.Must("FUNCTION", "LOAD", workload.Library("spin", "redis.call('flushall') "+runaway))
	runner.Must("SET", "kept", "1")
	runner.Send("FCALL", "spin", "0", "x")
	awaitBusy(t, other)
	running := harness.MapValue(other.Must("FUNCTION", "STATS"), "running_script")
	if got := harness.MapValue(running, "command").String(); got != `["FCALL", "spin", "0", "x"]` || harness.MapValue(running, "name").Text != "spin" {
		t.Errorf("the running function is %s", running)
	}
	harness.RequireError(t, other.Do("SCRIPT", "KILL"), "BUSY Redis is busy running a script. You can only call FUNCTION KILL")
	other.Must("FUNCTION", "KILL")
	harness.RequireError(t, runner.Receive(), "ERR Script killed")
	other.Expect(`["kept"]`, "KEYS", "*")
}

func TestScriptDoesNotHoldUpShutdown(t *testing.T) {
	cairn, runner, other := startImpatient(t)
	runner.Send("EVAL", runaway, "0")
	awaitBusy(t, other)
	cairn.Restart()
	cairn.Connect().Expect("0", "EXISTS", "written")
}

func TestScriptPastALimitLeavesNothing(t *testing.T) {
	client := harness.StartEmbedded(t).Connect()
	for source, want := range map[string]string{
		"local v=string.rep('x',500) for i=1,1e6 do pcall(redis.pcall,'set',i,v) end":              "ERR the transaction writes more",
		"redis.call('setrange','long',1e8,'x') pcall(redis.call,'get','long')":                     "OOM the script needs more",
		"redis.call('set','a',1) local t={} for i=1,3e3 do t[i]=string.rep('x',1e6)..i end return": "OOM the script needs more",
	} {
		harness.RequireError(t, client.Do("EVAL", source, "0"), want)
		client.Expect("0", "DBSIZE")
	}
}

func TestScriptReadsAReplyThatSpilled(t *testing.T) {
	client := harness.StartEmbedded(t, func(o *server.Options) { o.Config.MaxMemory = harness.TinyMemory }).Connect()
	client.Expect("[2000, 300]", "EVAL", `
		for i = 1, 2000 do redis.call('set', string.rep('k', 296) .. (1000 + i), 1) end
		local keys = redis.call('keys', '*')
		return {#keys, #keys[2000]}`, "0")
}

// Scripts that meet on undeclared keys are restarted, also within pcall and coroutines.
func TestScriptsWithUndeclaredKeysAreIsolated(t *testing.T) {
	const clients, rounds, accounts = 6, 150, 4
	const transfer = `
		local home = redis.call('incr', KEYS[1])
		redis.setresp(3)
		redis.call('select', 1)
		local function add(account, n) redis.call('set', account, (redis.call('get', account) or 0) + n) end
		assert(pcall(add, ARGV[1], -1))
		for i = 1, 2000 do end
		coroutine.wrap(add)(ARGV[2], 1)
		local sum = 0
		for account = 0, ARGV[3] - 1 do sum = sum + (redis.call('get', account) or 0) end
		return {home, sum}`
	cairn := harness.StartEmbedded(t, func(o *server.Options) { o.Config.RelaxedSync = true })
	var all sync.WaitGroup
	for i := range clients {
		conn := cairn.Connect().Conn
		all.Go(func() {
			for round := 1; round <= rounds; round++ {
				from, to := strconv.Itoa((i+round)%accounts), strconv.Itoa(i%accounts)
				reply, err := conn.Do("EVAL", transfer, "1", fmt.Sprint("own", i), from, to, strconv.Itoa(accounts))
				if want := fmt.Sprintf("[%d, 0]", round); err != nil || reply.String() != want {
					t.Errorf("got %s, %v, want %s", reply, err, want)
					return
				}
			}
		})
	}
	all.Wait()
	cairn.Connect().Expect(strconv.Itoa(clients), "DBSIZE")
}

func TestScriptsOnOtherKeysGoOnBesideASlowOne(t *testing.T) {
	cairn := harness.StartEmbedded(t)
	runner, other := cairn.Connect(), cairn.Connect()
	runner.Must("FUNCTION", "LOAD", workload.Library("spin", runaway))
	other.Must("CONFIG", "SET", "busy-reply-threshold", "0")
	runner.Send("FCALL", "spin", "0")
	harness.Eventually(t, "the call", func() bool { return !harness.MapValue(other.Must("FUNCTION", "STATS"), "running_script").Null })
	other.Expect("1", "EVAL", "return redis.call('incr',KEYS[1])", "1", "free")
}

func TestScriptCacheKeepsLoadedAndRecentScripts(t *testing.T) {
	client := harness.StartEmbedded(t).Connect()
	loaded := client.Must("SCRIPT", "LOAD", "return 0").Text
	const recent, stale = "e0e1f9fabfc9d4800c877a703b823ac0578ff8db", "7f923f79fe76194c868d7e1d0820de36700eb649" // Of "return 1" and "return 2".
	for i := 1; i <= 600; i++ {
		client.Must("EVAL", fmt.Sprint("return ", i), "0")
		client.Must("EVALSHA", recent, "0")
	}
	client.Expect("[1, 1, 0]", "SCRIPT", "EXISTS", loaded, recent, stale)
	if cached, evicted := client.Info("number_of_cached_scripts"), client.Info("evicted_scripts"); cached != "501" || evicted != "100" {
		t.Errorf("%s scripts are cached, and %s were evicted", cached, evicted)
	}
	client.Must("CONFIG", "RESETSTAT")
	harness.ExpectInfo(t, client, "evicted_scripts", "0")
	for i := range 30 {
		client.Must("SCRIPT", "LOAD", fmt.Sprint("return ", i, strings.Repeat(" ", 100_000)))
	}
	client.Expect("[0, 0]", "SCRIPT", "EXISTS", loaded, recent)
}

func TestScriptLeavesNothingToTheNext(t *testing.T) {
	client := harness.StartEmbedded(t).Connect()
	client.Expect(`"3.1"`, "EVAL", "cjson.encode_number_precision(2) return cjson.encode(3.125)", "0")
	client.Expect(`"3.125"`, "EVAL", "return cjson.encode(3.125)", "0")
	client.Must("EVAL", "ARGV.left = 1 setmetatable(KEYS, {__index = ARGV})", "0", "a", "b")
	client.Expect(`"[{},[\"c\"],null]"`, "EVAL", "return cjson.encode{KEYS, ARGV, getmetatable(KEYS) or cjson.null}", "0", "c")
}

func TestLibrariesSurviveRestartsAndFlushes(t *testing.T) {
	cairn := harness.StartEmbedded(t)
	client := cairn.Connect()
	client.Must("FUNCTION", "LOAD", workload.Library("kept", "return 1"))
	client.Must("FUNCTION", "LOAD", workload.Library("deleted", "return 2"))
	cairn.Restart()
	client = cairn.Connect()
	client.Expect("2", "FCALL", "deleted", "0")
	client.Must("FUNCTION", "DELETE", "deleted")
	client.Must("FUNCTION", "LOAD", "REPLACE", workload.Library("kept", "return 3"))
	client.Must("SET", "a", "1")
	client.Must("FLUSHALL")
	cairn.Restart()
	client = cairn.Connect()
	client.Expect("3", "FCALL", "kept", "0")
	harness.RequireError(t, client.Do("FCALL", "deleted", "0"), "ERR Function not found")
}

func TestLibrariesSurviveAPowerCut(t *testing.T) {
	var disk *harness.Disk
	cairn := harness.StartEmbedded(t, func(o *server.Options) {
		disk = harness.NewDisk(t, o.Config.Dir)
		o.FS = disk
	})
	client := cairn.Connect()
	client.Must("FUNCTION", "LOAD", workload.Library("kept", "return 1"))
	disk.Plan(&harness.Cut{})
	client.Must("FUNCTION", "LOAD", workload.Library("lost", "return 2"))
	cairn.Options.FS = disk.Survivor()
	cairn.Restart()
	client = cairn.Connect()
	client.Expect("1", "FCALL", "kept", "0")
	harness.RequireError(t, client.Do("FCALL", "lost", "0"), "ERR Function not found")
}

func TestLibrariesFollowOnlyWhatCommits(t *testing.T) {
	_, runner, other := startImpatient(t)
	runner.Must("FUNCTION", "LOAD", workload.Library("old", "return 1"))
	for _, args := range [][]string{{"MULTI"}, {"FUNCTION", "FLUSH"}, {"FUNCTION", "LOAD", workload.Library("new", runaway)}, {"FCALL", "new", "0"}} {
		runner.Must(args...)
	}
	runner.Send("EXEC")
	awaitBusy(t, other)
	other.Must("FUNCTION", "KILL")
	harness.RequireError(t, runner.Receive(), "ERR Script killed")
	other.Expect("1", "FCALL", "old", "0")
	harness.RequireError(t, other.Do("FCALL", "new", "0"), "ERR Function not found")
}

func TestScriptRepliesInRESP3AreThoseOfRedis(t *testing.T) {
	cairn, redis := harness.ConnectBoth(t)
	for _, source := range []string{
		"redis.call('hset','h','f','v') redis.call('sadd','s','m') return {true,false,1.5}",
		"return {{double=1.5},{double=-1/0},{big_number='12\\n3'},{map={a={1}}},{set={a=0}}}",
		"return {{verbatim_string={format='markdown',string='b'}},{verbatim_string={format='a',string='b'}}}",
		"return redis.call('hgetall','h')",
		"local t={} t[1]=t return t",
		"redis.setresp(3) return {true,false,redis.call('hgetall','h'),redis.call('smembers','s'),redis.call('get','no')}",
		"redis.setresp(3) return redis.call('info','cluster')",
	} {
		cairn.Expect(redis.Must("EVAL", source, "0").String(), "EVAL", source, "0")
	}
}
