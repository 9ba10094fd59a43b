package main

import (
	"bufio"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"cairn/codec/rdb"
	"cairn/tests/harness"
)

// transfer is what one import or export took.
type transfer struct {
	name                     string
	seconds, cpuSeconds, rss float64
}

// measureImport times an RDB file into cairn and out again, and into Kvrocks. An
// import cannot be sliced, so each turn is a whole one, into an empty folder.
func (b *bench) measureImport(megabytes int) error {
	file := filepath.Join(b.dir, "import.rdb")
	if err := writeRDB(file, megabytes<<20); err != nil {
		return err
	}
	field := b.choose(confined)
	var names []string
	byName := map[string][]transfer{}
	for turn := range b.turns {
		for _, i := range turnOrder(len(field), turn) {
			transfers, err := b.transfer(field[i], file)
			if err != nil {
				return err
			}
			for _, t := range transfers {
				if byName[t.name] = append(byName[t.name], t); turn == 0 {
					names = append(names, t.name)
				}
			}
		}
	}
	fmt.Printf("\n| %d MB | seconds | least to most | CPU seconds | peak RSS, MB |\n|---|--:|--:|--:|--:|\n", megabytes)
	for _, name := range names {
		var seconds, cpuSeconds []float64
		var rss float64
		for _, t := range byName[name] {
			seconds, cpuSeconds, rss = append(seconds, t.seconds), append(cpuSeconds, t.cpuSeconds), max(rss, t.rss)
		}
		fmt.Printf("| %s | %.1f | %.1f–%.1f | %.1f | %s |\n", name, median(seconds), slices.Min(seconds), slices.Max(seconds),
			median(cpuSeconds), unlessZero("%.0f", rss))
	}
	return nil
}

func (b *bench) transfer(c contender, file string) (transfers []transfer, err error) {
	dir, err := os.MkdirTemp(b.dir, c.name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if c.program == "kvrocks" {
		t, err := loadIntoKvrocks(dir, file)
		return []transfer{t}, err
	}
	for _, args := range [][]string{{"import", file}, {"export", filepath.Join(dir, "export.rdb")}} {
		command := exec.Command(cmp.Or(c.baseline, b.cairn), slices.Concat(args, c.args, []string{"--dir", filepath.Join(dir, "data")})...)
		name, start := c.name+" "+args[0], time.Now()
		if output, err := command.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("%s: %w\n%s", name, err, output)
		}
		state := command.ProcessState
		transfers = append(transfers, transfer{name, time.Since(start).Seconds(),
			(state.UserTime() + state.SystemTime()).Seconds(), float64(state.SysUsage().(*syscall.Rusage).Maxrss >> 10)})
	}
	return transfers, nil
}

func loadIntoKvrocks(dir, file string) (t transfer, err error) {
	server, err := harness.Launch("kvrocks", dir, kvrocks.args...)
	if err != nil {
		return t, err
	}
	defer server.Kill()
	conn, err := harness.Dial(server.Address)
	if err != nil {
		return t, err
	}
	start := time.Now()
	if err := cmp.Or(conn.Send("RDB", "LOAD", file), conn.SetDeadline(start.Add(countedLimit))); err != nil {
		return t, err
	}
	if err := skipReplies(bufio.NewReader(conn), 1, false); err != nil {
		return t, fmt.Errorf("RDB LOAD: %w", err)
	}
	return transfer{name: "Kvrocks RDB LOAD", seconds: time.Since(start).Seconds(), cpuSeconds: cpuTime(server.PID()).Seconds()}, conn.Close()
}

// writeRDB writes a quarter of the bytes as one hash, a quarter as hashes of ten
// fields and the rest as strings. Names come in random order, as Redis saves
// them, and values are 200 random bytes.
func writeRDB(path string, bytes int) error {
	const entryBytes, smallFields = 220, 10
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w, random := rdb.NewWriter(file), rand.NewChaCha8([32]byte{})
	var name []byte
	value, names := make([]byte, 200), uint64(0)
	writeName := func(prefix string) {
		names++
		name = fmt.Appendf(name[:0], "%s:%010d", prefix, uint32(names*2_654_435_761))
		w.String(name)
	}
	writeEntries := func(count int, prefix string) {
		for range count {
			writeName(prefix)
			_, _ = random.Read(value) // It never fails.
			w.String(value)
		}
	}
	writeHash := func(fields int) {
		w.Byte(rdb.TypeHash)
		writeName("hash")
		w.Count(fields)
		writeEntries(fields, "field")
	}
	w.Version = 9
	w.Header()
	w.Byte(rdb.OpSelect)
	w.Length(0)
	quarter := bytes / 4 / entryBytes
	writeHash(quarter)
	for range quarter / smallFields {
		writeHash(smallFields)
		for range 2 * smallFields {
			w.Byte(rdb.TypeString)
			writeEntries(1, "string")
		}
	}
	return cmp.Or(w.End(), file.Sync(), file.Close())
}
