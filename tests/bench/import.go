package main

import (
	"bufio"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"cairn/codec/rdb"
	"cairn/tests/harness"
)

// measureImport times an RDB file into cairn and out again, and into Kvrocks.
func measureImport(cairn, dir string, megabytes int) error {
	file, data := filepath.Join(dir, "import.rdb"), filepath.Join(dir, "imported")
	if err := writeRDB(file, megabytes<<20); err != nil {
		return err
	}
	fmt.Printf("\n| %d MB | seconds | CPU seconds | peak RSS, MB |\n|---|--:|--:|--:|\n", megabytes)
	for _, args := range [][]string{{"import", file}, {"export", filepath.Join(dir, "export.rdb")}} {
		command, start := exec.Command(cairn, append(args, "--dir", data, "--maxmemory", "256mb")...), time.Now()
		if output, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("cairn %s: %w\n%s", args[0], err, output)
		}
		state := command.ProcessState
		fmt.Printf("| cairn %s | %.1f | %.1f | %d |\n", args[0], time.Since(start).Seconds(),
			(state.UserTime() + state.SystemTime()).Seconds(), state.SysUsage().(*syscall.Rusage).Maxrss>>10)
	}
	return loadIntoKvrocks(dir, file)
}

func loadIntoKvrocks(dir, file string) error {
	server, err := harness.Launch("kvrocks", dir, "--workers", "2")
	if err != nil {
		return err
	}
	defer server.Kill()
	conn, err := harness.Dial(server.Address)
	if err != nil {
		return err
	}
	start := time.Now()
	if err := cmp.Or(conn.Send("RDB", "LOAD", file), conn.SetDeadline(start.Add(countedLimit))); err != nil {
		return err
	}
	if err := skipReplies(bufio.NewReader(conn), 1, false); err != nil {
		return fmt.Errorf("RDB LOAD: %w", err)
	}
	fmt.Printf("| Kvrocks RDB LOAD | %.1f | %.1f | |\n", time.Since(start).Seconds(), cpuTime(server.PID()).Seconds())
	return conn.Close()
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
