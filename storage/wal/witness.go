package wal

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// The witness is a small file that says where the log ends. The segments cannot: a loss
// of their last frames, or of the newest of them, looks like a log that ended earlier.
//
//	segment's position u64 | salt u64 | size u64 | synced position u64 | closed u8 | crc32c u32
//
// It is overwritten after each sync of the log, before anyone hears of that. It is itself
// synced only with a new segment and once a second, so after a power cut it may lag. It
// never says too much, and a log without one is taken as it stands.
const (
	witnessName  = "END"
	witnessBytes = 4*8 + 1 + 4
)

type testimony struct {
	newest segment // With the size that it had when it was begun.
	synced Position
	closed bool // The log ends exactly there.
}

func (t testimony) appendTo(b []byte) []byte {
	le := binary.LittleEndian
	for _, n := range [...]uint64{uint64(t.newest.start), t.newest.salt, uint64(t.newest.bytes), uint64(t.synced)} {
		b = le.AppendUint64(b, n)
	}
	if b = append(b, 0); t.closed {
		b[len(b)-1] = 1
	}
	return le.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

// readWitness reports false if there is none, or it is damaged.
func readWitness(files vfs.FS, dir string) (t testimony, ok bool, err error) {
	file, err := files.Open(files.PathJoin(dir, witnessName))
	if errors.Is(err, fs.ErrNotExist) {
		return t, false, nil
	} else if err != nil {
		return t, false, err
	}
	defer func() { _ = file.Close() }() // It was only read.
	b, le := make([]byte, witnessBytes), binary.LittleEndian
	if _, err = file.ReadAt(b, 0); err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, syscall.EIO) {
		return t, false, err
	}
	if crc32.Checksum(b[:witnessBytes-4], castagnoli) != le.Uint32(b[witnessBytes-4:]) {
		return t, false, nil
	}
	newest := segment{Position(le.Uint64(b)), le.Uint64(b[8:]), int64(le.Uint64(b[16:]))}
	return testimony{newest, Position(le.Uint64(b[24:])), b[32] == 1}, true, nil
}

// witness belongs to the log's writer.
type witness struct {
	testimony
	file     vfs.File
	unsynced bool
	room     [witnessBytes]byte
}

// begin tells durably of a new segment. It opens the file anew, in case that has been removed.
func (w *witness) begin(files vfs.FS, dir string, s segment) error {
	path := files.PathJoin(dir, witnessName)
	_, absence := files.Stat(path)
	if absence != nil && !errors.Is(absence, fs.ErrNotExist) {
		return absence
	}
	file, err := files.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	err = w.release()
	w.file, w.testimony = file, testimony{newest: s}
	if err = cmp.Or(err, w.note(s.start), file.Sync()); err != nil || absence == nil {
		return err
	}
	return SyncDir(files, dir)
}

func (w *witness) note(synced Position) error {
	w.synced, w.unsynced = synced, true
	_, err := w.file.WriteAt(w.appendTo(w.room[:0]), 0)
	return err
}

func (w *witness) sync() error {
	if !w.unsynced {
		return nil
	}
	w.unsynced = false
	return w.file.SyncData()
}

// noteClosed must come after the last sync of the log.
func (w *witness) noteClosed() error {
	w.closed = true
	return cmp.Or(w.note(w.synced), w.sync())
}

func (w *witness) release() error {
	file := w.file
	if w.file = nil; file == nil {
		return nil
	}
	return file.Close()
}
