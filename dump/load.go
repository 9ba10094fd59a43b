package dump

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"

	"cairn/codec/rdb"
	"cairn/storage"
	"cairn/types"
)

// ZstdMagic begins a file that is packed with zstd.
const ZstdMagic = "\x28\xb5\x2f\xfd"

const (
	readBufferBytes = 256 << 10
	// maxZstdWindow is what the zstd program unpacks unasked.
	maxZstdWindow = 128 << 20
	// maxElementBytes bounds a name, a field or any other string that is held whole.
	maxElementBytes = 1 << 30
	// A transaction ends when it has read or written so much, or has so many records.
	// Up to these sizes it needs no index, and reuses the memory of the one before.
	batchBytes, batchRecords = 64 << 10, 16
	maxSkippedModules        = 64
)

// Summary tells what Load found.
type Summary struct {
	Version int
	// Keys were stored. Dropped ones had expired, or were empty collections.
	Keys, Dropped int64
	Libraries     int
	// Aux has the auxiliary fields that tell of the file's origin, such as redis-ver and repl-id.
	Aux map[string]string
	// SkippedModules had data outside any key, such as the definitions of search indexes.
	SkippedModules []string
	// ImportsSlots says that a Valkey saved the file while it received slots, whose keys may be incomplete.
	ImportsSlots bool
}

var keptAux = []string{"redis-ver", "valkey-ver", "ctime", "aof-base", "aof-preamble", "repl-id", "repl-offset", "repl-stream-db"}

// Load reads an RDB file, plain or in zstd, into a store that has none of its keys or libraries.
// It drops what has expired by the store's clock. After an error the store holds a part of
// the file, so call it within storage.Build.
//
// If in is a bufio.Reader and the file is plain, in is left at the first byte after it.
func Load(in io.Reader, store *storage.Store) (Summary, error) {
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
	l := fileLoader{Decoder: types.Decoder{Reader: rdb.NewReader(buffered)}, store: store, filler: store.NewFiller()}
	l.Limit, l.Aux = maxElementBytes, map[string]string{}
	err := l.run()
	return l.Summary, err
}

type fileLoader struct {
	types.Decoder
	Summary
	store  *storage.Store
	filler *storage.Filler
	tx     *storage.Tx // The filler's.

	db int
	// deadline is that of the next key, if timed.
	deadline     int64
	timed, ended bool
	// keyName is that of the value being read, if inValue.
	keyName []byte
	inValue bool
}

func (l *fileLoader) run() error {
	header := l.Header()
	l.Version, l.Valkey = header.Version, header.Valkey
	for !l.ended && l.Err() == nil {
		l.Fail(l.filler.Run(l.batch))
	}
	l.End(header)
	err := l.Err()
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("the file is cut short: %w", err)
	}
	switch {
	case err == nil:
		return nil
	case l.inValue:
		return fmt.Errorf("key %.200q of database %d, at offset %d: %w", l.keyName, l.db, l.Offset(), err)
	}
	return fmt.Errorf("at offset %d: %w", l.Offset(), err)
}

func (l *fileLoader) batch(tx *storage.Tx) error {
	l.tx = tx
	l.tx.SetEvent("restore")
	end := l.Offset() + batchBytes
	for range batchRecords {
		l.record()
		if l.ended || l.Err() != nil || l.Offset() > end || l.tx.PendingBytes() > batchBytes {
			break
		}
	}
	return l.Err()
}

func (l *fileLoader) record() {
	switch opcode := l.Uint8(); opcode {
	case rdb.OpEnd:
		l.ended = true
	case rdb.OpSelect:
		if db := l.Length(); db < uint64(l.store.Databases()) {
			l.db = int(db)
		} else if l.store.Mode() == storage.Cluster {
			l.Fail(fmt.Errorf("the file has database %d, but a cluster has only database 0", db))
		} else {
			l.Fail(fmt.Errorf("the file has database %d, but the setting databases is %d", db, l.store.Databases()))
		}
	case rdb.OpDeadlineMillis:
		l.deadline, l.timed = l.Signed(8), true
	case rdb.OpDeadlineSeconds:
		l.deadline, l.timed = 1000*l.Signed(4), true
	case rdb.OpAux:
		l.aux()
	case rdb.OpFunction:
		readLibrary(&l.Decoder, l.tx)
		l.Libraries++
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
			l.Fail(errKeyMetadata)
		}
	default:
		l.key(opcode)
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

func (l *fileLoader) skipModule() {
	if name := rdb.ModuleName(l.Length()); !slices.Contains(l.SkippedModules, name) && len(l.SkippedModules) < maxSkippedModules {
		l.SkippedModules = append(l.SkippedModules, name)
	}
	l.SkipModuleData()
}

// skipSlotImport passes over Valkey's note that it was receiving some slots. Their keys so far are among the others.
func (l *fileLoader) skipSlotImport() {
	l.SkipString()
	for range l.Counted {
		_, _ = l.Length(), l.Length()
	}
	l.ImportsSlots = true
}

func (l *fileLoader) key(valueType byte) {
	if !isValueType(valueType) { // What follows need not be a name.
		l.Fail(unknownTypeError(valueType))
	}
	l.keyName = l.String(l.keyName[:0])
	if l.Err() != nil {
		return
	}
	l.inValue = true
	key := l.filler.Key(l.db, l.keyName)
	if key.Exists() {
		l.Malformed("the key comes twice")
	}
	readValue(&l.Decoder, valueType, key)
	if l.Err() != nil {
		return
	}
	if !key.Exists() || l.timed && l.deadline < max(1, l.tx.ExpiryTime()) {
		key.Delete()
		l.Dropped++
	} else {
		l.Keys++
		if l.timed {
			key.SetDeadline(l.deadline)
		}
	}
	l.timed, l.inValue = false, false
}
