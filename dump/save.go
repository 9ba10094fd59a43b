package dump

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/klauspost/compress/zstd"

	"cairn/codec/rdb"
	"cairn/storage"
	"cairn/types/kinds"
)

// Compression is how a file is made smaller.
type Compression uint8

// Redis loads a Zstd file only after it has been unpacked.
const (
	LZF  Compression = iota // Of each string.
	Zstd                    // Of the whole file.
	Uncompressed
)

// SaveOptions adjust Save.
type SaveOptions struct {
	Compression Compression
	// ForRedis and ForValkey have Save fail with ErrUnfit, before it writes, if that server could not load some key.
	// For Valkey, data that needs a newer format than the two share is written in Valkey's own.
	ForRedis, ForValkey bool
	// Aux is more auxiliary fields, each a name and a value, such as redis-ver.
	Aux [][2]string
	// Progress, if set, is called after each key with how many are done. Its error ends the save.
	Progress func(keys int64) error
}

// Save writes a snapshot as an RDB file, and returns how many keys that has.
func Save(out io.Writer, snapshot *storage.Snapshot, options SaveOptions) (keys int64, err error) {
	version, err := oldestVersion(snapshot, options)
	if err != nil {
		return 0, err
	}
	if options.ForValkey && version > rdb.LastSharedVersion {
		version = rdb.ValkeyVersion
	}
	if options.Compression == Zstd {
		packer, err := zstd.NewWriter(out, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
		if err != nil {
			return 0, err
		}
		keys, err := saveVersion(packer, snapshot, version, options)
		return keys, cmp.Or(err, packer.Close())
	}
	return saveVersion(out, snapshot, version, options)
}

// oldestVersion goes through the keys' roots and the streams' groups, but no other elements.
func oldestVersion(snapshot *storage.Snapshot, options SaveOptions) (version int, err error) {
	errNewest := errors.New("no version is newer")
	version = rdb.VersionOf(rdb.OpAux)
	err = snapshot.Globals(LibraryPrefix, func(string, []byte) error {
		version = rdb.VersionOf(rdb.OpFunction)
		return nil
	})
	for db := 0; db < snapshot.Databases() && err == nil; db++ {
		err = snapshot.Keys(db, func(name []byte, key storage.Key) error {
			valueType := valueTypeOf(key)
			version = max(version, rdb.VersionOf(valueType))
			if options.ForRedis || options.ForValkey {
				if err := whyUnfit(key, valueType, options.ForValkey); err != nil {
					return fmt.Errorf("%w the key %.200q in database %d: %w", ErrUnfit, name, db, err)
				}
			} else if version == rdb.Version {
				return errNewest
			}
			if options.Progress == nil {
				return nil
			}
			return options.Progress(0) // No key is done yet, but the save can be called off.
		})
	}
	if errors.Is(err, errNewest) {
		return version, nil
	}
	return version, err
}

// ErrUnfit is wrapped by the error that names a key which the snapshot's reader could not load.
var ErrUnfit = errors.New("the replica could not load")

func whyUnfit(key storage.Key, valueType byte, forValkey bool) (err error) {
	if IsOnlyCairns(key) {
		return fmt.Errorf("only cairn reads its %s values", kinds.Name(key.Type()))
	}
	if forValkey && rdb.VersionOf(valueType) > rdb.LastSharedVersion {
		_, err = codecOf(key).ValkeyType(key)
	}
	return err
}

// IsOnlyCairns reports whether a key is written in a form that no other server reads.
func IsOnlyCairns(key storage.Key) bool { return valueTypeOf(key) == rdb.TypeModule }

func saveVersion(out io.Writer, snapshot *storage.Snapshot, version int, options SaveOptions) (keys int64, err error) {
	w := rdb.NewWriter(out)
	w.Version, w.Compress = version, options.Compression == LZF
	w.Header()
	for _, field := range append([][2]string{{"redis-bits", "64"}, {"ctime", strconv.FormatInt(snapshot.Time()/1000, 10)}}, options.Aux...) {
		w.Byte(rdb.OpAux)
		w.String([]byte(field[0]))
		w.String([]byte(field[1]))
	}
	err = snapshot.Globals(LibraryPrefix, func(_ string, source []byte) error {
		w.Byte(rdb.OpFunction)
		w.String(source)
		return nil
	})
	for db := 0; db < snapshot.Databases() && err == nil; db++ {
		writeDatabase(w, db, snapshot.Count(db))
		err = snapshot.Keys(db, func(name []byte, key storage.Key) error {
			if kinds.HasValue(key) {
				keys++
				writeKey(w, name, key)
			}
			if w.Err() != nil || options.Progress == nil {
				return w.Err()
			}
			return options.Progress(keys)
		})
	}
	if err != nil {
		return keys, err
	}
	return keys, w.End()
}

func writeDatabase(w *rdb.Writer, db int, counts storage.Counts) {
	if counts.Keys > 0 {
		w.Byte(rdb.OpSelect)
		w.Count(db)
		w.Byte(rdb.OpDatabaseSize)
		w.Length(uint64(counts.Keys))
		w.Length(uint64(counts.Expiring))
	}
}

func writeKey(w *rdb.Writer, name []byte, key storage.Key) {
	if deadline := key.Deadline(); deadline != 0 {
		w.Byte(rdb.OpDeadlineMillis)
		w.Uint64(uint64(deadline))
	}
	valueType := valueTypeOf(key)
	if w.Version == rdb.ValkeyVersion && rdb.VersionOf(valueType) > rdb.LastSharedVersion {
		valueType, _ = codecOf(key).ValkeyType(key) // oldestVersion has seen that there is one.
	}
	w.Byte(valueType)
	w.String(name)
	writeValue(w, valueType, key)
}
