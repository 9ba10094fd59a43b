package dump

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/metrics"
	"strings"
	"testing"

	"cairn/codec/rdb"
	"cairn/storage"
	"cairn/types/kinds"
)

const (
	noChecksum = "\x00\x00\x00\x00\x00\x00\x00\x00"
	fileEnd    = "\xff" + noChecksum
	year2100   = "\x00\xd8\xc3\x2c\xbb\x03\x00\x00"
)

// samples were saved by those servers, with a small value of each type and encoding.
var samples = []string{"testdata/redis-8.8.rdb", "testdata/valkey-9.1.rdb"}

// oldFile has what no recent server writes.
const oldFile = "REDIS0004\xfe\x00" +
	"\xfd\xff\xff\xff\x7f\x09\x06zipmap\x0e\x02\x01k\x01\x02v..\x02kk\x00\x00\xff" +
	"\x0a\x07ziplist\x13\x13\x00\x00\x00\x0f\x00\x00\x00\x03\x00\x00\x01x\x03\xf2\x02\xfe\x80\xff" +
	"\x0d\x04hash\x11\x11\x00\x00\x00\x0d\x00\x00\x00\x02\x00\x00\x01k\x03\x01v\xff" +
	"\x0c\x04zset\x10\x10\x00\x00\x00\x0d\x00\x00\x00\x02\x00\x00\x01m\x03\xf3\xff" +
	"\x03\x06scores\x02\x01x\x031.5\x01y\xfe\xff"

func readSample(t testing.TB, path string) []byte {
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// testStore serves one file after another.
type testStore struct {
	*storage.Store
	loader Loader
}

func newStore(t testing.TB) testStore {
	store, err := storage.Open(storage.Options{Dir: t.TempDir(), Databases: 2, Settings: storage.Settings{MemoryBytes: 8 << 20, RelaxedSync: true}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := store.Close(); err != nil {
			t.Error(err)
		}
	})
	return testStore{Store: store}
}

func (s testStore) alone(t testing.TB, body func(*storage.Tx) error) {
	t.Helper()
	tx := s.NewTx()
	if err := tx.Run(storage.Write, 0, nil, func() error { tx.LockStore(); return body(tx) }); err != nil {
		t.Fatal(err)
	}
}

func allocatedBytes() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// load replaces the data. Whatever the file, that must take little memory and leave only sound values.
func (s testStore) load(t testing.TB, file []byte) (Summary, error) {
	t.Helper()
	s.alone(t, func(tx *storage.Tx) error {
		for db := range s.Databases() {
			tx.Flush(db)
		}
		for _, name := range tx.GlobalNames(LibraryPrefix) {
			tx.DeleteGlobal(name)
		}
		return nil
	})
	before := allocatedBytes()
	summary, err := s.loader.Load(bufio.NewReader(bytes.NewReader(file)), s.Store)
	if used := allocatedBytes() - before; used > 32<<20+2000*uint64(len(file)) && !bytes.HasPrefix(file, []byte(ZstdMagic)) {
		t.Fatalf("%q took %d bytes", file, used)
	}
	if errors.Is(err, storage.ErrInternal) {
		t.Fatalf("%q: %v", file, err)
	}
	s.eachKey(t, func(name string, key storage.Key) {
		if err := kinds.Check(key); err != nil {
			t.Fatalf("%q left the key %q: %v", file, name, err)
		}
	})
	return summary, err
}

func (s testStore) eachKey(t testing.TB, visit func(name string, key storage.Key)) {
	s.alone(t, func(tx *storage.Tx) error {
		for db := range s.Databases() {
			var names []string
			tx.Select(db)
			tx.Keys(nil, func(name []byte, _ storage.Type) { names = append(names, string(name)) })
			for _, name := range names {
				visit(name, tx.Key([]byte(name)))
			}
		}
		return nil
	})
}

func (s testStore) mustLoad(t testing.TB, file []byte) Summary {
	t.Helper()
	summary, err := s.load(t, file)
	if err != nil {
		t.Fatal(err)
	}
	return summary
}

func (s testStore) save(t testing.TB, compression Compression) []byte {
	snapshot, err := s.Snapshot()
	if err != nil {
		t.Fatal(err)
	}
	var file bytes.Buffer
	_, err = Save(&file, snapshot, SaveOptions{Compression: compression})
	if err = errors.Join(err, snapshot.Close()); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// describe gives each key's name, deadline and payload without its footer.
func (s testStore) describe(t testing.TB) string {
	var all strings.Builder
	s.eachKey(t, func(name string, key storage.Key) {
		var payload bytes.Buffer
		if err := WritePayload(&payload, key, false); err != nil {
			t.Fatal(err)
		}
		fmt.Fprintf(&all, "%s %d %q\n", name, key.Deadline(), payload.Bytes()[:payload.Len()-rdb.FooterBytes])
	})
	return all.String()
}

func TestOldEncodings(t *testing.T) {
	s := newStore(t)
	s.mustLoad(t, []byte(oldFile))
	const want = `hash 0 "\x04\x01\x01k\x01v"
scores 0 "\x05\x02\x01y\x00\x00\x00\x00\x00\x00\xf0\x7f\x01x\x00\x00\x00\x00\x00\x00\xf8?"
ziplist 0 "\x01\x03\x01x\xc0\x01\xc0\x80"
zipmap 2147483647000 "\x04\x02\x01k\x01v\x02kk\x00"
zset 0 "\x05\x01\x01m\x00\x00\x00\x00\x00\x00\x00@"
`
	if got := s.describe(t); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestWhatIsSavedLoadsUnchanged(t *testing.T) {
	s := newStore(t)
	for _, path := range samples {
		first := s.mustLoad(t, readSample(t, path))
		want := s.describe(t)
		for _, compression := range []Compression{LZF, Zstd, Uncompressed} {
			again := s.mustLoad(t, s.save(t, compression))
			if got := s.describe(t); got != want || again.Keys != first.Keys || again.Libraries != 1 {
				t.Errorf("%s, compression %d: got %+v and\n%s\nwant\n%s", path, compression, again, got, want)
			}
		}
	}
}

func TestTheOldestVersionIsWritten(t *testing.T) {
	const (
		stream = "\x01s\x00\x00\x00\x00\x00\x00\x00\x00\x00"
		group  = "\x01\x01g\x00\x00\x00"
		id     = noChecksum + year2100
		// A node with the ID 0-1, and a listpack of the one entry f=v.
		entry = "\x10" + noChecksum + "\x00\x00\x00\x00\x00\x00\x00\x01" + "\x1d\x1d\x00\x00\x00\x0a\x00" +
			"\x01\x01\x00\x01\x01\x01\x81f\x02\x00\x01\x02\x01\x00\x01\x00\x01\x81v\x02\x04\x01\xff"
		noTokens = "\x00\x00\x00"
	)
	s := newStore(t)
	for _, c := range []struct{ version, records string }{
		{"0007", "\x00\x01k\x01v"},
		{"0008", "\x03\x01z\x01\x01m\x011"},
		{"0009", "\x15\x01s\x01" + entry + "\x01\x00\x01\x00\x01\x00\x00\x01\x00"},
		{"0010", "\x15" + stream + "\x00"},
		{"0010", "\xf5\x0c#!lua name=a"},
		{"0010", "\x15\x01s\x00\x00\x05\x05\x00\x00\x00\x00\x01\x00"},
		{"0011", "\x15" + stream + group + "\x00\x01\x01c" + year2100 + noChecksum + "\x00"},
		{"0012", "\x18\x01h" + year2100 + "\x01\x01\x01f\x01v"},
		{"0013", "\x1b" + stream + "\x00\x05\x05" + noTokens},
		{"0014", "\x1b" + stream + group + "\x01" + id + noChecksum + "\x01\x00\x01" + id + "\x05\x05" + noTokens},
	} {
		s.mustLoad(t, []byte("REDIS0014"+c.records+fileEnd))
		if got := string(s.save(t, LZF)[:9]); got != "REDIS"+c.version {
			t.Errorf("%q was saved as %s", c.records, got)
		}
	}
}

func TestWhatIsDroppedOrSkipped(t *testing.T) {
	const (
		expired  = "\xfc\x01\x00\x00\x00\x00\x00\x00\x00\x00\x01a\x01v" + "\xfc" + noChecksum + "\x00\x01b\x01v"
		empty    = "\x01\x01c\x00\x02\x01d\x00"
		stale    = "\x18\x01e\x01\x00\x00\x00\x00\x00\x00\x00\x01\x01\x01f\x01v"
		hints    = "\xf4\x01\x01\x00\xf8\x09\xf9\x09"
		moduleID = "\xf7\x81\x45\xe2\x52\x38\xdf\x91\x2c\x00"
	)
	got := newStore(t).mustLoad(t, []byte("REDIS0099"+expired+empty+stale+moduleID+"\x02\x01\x05\x01x\x00"+hints+"\x00\x01k\x01v"+fileEnd))
	if got.Keys != 1 || got.Dropped != 5 || got.Version != 99 {
		t.Errorf("got %+v", got)
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	s := newStore(t)
	for file, want := range map[string]string{
		"*1\r\n$4\r\nPING":         "at offset 9: bad RDB data: it does not begin as an RDB file does",
		"REDIS0009\xffchecksum":    "at offset 18: the checksum is wrong",
		"REDIS0009\x00\x01k\x05ab": `key "k" of database 0, at offset 15: the file is cut short`,
		"REDIS0014\x1c\x01k":       `key "k" of database 0, at offset 12: cairn does not support the type array`,
		"REDIS0009\x07\x01k\x81\x45\xe2\x52\x38\xdf\x91\x2c\x03": "cairn does not support the module type ReJSON-RL",
		"VALKEY080\x18\x01k":                         "cairn does not support Valkey's RDB type 24",
		"REDIS0015\x1d\x01k":                         "unknown RDB type or opcode 29",
		"REDIS0015\xf2\x01k":                         "at offset 10: unknown RDB type or opcode 242",
		"REDIS0009\xfe\x02":                          "the file has database 2",
		"REDIS0009\x00\x01k\x00\x00\x01k\x00":        "the key comes twice",
		"REDIS0009\x04\x01k\x02\x01f\x00\x01f\x00":   "an element comes twice",
		"REDIS0009\x03\x01k\x02\x01m\x011\x01m\x012": "an element comes twice",
		"REDIS0009\x03\x01k\x01\x01m\xfd":            "a score is NaN",
		"REDIS0009\x0f\x01k\x00\x01\x00\x00\x00":     "do not match its counts",
		"REDIS0009\x01\x01k\x01\x80\xff\xff\xff\xff": "an element of more than 1 GB",
		"REDIS0010\xf5\x05#!lua":                     "has no name",
	} {
		if _, err := s.load(t, []byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", file, err, want)
		}
	}
}

func TestLoadStopsAtTheFilesEnd(t *testing.T) {
	const after = "*1\r\n$4\r\nPING\r\n"
	for _, file := range []string{oldFile, string(readSample(t, samples[0]))} {
		in := bufio.NewReader(strings.NewReader(file + after))
		_, err := Load(in, newStore(t).Store)
		if rest, _ := io.ReadAll(in); err != nil || string(rest) != after {
			t.Errorf("%v, and then %q", err, rest)
		}
	}
}

func TestDamageIsFound(t *testing.T) {
	s := newStore(t)
	for _, path := range samples {
		file := readSample(t, path)
		for at := range file {
			if _, err := s.load(t, file[:at]); err == nil {
				t.Fatalf("%s loads without what follows byte %d", path, at)
			}
			damaged := bytes.Clone(file)
			damaged[at] ^= 1 << (at % 8)
			if _, err := s.load(t, damaged); err == nil {
				t.Fatalf("%s loads with byte %d changed", path, at)
			}
			// Without a checksum it may load, but then as sound values.
			_, _ = s.load(t, append(damaged[:len(file)-len(noChecksum)], noChecksum...))
		}
	}
}

func FuzzLoad(f *testing.F) {
	s := newStore(f)
	f.Add([]byte(oldFile))
	for _, path := range samples {
		file := readSample(f, path)
		f.Add(append(file[:len(file)-len(noChecksum)], noChecksum...))
		s.mustLoad(f, file)
		s.eachKey(f, func(_ string, key storage.Key) {
			var payload bytes.Buffer
			if err := WritePayload(&payload, key, true); err != nil {
				f.Fatal(err)
			}
			body := payload.Bytes()[:payload.Len()-rdb.FooterBytes]
			f.Add(fmt.Appendf(nil, "REDIS0014%s\x01k%s%s", body[:1], body[1:], fileEnd))
		})
	}
	f.Add([]byte("REDIS0009\x07\x01k\x81\x71\xa8\xab\x9f\xe6\xdf\xf8\x01\x02\x01\x05\x18cBF1\x08\x00\x02\x00\x64\x00\x00\x00\x00\x00\x00\x00" + noChecksum + "\x00" + fileEnd))
	f.Fuzz(func(t *testing.T, file []byte) {
		if _, err := s.load(t, file); err != nil {
			return
		}
		s.eachKey(t, func(name string, key storage.Key) {
			var payload bytes.Buffer
			if !kinds.HasValue(key) {
				return
			}
			if err := errors.Join(WritePayload(&payload, key, true), ReadPayload(key.Tx().Draft(), payload.Bytes(), 1<<30)); err != nil {
				t.Fatalf("the key %q does not read back: %v", name, err)
			}
		})
	})
}
