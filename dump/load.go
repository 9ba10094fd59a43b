package dump

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/klauspost/compress/zstd"

	"cairn/codec/rdb"
	"cairn/dump/obstacle"
	"cairn/storage"
	"cairn/types"
)

// ZstdMagic begins a file that is packed with zstd.
const ZstdMagic = "\x28\xb5\x2f\xfd"

const (
	readBufferBytes = 256 << 10
	// maxZstdWindow is what the zstd program unpacks unasked.
	maxZstdWindow = 128 << 20
	// MaxElementBytes bounds a name, a field or any other string that is held whole.
	MaxElementBytes = 1 << 30
	// A transaction ends when it has read or written so much, or has so many records.
	// Up to these sizes it needs no index, and reuses the memory of the one before.
	batchBytes, batchRecords = 64 << 10, 16
)

// Summary tells what Load found.
type Summary struct {
	Version int
	// Keys were stored. Dropped ones had expired, or were empty collections.
	Keys, Dropped int64
	Libraries     int
	// Aux has the auxiliary fields that tell of the file's origin, such as redis-ver and repl-id.
	Aux map[string]string
	// ImportsSlots says that a Valkey saved the file while it received slots, whose keys may be incomplete.
	ImportsSlots bool
}

var keptAux = []string{"redis-ver", "valkey-ver", "ctime", "aof-base", "aof-preamble", "repl-id", "repl-offset", "repl-stream-db"}

// Loader reads RDB files. The zero value stops at whatever cairn cannot hold.
type Loader struct {
	// Tell, if set, decides whether that is left out instead.
	Tell obstacle.Listener
	// CheckLibrary, if set, returns why a library of functions does not load, or nil.
	CheckLibrary func(source []byte) error
	// CommandsFollow says that commands will be replayed on the data.
	CommandsFollow bool
	// Discard reads and counts the keys as ever, but keeps none.
	Discard bool

	elementBytes uint64 // Tests lower MaxElementBytes.
}

// Load is that of the zero Loader.
func Load(in io.Reader, store *storage.Store) (Summary, error) { return Loader{}.Load(in, store) }

// Load reads an RDB file, plain or in zstd, into a store that has none of its keys or libraries.
// It drops what has expired by the store's clock. After an error the store holds a part of
// the file, so call it within storage.Build.
//
// If in is a bufio.Reader and the file is plain, in is left at the first byte after it.
func (loader Loader) Load(in io.Reader, store *storage.Store) (Summary, error) {
	buffered, ok := in.(*bufio.Reader)
	if !ok {
		buffered = bufio.NewReaderSize(in, readBufferBytes)
	}
	if magic, _ := buffered.Peek(len(ZstdMagic)); string(magic) == ZstdMagic { // The next read repeats an error.
		unpacker, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return Summary{}, err
		}
		defer unpacker.Close()
		buffered = bufio.NewReaderSize(unpacker, readBufferBytes)
	}
	l := fileLoader{Loader: loader, Decoder: types.Decoder{Reader: rdb.NewReader(buffered)}, store: store, filler: store.NewFiller()}
	l.Limit, l.OnTooLong, l.Aux = cmp.Or(loader.elementBytes, MaxElementBytes), l.tooLong, map[string]string{}
	err := l.run()
	return l.Summary, err
}

type fileLoader struct {
	Loader
	types.Decoder
	Summary
	store  *storage.Store
	filler *storage.Filler
	tx     *storage.Tx // The filler's.

	db    int
	ended bool
	next  keyState
	// keyName is that of the value being read, if next.inValue.
	keyName []byte
}

func (l *fileLoader) run() error {
	header := l.Header()
	l.Version, l.Valkey = header.Version, header.Valkey
	for !l.ended && l.Err() == nil {
		l.Fail(l.filler.Run(l.batch))
	}
	return l.finish(header)
}

// finish reads the end of the file, and says where it failed if it did.
func (l *fileLoader) finish(header rdb.Header) error {
	l.End(header)
	err := l.Err()
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("the file is cut short: %w", err)
	}
	switch {
	case err == nil:
		return nil
	case l.next.inValue:
		return fmt.Errorf("key %.200q of database %d, at offset %d: %w", l.keyName, l.db, l.Offset(), err)
	}
	return fmt.Errorf("at offset %d: %w", l.Offset(), err)
}

func (l *fileLoader) batch(tx *storage.Tx) error {
	l.tx = tx
	l.tx.SetEvent("restore")
	end := l.Offset() + batchBytes
	for range batchRecords {
		l.record(l.Uint8())
		if l.ended || l.Err() != nil || l.Offset() > end || l.tx.PendingBytes() > batchBytes {
			break
		}
	}
	return l.Err()
}

func (l *fileLoader) record(opcode byte) {
	switch opcode {
	case rdb.OpEnd:
		l.ended = true
	case rdb.OpSelect:
		l.selectDB(l.Length())
	case rdb.OpDeadlineMillis:
		l.next.deadline, l.next.timed = l.Signed(8), true
	case rdb.OpDeadlineSeconds:
		l.next.deadline, l.next.timed = 1000*l.Signed(4), true
	case rdb.OpAux:
		l.aux()
	case rdb.OpFunction:
		l.library()
	case rdb.OpModuleAux:
		l.skipModule()
	case rdb.OpFrequency:
		l.Uint8()
	case rdb.OpIdleTime:
		l.Length()
	case rdb.OpDatabaseSize:
		_, _ = l.Length(), l.Length()
	case rdb.OpSlotInfo:
		_, _, _ = l.Length(), l.Length(), l.Length()
	case rdb.OpPrereleaseFunction:
		l.Fail(UnsupportedError("the functions of Redis 7.0's release candidates"))
	case rdb.OpKeyMetadata:
		if l.Valkey {
			l.skipSlotImport()
		} else {
			l.SkipKeyMetadata()
			l.next.hasMetadata = true
		}
	default:
		l.key(opcode)
	}
}

// selectDB lets a load that keeps nothing go on in any database, so that its keys are counted.
func (l *fileLoader) selectDB(db uint64) {
	switch {
	case db < uint64(l.store.Databases()), l.Discard && db <= math.MaxInt32:
		l.db = int(db)
	case l.store.Mode() == storage.Cluster:
		l.Fail(fmt.Errorf("the file has database %d, but a cluster has only database 0", db))
	default:
		l.Fail(fmt.Errorf("the file has database %d, but the setting databases is %d", db, l.store.Databases()))
	}
}

func (l *fileLoader) aux() {
	l.Name = l.String(l.Name[:0])
	if slices.Contains(keptAux, string(l.Name)) {
		l.Aux[string(l.Name)] = string(l.String(nil))
	} else {
		l.SkipString()
	}
}

func (l *fileLoader) library() {
	l.Text = l.String(l.Text[:0])
	if l.CheckLibrary != nil && l.Err() == nil {
		if failure := l.CheckLibrary(l.Text); failure != nil {
			l.tell(LibraryObstacle(l.Text, failure))
			return
		}
	}
	storeLibrary(&l.Decoder, l.tx)
	l.Libraries++
}

func (l *fileLoader) skipModule() {
	name := rdb.ModuleName(l.Length())
	l.SkipModuleData()
	l.tell(obstacle.Obstacle{
		Cause: "a module's data outside the keys, such as search indexes", Remedy: obstacle.NoneNeeded,
		Subject: obstacle.Module, Name: []byte(name), MayRepeat: true,
	})
}

// skipSlotImport passes over Valkey's note that it was receiving some slots. Their keys so far are among the others.
func (l *fileLoader) skipSlotImport() {
	l.SkipString()
	for range l.Counted {
		_, _ = l.Length(), l.Length()
	}
	l.ImportsSlots = true
}

// tell stops the load, unless the listener lets it go on.
func (l *fileLoader) tell(o obstacle.Obstacle) {
	switch {
	case l.Err() != nil:
	case l.Tell != nil:
		l.Fail(l.Tell(o))
	case o.Remedy != obstacle.NoneNeeded:
		l.Fail(o.Refusal())
	}
}
