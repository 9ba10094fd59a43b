package damage

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cairn/tests/harness"
	"cairn/tests/workload"
)

type repairKey struct {
	db   int
	name string
}

// repairValue is a value as its elements, of which the first is the type and the deadline.
type repairValue []string

func readRepairValue(client *harness.Client, name string) repairValue {
	kind := client.Must("TYPE", name).Text
	value := repairValue{kind + " " + client.Must("PEXPIRETIME", name).Text}
	pairs := func(reply harness.Reply) {
		for pair := range slices.Chunk(reply.Texts(), 2) {
			value = append(value, pair[0]+"="+pair[1])
		}
		slices.Sort(value[1:])
	}
	switch kind {
	case "none":
		return nil
	case "string":
		value = append(value, client.Must("GET", name).Text)
	case "list":
		value = append(value, client.Must("LRANGE", name, "0", "-1").Texts()...)
	case "set":
		value = append(value, slices.Sorted(slices.Values(client.Must("SMEMBERS", name).Texts()))...)
	case "hash":
		pairs(client.Must("HGETALL", name))
	case "zset":
		pairs(client.Must("ZRANGE", name, "0", "-1", "WITHSCORES"))
	case "stream":
		for _, entry := range client.Must("XRANGE", name, "-", "+").Items {
			value = append(value, entry.Items[0].Text+strings.Join(entry.Items[1].Texts(), "="))
		}
	}
	return value
}

const repairDatabases = 2

func readRepairState(client *harness.Client) map[repairKey]repairValue {
	state := map[repairKey]repairValue{}
	for db := range repairDatabases {
		client.Must("SELECT", strconv.Itoa(db))
		for _, name := range client.Must("KEYS", "*").Texts() {
			state[repairKey{db, name}] = readRepairValue(client, name)
		}
	}
	return state
}

// repairModel is a server's directory, with all that its keys hold and ever held.
type repairModel struct {
	dir   string
	final map[repairKey]repairValue
	// values has each name with each value that it had in any database, and elements those of all values.
	values   map[[2]string]bool
	elements map[string]bool
}

const repairLibrary = "#!lua name=kept\nredis.register_function('answer', function() return 42 end)"

// newRepairModel writes all types, with checkpoints and restarts between. Large values have pages.
func newRepairModel(t *testing.T, random *rand.Rand, killed bool, backlog string) *repairModel {
	m := &repairModel{dir: harness.TempDir(t), values: map[[2]string]bool{}, elements: map[string]bool{}}
	for run := range 2 {
		p := harness.StartBinary(t, m.dir, harness.WithDebug("--repl-backlog-size", backlog, "--save", "", "--appendfsync", []string{"everysec", "always"}[run])...)
		client := harness.Connect(t, p.Address)
		client.Must("FUNCTION", "LOAD", "REPLACE", repairLibrary)
		for round := range 3 {
			if round > 0 {
				client.Must("SAVE")
			}
			for step := range 120 {
				if step == 60 && run+round == 1 {
					harness.AttemptAll(client, "SELECT 1", "FLUSHDB", "SWAPDB 0 1")
				}
				m.write(client, random)
			}
		}
		harness.RequireLoosened(t, harness.MemberWrites(client))
		if m.final = readRepairState(client); killed && run == 1 {
			p.Kill()
		} else {
			harness.StopCleanly(t, p)
		}
	}
	removeDataFiles(t, m.dir, "BALLAST*")
	return m
}

func (m *repairModel) write(client *harness.Client, random *rand.Rand) {
	text := func(bytes int) string { return fmt.Sprintf("%x", workload.Noise(random.IntN(1<<24), bytes/2)) }
	member := func() string { return fmt.Sprintf("member-%04d-%s", random.IntN(2000), strings.Repeat("x", 20)) }
	kind, count := random.IntN(7), 1+random.IntN(3)
	name := fmt.Sprintf("%d:%d", kind, random.IntN(40))
	if random.IntN(2) == 0 {
		name, count = fmt.Sprintf("%d:large", kind), 1+random.IntN(60)
	}
	repeat := func(command []string, element func() []string) []string {
		for range count {
			command = append(command, element()...)
		}
		return command
	}
	command := [][]string{
		{"SET", name, text(count * 200)},
		{"SETRANGE", name, strconv.Itoa(random.IntN(count * 1000)), text(count * 40)},
		repeat([]string{"RPUSH", name}, func() []string { return []string{text(60)} }),
		repeat([]string{"SADD", name}, func() []string { return []string{member()} }),
		repeat([]string{"HSET", name}, func() []string { return []string{member(), text([]int{40, 40, 40, 900}[random.IntN(4)])} }),
		repeat([]string{"ZADD", name}, func() []string { return []string{strconv.Itoa(random.IntN(1000)), member()} }),
		{"XADD", name, "*", "field", text(count * 10)},
	}[kind]
	other := fmt.Sprintf("%d:%d", kind, random.IntN(40))
	switch random.IntN(25) {
	case 0:
		command = []string{"DEL", other}
	case 1:
		command = []string{"RENAME", name, other}
	case 2:
		command = []string{"EXPIRE", name, strconv.Itoa(100_000 + random.IntN(1000))}
	case 3, 4:
		command = [][]string{{"APPEND", name, "more"}, {"APPEND", name, "more"}, {"LPOP", name, "20"}, {"SPOP", name, "20"},
			{"HDEL", name, member()}, {"ZPOPMIN", name, "20"}, {"XTRIM", name, "MAXLEN", "5"}}[kind]
	}
	db := strconv.Itoa(random.IntN(repairDatabases))
	client.Must("SELECT", db)
	client.Must("DEBUG", "LOOSEN", db) // Database 0 keeps its leaves packed.
	client.Do(command...)              // A key to rename may be missing.
	for _, name := range []string{name, other} {
		value := readRepairValue(client, name)
		m.values[[2]string{name, strings.Join(value, "\n")}] = true
		for _, element := range value {
			m.elements[element] = true
		}
	}
}
