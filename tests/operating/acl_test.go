package operating

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cairn/conf"
	"cairn/server"
	"cairn/tests/harness"
)

func connectAs(e *harness.Embedded, user string) *harness.Client {
	c := e.Connect()
	c.Must("AUTH", user, "secret")
	return c
}

func TestACLHelp(t *testing.T) {
	if lines := harness.StartEmbedded(t).Connect().Must("ACL", "HELP").Texts(); !slices.Contains(lines, "WHOAMI") {
		t.Errorf("no WHOAMI in %q", lines)
	}
}

func TestACLLog(t *testing.T) {
	e := harness.StartEmbedded(t)
	admin := e.Connect()
	admin.Must("ACL", "SETUSER", "u", "on", ">secret", "+get", "+multi", "~a")
	c := connectAs(e, "u")
	for _, line := range []string{"SET a 1", "GET b", "SET a 2", "AUTH u guess", "HELLO 3 AUTH nobody guess", "MULTI", "GET b"} {
		c.Do(strings.Fields(line)...)
	}
	admin.Must("ACL", "DRYRUN", "u", "DEL", "a")
	log := admin.Must("ACL", "LOG")
	var got []string
	for _, entry := range log.Items {
		f := entry.Texts()
		got = append(got, strings.Join([]string{f[1], f[3], f[5], f[7], f[9], f[15]}, " "))
	}
	want := []string{"1 key multi b u 4", "1 auth toplevel HELLO nobody 3", "1 auth toplevel AUTH u 2", "2 command toplevel set u 0", "1 key toplevel b u 1"}
	if !slices.Equal(got, want) || strings.Contains(log.String(), "guess") || !strings.Contains(log.String(), " user=u") {
		t.Errorf("the log is %s\nwant %q", log, want)
	}
	admin.Must("CONFIG", "SET", "acllog-max-len", "2")
	c.Do("GET", strings.Repeat("k", 1<<20))
	if log = admin.Must("ACL", "LOG"); len(log.Items) != 2 || len(log.String()) > 10_000 {
		t.Errorf("the log has %d entries in %d bytes", len(log.Items), len(log.String()))
	}
	for field, want := range map[string]string{"auth": "2", "cmd": "2", "key": "3", "channel": "0"} {
		if got := admin.Info("acl_access_denied_" + field); got != want {
			t.Errorf("acl_access_denied_%s is %s, want %s", field, got, want)
		}
	}
}

func TestACLChecksKeysAfterARepeatedKeyword(t *testing.T) {
	e := harness.StartEmbedded(t)
	e.Connect().Must("ACL", "SETUSER", "u", "on", "nopass", "+@all", "~s*")
	c := connectAs(e, "u")
	c.Expect("0", strings.Fields("GEORADIUS s 0 0 1 km STORE s1 STORE s2")...)
	for _, line := range []string{"GEORADIUS s 0 0 1 km STORE s1 STORE other", "XREADGROUP NOACK GROUP g streams streams other >"} {
		c.Expect("-NOPERM No permissions to access a key", strings.Fields(line)...)
	}
}

func TestACLChecksKeysAgainInExec(t *testing.T) {
	e := harness.StartEmbedded(t)
	admin := e.Connect()
	admin.Must("ACL", "SETUSER", "u", "on", "nopass", "+@all", "~k")
	c := connectAs(e, "u")
	c.Must("MULTI")
	c.Must("SET", "k", "v")
	admin.Must("ACL", "SETUSER", "u", "resetkeys")
	if got := c.Must("EXEC").String(); !strings.Contains(got, "no permission to touch the specified keys") {
		t.Errorf("EXEC gave %s", got)
	}
	admin.Expect("0", "EXISTS", "k")
}

func TestACLDeletingAUserDisconnectsItsClients(t *testing.T) {
	e := harness.StartEmbedded(t)
	admin := e.Connect()
	admin.Must("ACL", "SETUSER", "u", "on", "nopass", "+@all", "~*")
	idle, blocked, self := connectAs(e, "u"), connectAs(e, "u"), connectAs(e, "u")
	blocked.Send("BLPOP", "l", "0")
	harness.Eventually(t, "the client blocks", func() bool { return admin.Info("blocked_clients") == "1" })
	self.Expect("1", "ACL", "DELUSER", "u")
	admin.Must("RPUSH", "l", "x")
	for _, c := range []*harness.Client{idle, blocked, self} {
		harness.ExpectDisconnected(t, c)
	}
	admin.Expect("1", "LLEN", "l")
}

func TestACLADeletedUsersBlockedCommandIsNotTriedAgain(t *testing.T) {
	e := harness.StartEmbedded(t)
	admin := e.Connect()
	for range 10 { // The push must come before the client's connection has noticed its end.
		admin.Must("ACL", "SETUSER", "u", "on", "nopass", "+@all", "~*")
		blocked := connectAs(e, "u")
		blocked.Send("BLPOP", "l", "0")
		harness.AwaitInfo(t, admin, "blocked_clients", "1")
		admin.Must("MULTI")
		admin.Must("RPUSH", "l", "x")
		admin.Must("ACL", "DELUSER", "u")
		admin.Must("EXEC")
		harness.ExpectDisconnected(t, blocked)
		admin.Expect("1", "DEL", "l")
		admin.Expect("[]", "ACL", "LOG")
	}
}

func TestACLLosingAChannelDisconnectsItsSubscribers(t *testing.T) {
	e := harness.StartEmbedded(t)
	admin := e.Connect()
	for _, subscribe := range []string{"SUBSCRIBE", "PSUBSCRIBE", "SSUBSCRIBE"} {
		admin.Must("ACL", "SETUSER", "u", "reset", "on", "nopass", "+@all", "&*")
		loses, keeps := connectAs(e, "u"), connectAs(e, "u")
		loses.Must(subscribe, "a*")
		keeps.Must(subscribe, "b*")
		admin.Must("ACL", "SETUSER", "u", "resetchannels", "&a", "(&b*)")
		harness.ExpectDisconnected(t, loses)
		keeps.Must("PING")
	}
}

func TestACLFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "users.acl")
	harness.WriteFile(t, path, "\uFEFF# staff\r\nuser a on >secret +@all (+get ~k)\r\n\r\nuser b on >secret +ping")
	e := harness.StartEmbedded(t, func(o *server.Options) { o.Config.ACLFile, o.Config.RequirePass = path, "secret" })
	e.Connect().Expect("-NOAUTH Authentication required.", "PING")
	a, b := connectAs(e, "a"), connectAs(e, "b")
	before := a.Must("ACL", "LIST").String()

	harness.WriteFile(t, path, "user c on\nuser d <hidden\nuser c\nuser e +nothing\nnonsense\nuser f (+get")
	a.Expect(strings.ReplaceAll("-ERR F:2: The password you are trying to remove from the user does not exist. "+
		"WARNING: Duplicate user 'c' found on line 3. F:4: Error in applying operation '+nothing': Unknown command or category name in ACL. "+
		"F:5 should start with user keyword followed by the username. F:6: Unmatched parenthesis in selector definition. "+
		"WARNING: ACL errors detected, no change to the previously active ACL rules was performed", "F:", path+":"), "ACL", "LOAD")
	a.Expect(before, "ACL", "LIST")

	a.Must("ACL", "SAVE")
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the saved file is %v, %v", info, err)
	}
	a.Must("ACL", "SETUSER", "unsaved")
	a.Must("ACL", "LOAD")
	b.Must("PING")
	a.Expect(before, "ACL", "LIST")

	harness.WriteFile(t, path, "user a on nopass +acl")
	a.Must("ACL", "LOAD")
	harness.ExpectDisconnected(t, b)
	a.Expect(`["a", "default"]`, "ACL", "USERS")
	a.Expect("-NOPERM User a has no permissions to run the 'ping' command", "PING")
}

func TestACLRulesMayNameMissingCommands(t *testing.T) {
	const rules = "-@all +acl +cluster -migrate +replicaof -cluster|meet +hotkeys|get"
	path := filepath.Join(t.TempDir(), "users.acl")
	harness.WriteFile(t, path, "user a on nopass "+rules)
	a := connectAs(harness.StartEmbedded(t, func(o *server.Options) { o.Config.ACLFile = path }), "a")
	a.Must("ACL", "SAVE")
	a.Must("ACL", "LOAD")
	if got := harness.MapValue(a.Must("ACL", "GETUSER", "a"), "commands").Text; got != rules {
		t.Errorf("the rules read back as %q", got)
	}
	a.Expect("-ERR This instance has cluster support disabled", "CLUSTER", "INFO")
	a.Expect("-NOPERM User a has no permissions to run the 'ping' command", "PING")
}

// optionsFromFile gives the settings of a file, and a socket of their own.
func optionsFromFile(t *testing.T, name, content string) func(*server.Options) {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	harness.WriteFile(t, path, content)
	config, _, err := conf.Load([]string{path}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return func(o *server.Options) {
		config.Dir, config.Port, config.UnixSocket, config.MaxMemory = o.Config.Dir, 0, o.Config.UnixSocket, o.Config.MaxMemory
		o.Config = config
	}
}

func expectStartFails(t *testing.T, adjust func(*server.Options), want string) {
	t.Helper()
	e := harness.StartEmbedded(t)
	e.Stop()
	adjust(&e.Options)
	s, err := server.Start(e.Options)
	if err == nil {
		s.Shutdown()
		t.Fatalf("the server started, and stopped with %v; want %s", s.Wait(), want)
	}
	if !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestACLUserLines(t *testing.T) {
	for name, content := range map[string]string{
		"a.conf": "user default off\nuser a on >secret (+get ~k)\n",
		"a.yaml": "user:\n  - default off\n  - a on >secret (+get ~k)\n",
	} {
		e := harness.StartEmbedded(t, optionsFromFile(t, name, content))
		e.Connect().Expect("-NOAUTH Authentication required.", "GET", "k")
		connectAs(e, "a").Expect("nil", "GET", "k")
	}
	for content, want := range map[string]string{
		"user a\nuser a":     "f:2: Duplicate user found",
		"user a on secret":   "f:1: Syntax error",
		"user a\naclfile x":  "not by both",
		"aclfile absent.acl": "Error loading ACLs, opening file",
	} {
		expectStartFails(t, optionsFromFile(t, "f", content), want)
	}
}

func TestACLProtectedConfigs(t *testing.T) {
	const failed = "-ERR CONFIG SET failed (possibly related to argument 'dir') - "
	for gate, want := range map[conf.Gate]string{
		"no": "can't set protected config", "local": "cairn does not support moving the data while it runs",
	} {
		e := harness.StartEmbedded(t, func(o *server.Options) { o.Config.EnableProtectedConfigs = gate })
		e.Connect().Expect(failed+want, "CONFIG", "SET", "dir", t.TempDir())
	}
}
