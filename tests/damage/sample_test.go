package damage

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cairn/storage"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

// damageSample is keys of every layout, and what each must read as. A key's name tells its type.
type damageSample struct {
	random *rand.Rand
	want   map[string]string // Also for keys that were deleted, whose older versions must not come back.
}

func newDamageSample(random *rand.Rand) *damageSample {
	return &damageSample{random, map[string]string{}}
}

func readerOf(name string) []string {
	switch kind, _, _ := strings.Cut(name, ":"); kind {
	case "hash":
		return []string{"HGETALL", name}
	case "zset":
		return []string{"ZRANGE", name, "0", "-1", "WITHSCORES"}
	case "list":
		return []string{"LRANGE", name, "0", "-1"}
	}
	return []string{"GET", name}
}

func (s *damageSample) command() []string {
	r := s.random
	name := func(kind string, keys int) string { return fmt.Sprintf("%s:%03d", kind, r.IntN(keys)) }
	value := func(most int) string { return workload.Noise(r.IntN(1<<24), 1+r.IntN(most)) }
	switch n := r.IntN(100); {
	case n < 30:
		return []string{"SET", name("text", 300), value(900)}
	case n < 40:
		return []string{"SET", name("text", 300), value(900), "EX", "100000"}
	case n < 45:
		return []string{"APPEND", name("text", 300), value(20)}
	case n < 50:
		return []string{"DEL", name("text", 300)}
	case n < 52:
		return []string{"SETRANGE", name("long", 4), strconv.Itoa(r.IntN(100_000)), value(6000)}
	case n < 70:
		return []string{"HSET", name("hash", 6), name("field", 300), value(300)}
	case n < 85:
		return []string{"ZADD", name("zset", 3), strconv.Itoa(r.IntN(1000)), value(100)}
	case n < 99:
		return []string{"RPUSH", name("list", 5), value(1200)}
	}
	return []string{"DEL", name("list", 5)}
}

// write leaves a checkpoint after each batch but the last, which only the log holds. The server
// must allow DEBUG. It loosens leaves for only a part of the last two batches, so that both forms are stored.
func (s *damageSample) write(t *testing.T, client *harness.Client, batches, commands int) {
	t.Helper()
	for batch := range batches {
		if batch > 0 {
			takeCheckpoint(t, client)
		}
		var writes [][]string
		for range commands {
			writes = append(writes, s.command())
			s.want[writes[len(writes)-1][1]] = ""
		}
		if batch >= batches-2 {
			writes = slices.Concat(writes[commands/5:], [][]string{{"DEBUG", "LOOSEN", "1"}}, writes[:commands/5], [][]string{{"DEBUG", "LOOSEN", "0"}})
		}
		for _, reply := range harness.DoAll(client, writes) {
			if reply.IsError() {
				t.Fatal(reply.Text)
			}
		}
	}
	harness.RequireLoosened(t, harness.MemberWrites(client))
	for name, reply := range s.read(client) {
		s.want[name] = reply.String()
	}
}

func takeCheckpoint(t *testing.T, client *harness.Client) {
	t.Helper()
	end := harness.InfoNumber(client, "log_end")
	harness.Eventually(t, "a checkpoint has been taken", func() bool {
		client.Do("BGREWRITEAOF")
		return harness.InfoNumber(client, "checkpoint_position") >= end
	})
}

func (s *damageSample) read(client *harness.Client) map[string]harness.Reply {
	var reads [][]string
	for name := range s.want {
		reads = append(reads, readerOf(name))
	}
	replies := map[string]harness.Reply{}
	for i, reply := range harness.DoAll(client, reads) {
		replies[reads[i][1]] = reply
	}
	return replies
}

// failing requires that no reply is wrong, and returns the keys that give errors, in order.
func (s *damageSample) failing(t *testing.T, client *harness.Client) (names []string) {
	t.Helper()
	for name, reply := range s.read(client) {
		if reply.IsError() {
			names = append(names, name)
		} else if reply.String() != s.want[name] {
			t.Fatalf("%s reads as %.80q, not as %.80q", name, reply, s.want[name])
		}
	}
	slices.Sort(names)
	return names
}

func (s *damageSample) requireWhole(t *testing.T, client *harness.Client) {
	t.Helper()
	if failing := s.failing(t, client); len(failing) > 0 {
		t.Fatalf("%d keys fail: %s", len(failing), client.Do(readerOf(failing[0])...))
	}
}

// requireListed requires that CAIRN.DAMAGE KEYS accounts for each name.
func requireListed(t *testing.T, client *harness.Client, names []string) {
	t.Helper()
	listed := client.Must("CAIRN.DAMAGE", "KEYS")
	for _, name := range names {
		if !slices.ContainsFunc(listed.Items, func(lost harness.Reply) bool {
			if lost.Items[0].Text == "range" {
				return lost.Items[2].Text <= name && (lost.Items[3].Null || name <= lost.Items[3].Text)
			}
			return len(lost.Items) > 2 && lost.Items[2].Text == name
		}) {
			t.Fatalf("%s fails with %s, but is not among %.300s", name, client.Do(readerOf(name)...), listed)
		}
	}
}

func dataFiles(t *testing.T, dir, pattern string) []string {
	t.Helper()
	return harness.OrFail(filepath.Glob(filepath.Join(dir, storage.Folder, pattern)))(t)
}

// zeroMiddleOfLargestTable loses some records for good.
func zeroMiddleOfLargestTable(t *testing.T, dir string) (path string) {
	t.Helper()
	size := func(path string) int64 { return harness.OrFail(os.Stat(path))(t).Size() }
	path = slices.MaxFunc(dataFiles(t, dir, "tables/*.sst"), func(a, b string) int { return cmp.Compare(size(a), size(b)) })
	harness.ZeroedPage.DealAt(t, path, size(path)/2)
	return path
}
