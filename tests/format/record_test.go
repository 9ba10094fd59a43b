package format

import (
	"archive/zip"
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"cairn/storage"
	"cairn/tests/harness"
)

var rewriteFormat = flag.Bool("rewrite-format1", false, "replace the archives of testdata/format1; never after a release")

func TestRewriteFormat1(t *testing.T) {
	if !*rewriteFormat {
		t.Skip("it needs -rewrite-format1")
	}
	if storage.NewestFormat != 1 {
		t.Fatal("this code no longer writes format 1")
	}
	t.Run("standalone", recordStandalone)
	t.Run("cluster", recordClusterNode)
}

func recordStandalone(t *testing.T) {
	dir, backupDir := harness.TempDir(t), harness.TempDir(t)
	dest := filepath.Join(backupDir, "backup")
	p := harness.StartBinary(t, dir)
	client := harness.Connect(t, p.Address)
	writeForTables(client)
	runLines(client, "SELECT 1", "SET other first", "SADD others a b", "SELECT 2", "SET flushed 1", "SELECT 3", "SET swapped 1")
	harness.StopCleanly(t, p)

	p = harness.StartBinary(t, dir)
	client = harness.Connect(t, p.Address)
	harness.ExpectExit(t, 0, "step 1: base", "backup", "--addr", p.Address, "--to", dest)
	checkpoints := checkpointCount(t, client)
	writeForLog(client)
	runLines(client, "SELECT 1", "APPEND other ,second", "SELECT 2", "FLUSHDB", "SET refilled 1", "SWAPDB 3 4")
	harness.ExpectExit(t, 0, "step 2: log", "backup", "--addr", p.Address, "--to", dest)
	r := recorder{client: client}
	for db := range 5 {
		r.ask("", "SELECT", strconv.Itoa(db))
		r.askEveryKey()
	}
	r.askLibraries()
	killWithTail(t, p, client, checkpoints)
	packFormat(t, "standalone.zip", dir, r.text.String())
	packFormat(t, "backup.zip", backupDir, r.text.String())
}

func recordClusterNode(t *testing.T) {
	dir := harness.TempDir(t)
	p, client := harness.StartLoneNode(t, dir)
	client.Must("CLUSTER", "ADDSLOTSRANGE", "0", "16383")
	harness.AwaitClusterUp(t, client)
	writeForTables(client)
	harness.StopCleanly(t, p)

	p, client = harness.StartLoneNode(t, dir)
	harness.AwaitClusterUp(t, client)
	checkpoints := checkpointCount(t, client)
	writeForLog(client)
	r := recorder{client: client}
	r.ask("", "CLUSTER", "MYID")
	r.ask("", "CLUSTER", "MYSHARDID")
	for _, key := range r.askEveryKey() {
		slot := client.Must("CLUSTER", "KEYSLOT", key).Text
		r.ask("", "CLUSTER", "COUNTKEYSINSLOT", slot)
		r.ask("sorted", "CLUSTER", "GETKEYSINSLOT", slot, "100")
	}
	r.askLibraries()
	killWithTail(t, p, client, checkpoints)
	packFormat(t, "cluster.zip", dir, r.text.String())
}

func checkpointCount(t *testing.T, client *harness.Client) int {
	t.Helper()
	count, err := strconv.Atoi(client.Info("checkpoints"))
	if err != nil {
		t.Fatal(err)
	}
	return count
}

// killWithTail requires that the last writes are only in the log. A new base of the backup would be a checkpoint too.
func killWithTail(t *testing.T, p *harness.Process, client *harness.Client, checkpointsBefore int) {
	t.Helper()
	if checkpointCount(t, client) != checkpointsBefore {
		t.Fatal("a checkpoint has taken the log's tail")
	}
	p.Kill()
}

// recorder writes a transcript of a server's replies.
type recorder struct {
	client *harness.Client
	text   strings.Builder
}

// ask takes an order as a transcript's step has it: "", "sorted" or "pairs".
func (r *recorder) ask(order string, args ...string) harness.Reply {
	reply := r.client.Must(args...)
	if width := map[string]int{"sorted": 1, "pairs": 2}[order]; width > 0 {
		reply = reply.Sorted(width)
	}
	r.text.WriteString(order + ">")
	for _, arg := range args {
		fmt.Fprintf(&r.text, " %q", arg)
	}
	fmt.Fprintf(&r.text, "\n%s\n", reply)
	return reply
}

// askEveryKey both lists and looks up the elements, since those take different paths through the trees.
func (r *recorder) askEveryKey() (keys []string) {
	r.ask("", "DBSIZE")
	keys = r.ask("sorted", "KEYS", "*").Texts()
	for _, key := range keys {
		r.ask("", "PEXPIRETIME", key)
		switch r.ask("", "TYPE", key).Text {
		case "string":
			r.ask("", "GET", key)
		case "list":
			r.ask("", "LRANGE", key, "0", "-1")
			r.ask("", "LINDEX", key, strconv.FormatInt(r.ask("", "LLEN", key).Int()/2, 10))
		case "set":
			r.ask("", append([]string{"SMISMEMBER", key}, r.ask("sorted", "SMEMBERS", key).Texts()...)...)
		case "zset":
			r.ask("", append([]string{"ZMSCORE", key}, r.ask("", "ZRANGE", key, "0", "-1").Texts()...)...)
			r.ask("", "ZRANGE", key, "0", "+inf", "BYSCORE", "WITHSCORES")
		case "hash":
			r.ask("pairs", "HGETALL", key)
			fields := r.ask("sorted", "HKEYS", key).Texts()
			r.ask("", append([]string{"HPEXPIRETIME", key, "FIELDS", strconv.Itoa(len(fields))}, fields...)...)
		case "stream":
			r.ask("", "XINFO", "STREAM", key, "FULL", "COUNT", "0")
		default: // Any other type than a Bloom filter fails here.
			r.ask("", "BF.INFO", key)
			r.ask("", append([]string{"BF.MEXISTS", key}, formatElements(0, 2*tableElements)...)...)
		}
	}
	return keys
}

func (r *recorder) askLibraries() {
	for _, library := range []string{"old", "new", "dropped"} {
		r.ask("", "FUNCTION", "LIST", "LIBRARYNAME", library, "WITHCODE")
	}
	r.ask("", "FCALL", "old_name", "0")
	r.ask("", "FCALL", "new_name", "0")
}

func packFormat(t *testing.T, name, dir, transcript string) {
	t.Helper()
	harness.WriteFile(t, filepath.Join(dir, formatTranscript), transcript)
	unwanted, _ := filepath.Glob(filepath.Join(dir, "cairn-data", "BALLAST-*")) // The pattern is valid.
	for _, path := range append(unwanted, filepath.Join(dir, "output.log")) {
		if err := os.RemoveAll(path); err != nil {
			t.Fatal(err)
		}
	}
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	if err := cmp.Or(archive.AddFS(os.DirFS(dir)), archive.Close(), os.MkdirAll(harness.Format1Folder, 0o755)); err != nil {
		t.Fatal(err)
	}
	harness.WriteFile(t, filepath.Join(harness.Format1Folder, name), packed.String())
}
