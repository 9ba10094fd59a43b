package dump

import (
	"cmp"
	"errors"
	"io"
	"strconv"

	"github.com/klauspost/compress/zstd"

	"cairn/codec/rdb"
	"cairn/storage"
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
	// Aux is more auxiliary fields, each a name and a value, such as redis-ver.
	Aux [][2]string
	// Progress, if set, is called after each key with how many are done. Its error ends the save.
	Progress func(keys int64) error
}

// Save writes a snapshot as an RDB file, and returns how many keys that has.
func Save(out io.Writer, snapshot *storage.Snapshot, options SaveOptions) (keys int64, err error) {
	version, err := oldestVersion(snapshot, options.Progress)
	if err != nil {
		return 0, err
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
func oldestVersion(snapshot *storage.Snapshot, progress func(keys int64) error) (version int, err error) {
	errNewest := errors.New("no version is newer")
	version = rdb.VersionOf(rdb.OpAux)
	err = snapshot.Globals(LibraryPrefix, func(string, []byte) error {
		version = rdb.VersionOf(rdb.OpFunction)
		return nil
	})
	for db := 0; db < snapshot.Databases() && err == nil; db++ {
		err = snapshot.Keys(db, func(_ []byte, key storage.Key) error {
			if version = max(version, rdb.VersionOf(typeOf(key))); version == rdb.Version {
				return errNewest
			}
			if progress == nil {
				return nil
			}
			return progress(0) // No key is done yet, but the save can be called off.
		})
	}
	if errors.Is(err, errNewest) {
		return version, nil
	}
	return version, err
}

func saveVersion(out io.Writer, snapshot *storage.Snapshot, version int, options SaveOptions) (keys int64, err error) {
	e := encoder{Writer: rdb.NewWriter(out)}
	e.Version, e.Compress = version, options.Compression == LZF
	e.Header()
	for _, field := range append([][2]string{{"redis-bits", "64"}, {"ctime", strconv.FormatInt(snapshot.Time()/1000, 10)}}, options.Aux...) {
		e.Byte(rdb.OpAux)
		e.String([]byte(field[0]))
		e.String([]byte(field[1]))
	}
	err = snapshot.Globals(LibraryPrefix, func(_ string, source []byte) error {
		e.Byte(rdb.OpFunction)
		e.String(source)
		return nil
	})
	for db := 0; db < snapshot.Databases() && err == nil; db++ {
		e.database(db, snapshot.Count(db))
		err = snapshot.Keys(db, func(name []byte, key storage.Key) error {
			if HasValue(key) {
				keys++
				e.key(name, key)
			}
			if e.Err() != nil || options.Progress == nil {
				return e.Err()
			}
			return options.Progress(keys)
		})
	}
	if err != nil {
		return keys, err
	}
	return keys, e.End()
}

func (e *encoder) database(db int, counts storage.Counts) {
	if counts.Keys > 0 {
		e.Byte(rdb.OpSelect)
		e.Count(db)
		e.Byte(rdb.OpDatabaseSize)
		e.Length(uint64(counts.Keys))
		e.Length(uint64(counts.Expiring))
	}
}

func (e *encoder) key(name []byte, key storage.Key) {
	if deadline := key.Deadline(); deadline != 0 {
		e.Byte(rdb.OpDeadlineMillis)
		e.Uint64(uint64(deadline))
	}
	valueType := typeOf(key)
	e.Byte(valueType)
	e.String(name)
	e.value(valueType, key)
}
