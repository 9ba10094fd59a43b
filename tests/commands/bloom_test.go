package commands

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cairn/server"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

func randomItems(rng *rand.Rand, n int) []string {
	items := make([]string, n)
	for i := range items {
		items[i] = strconv.FormatUint(rng.Uint64(), 36)
	}
	return items
}

// countYes sends items in batches, and counts the answers of 1.
func countYes(client *harness.Client, command, key string, items []string) (yes int) {
	for batch := range slices.Chunk(items, 2000) {
		for _, answer := range client.Must(append([]string{command, key}, batch...)...).Items {
			yes += int(answer.Int())
		}
	}
	return yes
}

func TestBloomKeepsItsPromise(t *testing.T) {
	harness.SkipUnderRace(t, "one client computes at length")
	t.Parallel()
	embedded := harness.StartEmbedded(t, func(o *server.Options) { o.Config.MaxMemory, o.Config.RelaxedSync = 4*harness.TinyMemory, true })
	rng := rand.New(rand.NewPCG(*workload.Seed, 0))
	strangers := randomItems(rng, 50_000)
	for _, c := range []struct {
		reserve string
		items   int
		allowed float64
	}{
		{"0.01 100 NONSCALING", 100, 0.012},
		{"0.01 49900 NONSCALING", 49_900, 0.012},
		{"0.0078125 49900 NONSCALING", 49_900, 0.0078125}, // Nothing is gained from rounding this rate.
		{"0.01 20000", 20_000, 0.012},
		{"0.01 5000", 50_000, 0.02},
		{"0.01 1000 EXPANSION 1", 10_000, 0.02},
		{"0.01 1", 5000, 0.02},
		{"1e-9 10000", 10_000, 0},
	} {
		client, key, members := embedded.Connect(), c.reserve, randomItems(rng, c.items)
		client.Must(append([]string{"BF.RESERVE", key}, strings.Fields(c.reserve)...)...)
		added := countYes(client, "BF.MADD", key, members[:c.items/2])
		embedded.Restart()
		client = embedded.Connect()
		added += countYes(client, "BF.MADD", key, members[c.items/2:])
		client.Expect(strconv.Itoa(added), "BF.CARD", key)
		if found := countYes(client, "BF.MEXISTS", key, members); found != c.items {
			t.Errorf("%s: %d false negatives", key, c.items-found)
		}
		if rate := float64(countYes(client, "BF.MEXISTS", key, strangers)) / float64(len(strangers)); rate > c.allowed {
			t.Errorf("%s: %g false positives, want at most %g", key, rate, c.allowed)
		}
	}
}

// TestBloomFormatIsStable fails if stored filters would lose their items.
func TestBloomFormatIsStable(t *testing.T) {
	client := harness.StartEmbedded(t).Connect()
	client.Must("BF.RESERVE", "f", "0.001", "1000", "EXPANSION", "5")
	var items []string
	for i := range 2000 {
		items = append(items, strings.Repeat("x", i%300)+strconv.Itoa(i))
	}
	countYes(client, "BF.MADD", "f", items)
	dump := client.Must("BF.SCANDUMP", "f", "0").Items[1].Text + client.Must("BF.SCANDUMP", "f", "1").Items[1].Text
	if sum := fmt.Sprintf("%.8x", sha256.Sum256([]byte(dump))); sum != "156d5aac0fe9f57e" {
		t.Errorf("the filter's digest is %s", sum)
	}
}

func TestHugeBloomWritesLittle(t *testing.T) {
	client := harness.StartEmbedded(t).Connect()
	written := loggedBytes(t, client, func() {
		client.Must("BF.RESERVE", "f", "0.001", "1000000000")
		client.Expect("[1, 1]", "BF.MADD", "f", "a", "b")
	})
	if written > 20_000 {
		t.Errorf("two items took %d bytes of log", written)
	}
	client.Expect("[1, 1, 0]", "BF.MEXISTS", "f", "a", "b", "c")
}

func TestBloomMovesBetweenServers(t *testing.T) {
	from, to := harness.StartEmbedded(t).Connect(), harness.StartEmbedded(t).Connect()
	for key, capacity := range map[string]string{"grown": "10", "large": "2000000"} {
		members := randomItems(rand.New(rand.NewPCG(*workload.Seed, 0)), 300)
		from.Must("BF.RESERVE", key, "0.01", capacity)
		countYes(from, "BF.MADD", key, members)
		for cursor := "0"; ; {
			reply := from.Must("BF.SCANDUMP", key, cursor).Texts()
			if cursor = reply[0]; cursor == "0" {
				break
			}
			if len(reply[1]) > 1<<20 {
				t.Errorf("a piece has %d bytes", len(reply[1]))
			}
			to.Expect("+OK", "BF.LOADCHUNK", key, cursor, reply[1])
		}
		to.Expect(from.Must("BF.INFO", key).String(), "BF.INFO", key)
		if found := countYes(to, "BF.MEXISTS", key, members); found != len(members) {
			t.Errorf("%s: %d of %d items arrived", key, found, len(members))
		}
	}
}

func TestBloomStopsAtItsLastLayer(t *testing.T) {
	client := harness.StartEmbedded(t).Connect()
	client.Must("BF.RESERVE", "f", "1e-300", "1", "EXPANSION", "1")
	if added := countYes(client, "BF.MADD", "f", randomItems(rand.New(rand.NewPCG(*workload.Seed, 0)), 70)); added != 64 {
		t.Errorf("%d items were added", added)
	}
	client.Expect("-ERR problem inserting into filter", "BF.ADD", "f", "more")
	client.Expect("[64]", "BF.INFO", "f", "FILTERS")
}

// FuzzBloomHeader loads any header. It must be refused, or give a filter that
// works and that passes the check when the server stops.
func FuzzBloomHeader(f *testing.F) {
	const sound = "cBF1\x08\x00\x02\x00\x64\x00\x00\x00\x00\x00\x00\x00\x64\x00\x00\x00\x00\x00\x00\x00"
	for at := range len(sound) {
		f.Add(sound[:at])
		f.Add(sound[:at] + "\x00" + sound[at+1:])
		f.Add(sound[:at] + "\xff" + sound[at+1:])
	}
	embedded := harness.StartEmbedded(f)
	f.Fuzz(func(t *testing.T, header string) {
		client := harness.Connect(t, embedded.Address())
		client.Must("DEL", "f")
		if reply := client.Do("BF.LOADCHUNK", "f", "1", header); reply.IsError() {
			if reply.Text != "ERR received bad data" || client.Must("EXISTS", "f").Int() != 0 {
				t.Fatalf("the refusal is %s", reply)
			}
		} else if reply := client.Do("BF.ADD", "f", "item"); !reply.IsError() {
			client.Expect("1", "BF.EXISTS", "f", "item")
		} else if !strings.Contains(reply.Text, "filter") {
			t.Fatalf("adding gives %s", reply)
		}
	})
}

func TestBloomReplies(t *testing.T) {
	client := harness.StartEmbedded(t).Connect()
	play := func(lines string) {
		for line := range strings.Lines(strings.TrimSpace(lines)) {
			command, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
			client.Expect(want, strings.Fields(command)...)
		}
	}
	const wrongType = "-WRONGTYPE Operation against a key holding the wrong kind of value"
	play(`
		BF.EXISTS f a => 0
		BF.CARD f => 0
		BF.INFO f => -ERR not found
		BF.SCANDUMP f 0 => -ERR not found
		BF.LOADCHUNK f 2 x => -ERR not found
		BF.INSERT f NOCREATE ITEMS a => -ERR not found
		BF.ADD f a => 1
		BF.ADD f a => 0
		BF.MADD f a b b => [0, 1, 0]
		BF.MEXISTS f a c => [1, 0]
		BF.CARD f => 2
		TYPE f => +MBbloom--
		GET f => ` + wrongType + `
		BF.INFO f => [+Capacity, 100, +Size, 182, +Number of filters, 1, +Number of items inserted, 2, +Expansion rate, 2]
		BF.INFO f items => [2]
		BF.INFO f colour => -Invalid information value
		BF.INFO f items size => -ERR wrong number of arguments for 'bf.info' command
		BF.RESERVE f 0.1 10 => -ERR item exists
		BF.RESERVE g x 10 => -ERR bad error rate
		BF.RESERVE g 1 10 => -ERR error rate must be in the range (0.000000, 1.000000)
		BF.RESERVE g 0.1 x => -ERR bad capacity
		BF.RESERVE g 0.1 0 => -ERR capacity must be in the range [1, 1073741824]
		BF.RESERVE g 0.1 10 EXPANSION => -ERR no expansion
		BF.RESERVE g 0.1 10 EXPANSION x => -ERR bad expansion
		BF.RESERVE g 0.1 10 EXPANSION 32769 => -ERR expansion must be in the range [0, 32768]
		BF.RESERVE g 0.1 10 NONSCALING EXPANSION 2 => -Nonscaling filters cannot expand
		BF.INSERT g ERROR 0 ITEMS a => -Bad error rate
		BF.INSERT g CAPACITY 0 ITEMS a => -Bad capacity
		BF.INSERT g EXPANSION -1 ITEMS a => -Bad expansion
		BF.INSERT g WHAT ITEMS a => -Unknown argument received
		BF.INSERT g NOCREATE ITEMS => -ERR wrong number of arguments for 'bf.insert' command
		BF.INSERT g CAPACITY 2 NONSCALING ITEMS a b a c d => [1, 1, 0, -ERR non scaling filter is full]
		BF.ADD g c => -ERR non scaling filter is full
		BF.INFO g EXPANSION => [nil]
		BF.INSERT h CAPACITY 1 ERROR 0.001 EXPANSION 3 ITEMS a b c d e => [1, 1, 1, 1, 1]
		BF.INFO h CAPACITY => [13]
		BF.INFO h FILTERS => [3]
		BF.SCANDUMP f x => -Second argument must be numeric
		BF.SCANDUMP f 159 => [0, ""]
		BF.SCANDUMP f -1 => [0, ""]
		BF.LOADCHUNK f x x => -ERR Second argument must be numeric
		BF.LOADCHUNK f 1 header => -ERR received bad data
		BF.LOADCHUNK f -9223372036854775808 x => -ERR received bad data
		BF.LOADCHUNK f 1 x => -ERR invalid offset - no link found
		BF.LOADCHUNK f 9223372036854775807 x => -ERR invalid offset - no link found
		BF.LOADCHUNK f 160 xx => -ERR invalid chunk - Too big for current filter
		BF.LOADCHUNK f 159 xx => +OK
		SET s text => +OK
		BF.EXISTS s a => 0
		BF.ADD s a => ` + wrongType + `
		BF.CARD s => ` + wrongType + `
		BF.RESERVE s 0.1 10 => ` + wrongType + `
		BF.LOADCHUNK s 1 x => ` + wrongType)
	client.Must("HELLO", "3")
	play(`
		BF.ADD f z => #t
		BF.MADD h a z => [#f, #t]
		BF.EXISTS g z => #f
		BF.MEXISTS g a z => [#t, #f]
		BF.INFO g => %[+Capacity, 2, +Size, 34, +Number of filters, 1, +Number of items inserted, 2, +Expansion rate, null]
		BF.INFO h ITEMS => %[+Number of items inserted, 6]`)
}
