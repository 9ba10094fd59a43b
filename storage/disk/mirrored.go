package disk

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"

	"github.com/cockroachdb/pebble/v2/vfs"

	"cairn/storage/wal"
)

const (
	mirroredMagic = "cairn-m1"
	// The magic is followed by a checksum of the rest, and the content's length.
	mirroredHeadBytes = len(mirroredMagic) + 4 + 4
	minMirrorBytes    = 128 << 10
)

// MirroredFile is a small file that is always written whole. Each of its halves has a
// copy of the content with a checksum, so one outlasts a torn write or damage to the
// other. It is written in place, so a full disk matters only if it must grow.
type MirroredFile struct {
	Path  string
	files vfs.FS
	disk  *Disk // Nil if it is only read.
}

// Mirrored names a file anywhere, for which the disk gives up ballast. One goroutine at a time may write it.
func (d *Disk) Mirrored(path string) MirroredFile { return MirroredFile{path, d.FS, d} }

// MirroredForReading names a file that is only read, which needs no open store. Nil files are the real ones.
func MirroredForReading(files vfs.FS, path string) MirroredFile {
	return MirroredFile{Path: path, files: cmp.Or(files, vfs.Default)}
}

// Lock keeps other processes from locking the file.
func (f MirroredFile) Lock() (io.Closer, error) { return f.files.Lock(f.Path + ".lock") }

// SetAside renames the file, and returns its new path.
func (f MirroredFile) SetAside() (string, error) {
	path := f.Path + ".damaged"
	return path, f.files.Rename(f.Path, path)
}

// Bytes returns the file as it is, for DecodeMirrored.
func (f MirroredFile) Bytes() ([]byte, error) {
	file, err := f.files.Open(f.Path)
	if err != nil {
		return nil, err
	}
	raw, err := io.ReadAll(file)
	return raw, cmp.Or(err, file.Close())
}

// DecodeMirrored returns a file's content, and whether both halves have it. The
// first half is written first, so the second is never behind a Write that succeeded.
func DecodeMirrored(raw []byte) (content []byte, whole bool, err error) {
	first, firstSound := decodeMirror(raw)
	second, secondSound := decodeMirror(raw[len(raw)/2:])
	switch {
	case firstSound:
		return first, secondSound && bytes.Equal(first, second), nil
	case secondSound:
		return second, false, nil
	}
	return nil, false, errors.New("it has no copy of its content with a right checksum")
}

func decodeMirror(raw []byte) (content []byte, sound bool) {
	if len(raw) < mirroredHeadBytes {
		return nil, false
	}
	length := uint64(binary.BigEndian.Uint32(raw[mirroredHeadBytes-4:]))
	if length > uint64(len(raw)-mirroredHeadBytes) {
		return nil, false
	}
	content = raw[mirroredHeadBytes:][:length]
	return content, bytes.HasPrefix(raw, encodeMirror(content))
}

func encodeMirror(content []byte) []byte {
	checked := append(binary.BigEndian.AppendUint32(nil, uint32(len(content))), content...)
	return append(binary.BigEndian.AppendUint32([]byte(mirroredMagic), crc32.ChecksumIEEE(checked)), checked...)
}

// Write replaces the content, whole and durably. It never waits for space. After an error the file has either content.
func (f MirroredFile) Write(content []byte) error {
	mirror := encodeMirror(content)
	return f.disk.insist(false, func() error {
		if half := f.halfBytes(); len(mirror) <= half {
			return f.overwrite(mirror, half)
		}
		return f.replace(mirror)
	})
}

// halfBytes is 0 unless the file is there, is of this kind, and has a size that replace gives.
func (f MirroredFile) halfBytes() int {
	file, err := f.files.Open(f.Path)
	if err != nil {
		return 0
	}
	defer func() { _ = file.Close() }() // It is only read.
	magic := make([]byte, len(mirroredMagic))
	_, _ = file.ReadAt(magic, 0) // What cannot be read is no magic.
	info, err := file.Stat()
	if err != nil || string(magic) != mirroredMagic || info.Size()%(2*minMirrorBytes) != 0 {
		return 0
	}
	return int(info.Size() / 2)
}

func (f MirroredFile) overwrite(mirror []byte, half int) error {
	file, err := f.files.OpenReadWrite(f.Path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	for _, offset := range []int{0, half} {
		if _, err = file.WriteAt(bytes.Clone(mirror), int64(offset)); err == nil { // A file may change what it is given.
			err = file.SyncData()
		}
		if err != nil {
			break
		}
	}
	return cmp.Or(err, file.Close())
}

// replace leaves room for the content to double.
func (f MirroredFile) replace(mirror []byte) error {
	half := (2*len(mirror)/minMirrorBytes + 1) * minMirrorBytes
	raw := make([]byte, 2*half)
	copy(raw, mirror)
	copy(raw[half:], mirror)
	temporary := f.Path + ".tmp"
	file, err := f.files.Create(temporary, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	if f.files == vfs.Default {
		err = os.Chmod(temporary, 0o600)
	}
	if err == nil {
		_, err = file.Write(raw)
	}
	if err = cmp.Or(err, file.Sync(), file.Close()); err == nil {
		err = f.files.Rename(temporary, f.Path)
	}
	if err != nil {
		_ = f.files.Remove(temporary) // It only takes space.
		return err
	}
	return wal.SyncDir(f.files, f.files.PathDir(f.Path))
}
