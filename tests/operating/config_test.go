package operating

import (
	"net"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"cairn/tests/harness"
)

func readSettings(c *harness.Client, patterns ...string) map[string]string {
	settings := map[string]string{}
	for pair := range slices.Chunk(c.Must(append([]string{"CONFIG", "GET"}, patterns...)...).Texts(), 2) {
		settings[pair[0]] = pair[1]
	}
	return settings
}

func expectSetting(t *testing.T, c *harness.Client, name, want string) {
	t.Helper()
	if got, found := readSettings(c, name)[name]; !found || got != want {
		t.Errorf("%s is %q, want %q", name, got, want)
	}
}

func TestConfigMatchesRedis(t *testing.T) {
	redis := harness.Connect(t, harness.StartRedis(t).Address)
	cairn := harness.StartEmbedded(t).Connect()
	compare := func(args ...string) {
		t.Helper()
		args = append([]string{"CONFIG"}, args...)
		if got, want := cairn.Do(args...).Sorted(2).String(), redis.Do(args...).Sorted(2).String(); got != want {
			t.Errorf("%q:\n got %s\nwant %s", args, got, want)
		}
	}
	ownDefaults := []string{"bind", "port", "dir", "unixsocket", "maxmemory", "appendfsync", "repl-backlog-size"}
	// Redis would act on these, or judges them by its machine, its build or other settings.
	notProbed := []string{"tls-", "oom-score-adj", "locale-", "activedefrag", "appendonly", "array-", "bind-", "maxclients",
		"proc-title", "cluster-announce-", "cluster-slot-stats", "key-memory", "requirepass", "maxmemory-clients", "cluster-link-"}
	ours := readSettings(cairn, "*")
	for name, value := range readSettings(redis, "*") {
		if _, known := ours[name]; !known {
			t.Errorf("%s is unknown", name)
		}
		if slices.Contains(ownDefaults, name) {
			continue
		}
		compare("GET", name)
		if slices.ContainsFunc(notProbed, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			continue
		}
		for _, probe := range []string{"zzz", "-2", "0", "7", "2MB", "4294967296", "YES", "", value} {
			got := cairn.Do("CONFIG", "SET", name, probe)
			if strings.Contains(got.Text, "cairn does not support") {
				continue
			}
			if want := redis.Do("CONFIG", "SET", name, probe); got.String() != want.String() {
				t.Errorf("CONFIG SET %s %q:\n got %s\nwant %s", name, probe, got, want)
			}
			compare("GET", name)
		}
	}
	for _, protocol := range []string{"2", "3"} {
		cairn.Must("HELLO", protocol)
		redis.Must("HELLO", protocol)
		for _, line := range []string{
			"GET", "GET nothing", "GET HZ hz h?", "GET *-ZIPLIST-* lazyfree-*-[a-e]* timeout", `GET h\z`,
			"SET hz", "SET hz 1 timeout", "SET hz 1 HZ 2", "SET hz x nothing 1", "SET Databases 1 nothing 1", "SET DIR x", "SET HZ x",
			"SET slave-priority 1 replica-priority 2", "GET *-priority", "SET port 65536", "SET maxmemory 1.5gb", "SET appendfsync x",
			"SET maxmemory-clients 101%", "SET maxmemory-clients x", "SET maxclients 0", "SET include x", "NOTHING",
		} {
			compare(strings.Fields(line)...)
		}
	}
}

func TestConfigSetIsAtomic(t *testing.T) {
	c := harness.StartEmbedded(t).Connect()
	c.Expect("-ERR CONFIG SET failed (possibly related to argument 'maxmemory-policy') - cairn does not support eviction; only 'noeviction' is accepted",
		"CONFIG", "SET", "timeout", "100", "hz", "20", "maxmemory-policy", "allkeys-lru")
	expectSetting(t, c, "timeout", "0")
	expectSetting(t, c, "hz", "10")
	c.Must("CONFIG", "SET", "timeout", "100", "hz", "20", "appendfsync", "everysec")
	expectSetting(t, c, "timeout", "100")
	expectSetting(t, c, "hz", "20")
	expectSetting(t, c, "appendfsync", "everysec")
}

func TestConfigHelp(t *testing.T) {
	lines := harness.StartEmbedded(t).Connect().Must("CONFIG", "HELP").Texts()
	if !slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, "SET ") }) {
		t.Errorf("no SET in %q", lines)
	}
}

func TestConfigSetTakesEffect(t *testing.T) {
	e := harness.StartEmbedded(t)
	c, processLimit := e.Connect(), debug.SetMemoryLimit(-1)
	c.Must("CONFIG", "SET", "maxclients", "1", "maxmemory", "32mb")
	if got := e.Connect().Receive().String(); got != "-ERR max number of clients reached" {
		t.Errorf("a second client got %s", got)
	}
	if debug.SetMemoryLimit(-1) != processLimit {
		t.Error("an embedded server changed the memory limit of its process")
	}
}

func TestConfigSetAcceptsWhatGetGave(t *testing.T) {
	p := harness.StartBinary(t, harness.TempDir(t))
	c := harness.Connect(t, p.Address)
	for name, value := range readSettings(c, "*") {
		if reply := c.Do("CONFIG", "SET", name, value); reply.IsError() && !strings.Contains(reply.Text, "can't set") {
			t.Errorf("%s %q: %s", name, value, reply)
		}
		expectSetting(t, c, name, value)
	}
	harness.Connect(t, p.Address).Expect("+OK", "SET", "k", "v")
}

func TestConfigSetMovesThePortOrKeepsIt(t *testing.T) {
	p := harness.StartBinary(t, harness.TempDir(t))
	c := harness.Connect(t, p.Address)
	occupier, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	_, port, _ := strings.Cut(occupier.Addr().String(), ":")
	c.Expect("-ERR CONFIG SET failed (possibly related to argument 'port') - Unable to listen on this port. Check server logs.",
		"CONFIG", "SET", "timeout", "100", "port", port)
	expectSetting(t, harness.Connect(t, p.Address), "timeout", "0")

	if err := occupier.Close(); err != nil {
		t.Fatal(err)
	}
	c.Must("CONFIG", "SET", "port", port)
	expectSetting(t, harness.Connect(t, "127.0.0.1:"+port), "port", port)
	if err := p.Stop(); err != nil {
		t.Error(err)
	}
}
