package damage

import (
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cairn/repair"
	"cairn/server"
	"cairn/storage"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

var repairs = flag.Int("repairs", 10, "random damages to repair, for each way of stopping")

// repaired is the outcome of a repair.
type repaired struct {
	*harness.Embedded
	client *harness.Client
	listed map[repairKey]repair.Finding
	ranges []repair.Finding
	notes  string
}

// repairData requires that the damaged data stays as it is. When the test ends, the new data is checked.
func repairData(t *testing.T, dir string) *repaired {
	t.Helper()
	before, to := dataContents(t, dir), harness.TempDir(t)
	r := &repaired{listed: map[repairKey]repair.Finding{}}
	from := storage.Options{Dir: dir, Settings: storage.Settings{MemoryBytes: 8 << 20}, Log: slog.New(slog.NewTextHandler(t.Output(), nil))}
	harness.OrFail(repair.Run(t.Context(), from, to, func(f repair.Finding) error {
		switch f.Kind {
		case repair.Notice:
			r.notes += f.Text + "\n"
		case repair.Range:
			f.Range.Name, f.Range.Until = slices.Clone(f.Range.Name), slices.Clone(f.Range.Until)
			r.ranges = append(r.ranges, f)
		default:
			r.listed[repairKey{f.DB, string(f.Key)}] = repair.Finding{Kind: f.Kind, Text: f.Text}
		}
		return nil
	}))(t)
	if !maps.Equal(before, dataContents(t, dir)) {
		t.Fatal("the repair changed the damaged data")
	}
	r.Embedded = harness.StartEmbedded(t, func(o *server.Options) { o.Config.Dir = to })
	r.client = r.Connect()
	return r
}

// tellsOfAbsence reports whether the findings allow for a key to be missing.
func (r *repaired) tellsOfAbsence(key repairKey) bool {
	return r.listed[key].Kind == repair.Lost || strings.Contains(r.notes, "keys that they made are missing") ||
		slices.ContainsFunc(r.ranges, func(f repair.Finding) bool {
			return f.DB == key.db && string(f.Range.Name) <= key.name && (f.Range.Until == nil || key.name <= string(f.Range.Until))
		})
}

// judge returns how many keys are exactly right.
func (m *repairModel) judge(t *testing.T, r *repaired) (right int) {
	t.Helper()
	state := readRepairState(r.client)
	if strings.Contains(r.notes, "may belong in another") {
		t.Log("the keys' databases are not known")
		return 0
	}
	for key := range m.final {
		if state[key] == nil && !r.tellsOfAbsence(key) {
			t.Errorf("%v is missing, and not listed", key)
		}
	}
	for key, value := range state {
		finding, isListed := r.listed[key]
		switch {
		case slices.Equal(value, m.final[key]):
			right++
		case !isListed:
			t.Errorf("%v is wrong, and not listed", key)
		case finding.Kind == repair.Stale && finding.Text == "":
			if !m.values[[2]string{key.name, strings.Join(value, "\n")}] {
				t.Errorf("%v is listed as stale, but never had its value", key)
			}
		case strings.HasPrefix(value[0], "string"):
		case slices.ContainsFunc(value, func(element string) bool { return !m.elements[element] }):
			t.Errorf("%v has an element that never existed", key)
		case !strings.Contains(finding.Text, "out of date") && finding.Kind == repair.Partial:
			if slices.ContainsFunc(value, func(element string) bool { return !slices.Contains(m.final[key], element) }) {
				t.Errorf("%v is listed only as partial, but has an old element", key)
			}
		}
	}
	if reply := r.client.Do("FCALL", "answer", "0"); reply.Text != "42" && !strings.Contains(r.notes, "libraries may be missing") {
		t.Errorf("the function gives %s", reply)
	}
	return right
}

func TestARepairListsEveryKeyThatIsNotRight(t *testing.T) {
	t.Parallel()
	for i, sample := range []struct {
		killed  bool
		backlog string
	}{{true, "1"}, {false, "1"}, {true, "64mb"}} {
		t.Run(fmt.Sprintf("%+v", sample), func(t *testing.T) {
			random := rand.New(rand.NewPCG(*workload.Seed, uint64(i)))
			m := newRepairModel(t, random, sample.killed, sample.backlog)
			if r := repairData(t, m.dir); m.judge(t, r) != len(m.final) || len(r.listed)+len(r.ranges)+len(r.notes) > 0 {
				t.Fatalf("sound data gives %v %v %s", r.listed, r.ranges, r.notes)
			}
			right := 0
			for n := range *repairs {
				t.Run(strconv.Itoa(n), func(t *testing.T) {
					dir := copyOfData(t, m.dir)
					patterns := [][]string{{"tables/*.sst"}, {"log/*.log"}, {"tables/*.sst", "tables/*.sst"}, {"tables/MANIFEST-*"}, {"tables/*.sst", "log/*.log"}}[n%5]
					if n%10 == 3 || random.IntN(4) == 0 { // As an older release leaves it.
						removeDataFiles(t, dir, "tables/copy.*")
					}
					for _, pattern := range patterns {
						paths := dataFiles(t, dir, pattern)
						paths = paths[random.IntN(len(paths)):] // The newest matter most.
						t.Log(harness.Damage(random.IntN(int(harness.Damages))).Deal(t, paths[random.IntN(len(paths))], random))
					}
					r := repairData(t, dir)
					kept := m.judge(t, r)
					t.Logf("%d of %d keys are right, and %d are listed\n%s", kept, len(m.final), len(r.listed), r.notes)
					right += kept
				})
			}
			if right < *repairs*len(m.final)/2 {
				t.Errorf("only %d keys of %d were saved", right, *repairs*len(m.final))
			}
		})
	}
}

// zeroPageWith damages the table that holds a text, which must not be compressible.
func zeroPageWith(t *testing.T, dir, text string) {
	t.Helper()
	for _, path := range dataFiles(t, dir, "tables/*.sst") {
		if at := strings.Index(harness.FileText(t, path), text); at >= 0 {
			harness.ZeroedPage.DealAt(t, path, int64(at))
			return
		}
	}
	t.Fatal("no table has the text")
}

// dataWithoutLog returns the directory of a server that has done something, so that only its tables have the data.
func dataWithoutLog(t *testing.T, fill func(*harness.Client)) string {
	cairn := harness.StartEmbedded(t)
	fill(cairn.Connect())
	cairn.Stop()
	dir := copyOfData(t, cairn.Options.Config.Dir)
	removeDataFiles(t, dir, "log/*.log")
	return dir
}

func TestARepairKeepsTheRestOfALargeValue(t *testing.T) {
	t.Parallel()
	const elements = 4000
	element := func(n int) string { return workload.Noise(n, 100) }
	for _, add := range [][]string{{"RPUSH", "ELEMENT"}, {"SADD", "ELEMENT"}, {"HSET", "ELEMENT", "v"}, {"ZADD", "1", "ELEMENT"}, {"XADD", "*", "f", "ELEMENT"}} {
		t.Run(add[0], func(t *testing.T) {
			var whole repairValue
			sample := dataWithoutLog(t, func(client *harness.Client) {
				for n := range elements {
					command := slices.Concat([]string{add[0], "large"}, add[1:])
					command[slices.Index(command, "ELEMENT")] = element(n)
					client.Send(command...)
				}
				for range elements {
					client.Receive()
				}
				client.Must("EXPIRE", "large", "100000")
				whole = readRepairValue(client, "large")
			})
			for _, offset := range []int64{8 << 10, 200 << 10} {
				dir := copyOfData(t, sample)
				harness.ZeroedPage.DealAt(t, newestDataFile(t, dir, "tables/*.sst"), offset)
				r := repairData(t, dir)
				value := readRepairValue(r.client, "large")
				kept, finding := len(value)-1, r.listed[repairKey{0, "large"}]
				if kept < elements-150 || value[0] != whole[0] || kept < elements && !strings.Contains(finding.Text, fmt.Sprintf("keeps %d of %d", kept, elements)) {
					t.Errorf("damage at %d leaves %d elements, and the finding %q", offset, kept, finding.Text)
				}
			}
		})
	}
}

func TestARepairHonoursTheLossesThatAServerRecorded(t *testing.T) {
	t.Parallel()
	const keys = 200
	cairn := harness.StartEmbedded(t)
	for version := range 2 {
		client := cairn.Connect()
		for n := range keys {
			client.Must("SET", workload.BulkyKey(n), workload.Noise(version*keys+n, 200))
		}
		cairn.Restart()
	}
	cairn.Stop()
	dir := copyOfData(t, cairn.Options.Config.Dir)
	removeDataFiles(t, dir, "log/*.log")
	zeroPageWith(t, dir, workload.Noise(keys+50, 200)[50:150])

	p := harness.StartBinary(t, dir)
	client := harness.Connect(t, p.Address)
	client.Must("CAIRN.DAMAGE", "SCRUB")
	client.Must("SET", workload.BulkyKey(51), "written again")
	harness.StopCleanly(t, p)
	harness.ExpectExit(t, 0, `left out: database 0: the key "key:50" is damaged`, "export", "--dir", copyOfData(t, dir), "export.rdb")
	r := repairData(t, dir)
	for n := range keys {
		_, isListed := r.listed[repairKey{0, workload.BulkyKey(n)}]
		if got := r.client.Must("GET", workload.BulkyKey(n)).Text; isListed == (got == workload.Noise(keys+n, 200) || got == "written again") || n == 50 && !isListed {
			t.Errorf("%s: listed is %v", workload.BulkyKey(n), isListed)
		}
	}
}

func TestCLIRepair(t *testing.T) {
	t.Parallel()
	dir, to := harness.TempDir(t), filepath.Join(harness.TempDir(t), "new")
	cluster := []string{"--cluster-enabled", "yes"}
	p := harness.StartBinary(t, dir, cluster...)
	client := harness.Connect(t, p.Address)
	client.Must("CLUSTER", "ADDSLOTSRANGE", "0", "16383")
	harness.Eventually(t, "the cluster serves", func() bool { return !client.Do("SET", "kept", "1").IsError() })
	client.Must("SAVE")
	client.Must("SET", "lost", "a write in the log")
	client.Must("SET", "later", "3")
	harness.ExpectExit(t, 1, "is a server using it?", "repair", "--dir", dir, "--to", to)
	p.Kill()
	segment := newestDataFile(t, dir, "log/*.log")
	harness.FlippedBit.DealAt(t, segment, int64(strings.Index(harness.FileText(t, segment), "a write in the log")))
	harness.OrFail(0, os.Remove(filepath.Join(dir, storage.Folder, "FORMAT")))(t)
	standIn := harness.OrFail(storage.Open(storage.Options{Dir: dir, Mode: storage.Cluster, HasCopyElsewhere: true, Log: slog.New(slog.DiscardHandler)}))(t)
	harness.OrFail(0, standIn.Close())(t)

	harness.ExpectExit(t, 1, "already holds", "repair", "--dir", dir, "--to", dir)
	harness.ExpectExit(t, 1, "must lie outside", "repair", "--dir", dir, "--to", filepath.Join(dir, storage.Folder, "new"))
	harness.ExpectExit(t, 1, "no cairn data", "repair", "--dir", to, "--to", to)
	harness.ExpectExit(t, 0, "saved 2 keys", "repair", "--dir", dir, "--to", to)
	harness.RequireMatch(t, `(?s)note: .*`+filepath.Base(segment)+`.*\nstale: db 0 key "kept"\n$`, harness.FileText(t, to, "repair-report.txt"))
	harness.CheckDir(t, to)

	data := filepath.Join(dir, storage.Folder)
	harness.OrFail(0, os.RemoveAll(data))(t)
	harness.OrFail(0, os.Rename(filepath.Join(to, storage.Folder), data))(t)
	client = harness.Connect(t, harness.StartBinary(t, dir, cluster...).Address)
	harness.Eventually(t, "the cluster serves the repaired data", func() bool { return client.Do("GET", "later").Text == "3" })
}
