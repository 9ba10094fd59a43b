package backup

import (
	"crypto/rand"
	"fmt"
	"os/exec"
	"path/filepath"
	"sort"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"cairn/backup/s3test"
	"cairn/tests/harness"
)

func addBackupFiller(client *harness.Client, keys int) {
	args := []string{"MSET"}
	for i := range keys {
		args = append(args, fmt.Sprint("filler:", i), rand.Text()+rand.Text()+rand.Text()+rand.Text())
	}
	client.Must(args...)
}

// timedWriter writes numbered transactions, and notes when each was sent and answered.
type timedWriter struct {
	name           string
	sent, answered []int64
	count          atomic.Int64
}

const timedFields = 300

func (w *timedWriter) run(conn *harness.Conn, stop *atomic.Bool) error {
	for i := 0; !stop.Load(); i++ {
		n := strconv.Itoa(i)
		commands := [][]string{{"MULTI"}, {"RPUSH", w.name, n}, {"HSET", w.name + ":hash", strconv.Itoa(i % timedFields), n}, {"APPEND", w.name + ":text", "."}, {"EXEC"}}
		w.sent = append(w.sent, time.Now().UnixMilli())
		for _, command := range commands {
			if reply, err := conn.Do(command...); err != nil || reply.IsError() {
				return fmt.Errorf("%s: %s, %w", command, reply, err)
			}
		}
		w.answered = append(w.answered, time.Now().UnixMilli())
		w.count.Add(1)
	}
	return nil
}

// expectAt requires exactly the first transactions: all that were answered by then, and none that was sent later.
func (w *timedWriter) expectAt(t *testing.T, client *harness.Client, at int64) {
	t.Helper()
	upTo := func(times []int64) int { return sort.Search(len(times), func(i int) bool { return times[i] > at }) }
	list := client.Must("LRANGE", w.name, "0", "-1").Texts()
	if len(list) < upTo(w.answered) || len(list) > upTo(w.sent) {
		t.Fatalf("%s has %d writes, want %d to %d", w.name, len(list), upTo(w.answered), upTo(w.sent))
	}
	for i, item := range list {
		if item != strconv.Itoa(i) || i >= len(list)-timedFields && client.Must("HGET", w.name+":hash", strconv.Itoa(i%timedFields)).Text != item {
			t.Fatalf("write %d of %s is wrong", i, w.name)
		}
	}
	if length := client.Must("STRLEN", w.name+":text").Int(); length != int64(len(list)) {
		t.Fatalf("%s has %d appends for %d writes", w.name, length, len(list))
	}
}

func TestBackupsUnderLoadRestoreAChosenMoment(t *testing.T) {
	for kind, root := range map[string]func(*testing.T) string{"directory": (*testing.T).TempDir, "s3": s3test.Start} {
		t.Run(kind, func(t *testing.T) {
			dest, address := root(t)+"/backups", harness.StartBinary(t, harness.TempDir(t), harness.WithDebug()...).Address
			client := harness.Connect(t, address)
			addBackupFiller(client, 5000)
			harness.Loosen(client)
			writers := []*timedWriter{{name: "a"}, {name: "b"}, {name: "c"}}
			var stop atomic.Bool
			var running sync.WaitGroup
			finish := func() { stop.Store(true); running.Wait() }
			defer finish()
			for _, w := range writers {
				for i := range 30 { // Only a hash that has left its root has loose leaves.
					client.Must("HSET", w.name+":hash", fmt.Sprint("filler:", i), strings.Repeat("v", 100))
				}
				conn := harness.Connect(t, address).Conn
				running.Go(func() {
					if err := w.run(conn, &stop); err != nil {
						t.Error(err)
					}
				})
			}
			letWrite := func() int64 {
				wanted := writers[0].count.Load() + 50
				harness.Eventually(t, "more is written", func() bool { return writers[0].count.Load() > wanted })
				return time.Now().UnixMilli()
			}
			letWrite()
			harness.ExpectExit(t, 0, "step 1: base", "backup", "--addr", address, "--to", dest)
			moments := []int64{letWrite()}
			harness.ExpectExit(t, 0, "log up to", "backup", "--addr", address, "--to", dest)
			moments = append(moments, letWrite())
			finish()
			harness.RequireLoosened(t, harness.MemberWrites(client))
			moments = append(moments, time.Now().UnixMilli())
			time.Sleep(2 * time.Millisecond)
			client.Must("FLUSHALL")
			harness.ExpectExit(t, 0, "log up to", "backup", "--addr", address, "--to", dest)

			for _, at := range moments {
				restored := harness.RestoreAndConnect(t, dest, "--at", time.UnixMilli(at).In(time.FixedZone("", 3600)).Format(time.RFC3339Nano))
				restored.Expect("5009", "DBSIZE")
				for _, w := range writers {
					w.expectAt(t, restored, at)
				}
			}
			harness.RestoreAndConnect(t, dest, "--maxmemory", "128mb").Expect("0", "DBSIZE")
			harness.ExpectExit(t, 0, "ok: ", "backup", "verify", "--from", dest)
			harness.ExpectExit(t, 0, "\n1-", "backup", "list", "--from", dest)
		})
	}
}

func TestBackupFollowsAcrossACrashAndStopsCleanly(t *testing.T) {
	dir, dest := harness.TempDir(t), t.TempDir()
	socket := filepath.Join(dir, "socket")
	first := harness.StartBinary(t, dir, "--unixsocket", socket)
	client := harness.Connect(t, first.Address)
	addBackupFiller(client, 1000)
	follower := exec.Command(harness.Cairn(t), "backup", "--addr", socket, "--to", dest, "--follow", "--interval", "20ms", "--keep", "1")
	var output strings.Builder
	follower.Stdout, follower.Stderr = &output, &output
	if err := follower.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = follower.Process.Kill() })
	awaitFollowing := func() {
		steps := func() int {
			names, _ := filepath.Glob(filepath.Join(dest, "manifests", "*.zst"))
			return len(names)
		}
		before := steps()
		harness.Eventually(t, "steps are published", func() bool {
			client.Must("INCR", "counter")
			return steps() > before+2
		})
	}
	awaitFollowing()
	client.Must("RPUSH", "list", "before")
	first.Kill()
	client = harness.Connect(t, harness.StartBinary(t, dir, "--unixsocket", socket).Address)
	client.Must("RPUSH", "list", "after")
	awaitFollowing()
	client.Must("RPUSH", "list", "last")
	if err := follower.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if err := follower.Wait(); err != nil || strings.Count(output.String(), "base at") != 1 || strings.Contains(output.String(), "cannot be restored") {
		t.Fatalf("%v:\n%s", err, &output)
	}
	if got := harness.RestoreAndConnect(t, dest).Must("LRANGE", "list", "0", "-1").Texts(); strings.Join(got, " ") != "before after last" {
		t.Errorf("restored %q", got)
	}
}

func TestBackupWithAUserAndTLS(t *testing.T) {
	s, dest := harness.StartTLS(t), t.TempDir()
	s.Admin.Must("SET", "k", "v")
	s.Admin.Must("ACL", "SETUSER", "copier", "on", ">secret", "+cairn.backup")
	s.Admin.Must("ACL", "SETUSER", "app", "on", ">secret", "~*", "+@all", "-@dangerous")
	s.Admin.Must("CONFIG", "SET", "requirepass", "other")
	own := harness.IssueCertificate(t, "client", s.Authority)
	expect := func(code int, want string, flags ...string) {
		t.Helper()
		harness.ExpectExit(t, code, want, append([]string{"backup", "--addr", "127.0.0.1:" + s.Port, "--to", dest, "--cert", own.CertFile, "--key", own.KeyFile}, flags...)...)
	}
	trust := "--cacert=" + s.Authority.CertFile
	t.Setenv("REDISCLI_AUTH", "")
	expect(1, "unknown authority", "--password", "other")
	expect(1, "NOAUTH", trust)
	expect(1, "WRONGPASS", trust, "--password", "wrong", "--follow")
	expect(1, "NOPERM", trust, "--user", "app", "--password", "secret")
	expect(0, "step 1: base", trust, "--password", "other")
	t.Setenv("REDISCLI_AUTH", "secret")
	expect(0, "step 2: log", trust, "--user", "copier")
	if got := harness.RestoreAndConnect(t, dest).Must("GET", "k").Text; got != "v" {
		t.Errorf("restored %q", got)
	}
}

func TestBackupAndRestoreExplainBadRequests(t *testing.T) {
	s, dest, taken := harness.StartEmbedded(t), t.TempDir(), t.TempDir()
	harness.ExpectExit(t, 1, "holds no backup", "backup", "list", "--from", dest)
	harness.ExpectExit(t, 1, "required", "backup", "--to", dest)
	harness.ExpectExit(t, 1, "not ftp://", "backup", "--addr", s.Address(), "--to", "ftp://127.0.0.1/x")
	harness.ExpectExit(t, 1, "--keep", "backup", "--addr", s.Address(), "--to", dest, "--keep", "0")
	harness.ExpectExit(t, 0, "base", "backup", "--addr", s.Address(), "--to", dest)
	harness.ExpectExit(t, 1, "already holds cairn data", "restore", "--from", dest, "--dir", s.Options.Config.Dir)
	harness.WriteFile(t, filepath.Join(taken, "dump.rdb"), "REDIS")
	harness.ExpectExit(t, 1, "already holds data", "restore", "--from", dest, "--dir", taken)
	harness.ExpectExit(t, 1, "is not a time", "restore", "--from", dest, "--dir", t.TempDir(), "--at", "yesterday")
	harness.ExpectExit(t, 1, "covers these times", "restore", "--from", dest, "--dir", t.TempDir(), "--at", "2001-01-01T00:00:00Z")
}

func TestBackupCommandHoldsABaseForOneConnection(t *testing.T) {
	s := harness.StartEmbedded(t)
	client := s.Connect()
	refused := func(c *harness.Client, want string, args ...string) {
		t.Helper()
		if reply := c.Do(append([]string{"CAIRN.BACKUP"}, args...)...); !reply.IsError() || !strings.Contains(reply.Text, want) {
			t.Errorf("%q: got %.100s, want an error with %q", args, reply, want)
		}
	}
	bases := func() int {
		names, _ := filepath.Glob(filepath.Join(s.Options.Config.Dir, "*", "scratch", "base-*"))
		return len(names)
	}
	client.Must("CAIRN.BACKUP", "BASE")
	base := client.Must("CAIRN.BACKUP", "BASE")
	if bases() != 1 {
		t.Fatalf("a connection holds %d bases", bases())
	}
	name := client.Must("CAIRN.BACKUP", "FILES").Items[0].Text
	refused(s.Connect(), "holds no base", "READ", name, "0", "1")
	refused(client, "has no file", "READ", "../../FORMAT", "0", "1")
	refused(client, "out of range", "READ", name, "0", "9223372036854775807")
	refused(client, "out of range", "HASH", name, "-1", "1")
	if past := client.Must("CAIRN.BACKUP", "READ", name, "9223372036854775807", "1"); past.Text != "" {
		t.Errorf("read %s past the end", past)
	}
	history, position := harness.MapValue(base, "history").Text, strconv.FormatInt(harness.MapValue(base, "position").Int(), 10)
	refused(client, "no log open", "READLOG", position, "1")
	refused(client, "NOLOG", "OPENLOG", "other", position, "")
	refused(client, "NOLOG", "OPENLOG", history, position+"000", "")
	refused(client, "NOLOG", "OPENLOG", history, position, "other")
	client.Must("CAIRN.BACKUP", "OPENLOG", history, position, harness.MapValue(base, "fingerprint").Text)
	client.Must("SET", "k", "a value")
	if log := client.Must("CAIRN.BACKUP", "READLOG", position, "1000").Text; !strings.Contains(log, "a value") {
		t.Errorf("the log is %q", log)
	}
	client.Must("MULTI")
	refused(client, "not allowed inside a transaction", "STATUS")
	_ = client.Conn.Close()
	harness.Eventually(t, "the base is removed", func() bool { return bases() == 0 })
}
