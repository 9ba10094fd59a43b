package tables

import (
	"bufio"
	"cmp"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const tableBufferBytes = 256 << 10

// bufferingFS gathers the writes to a table. Pebble makes a system call for
// every block, which is a quarter of the cost of a compaction.
type bufferingFS struct{ vfs.FS }

func (fs bufferingFS) Unwrap() vfs.FS { return fs.FS }

func (fs bufferingFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := fs.FS.Create(name, category)
	if err != nil || !strings.HasSuffix(name, ".sst") {
		return file, err
	}
	return bufferedFile{file, bufio.NewWriterSize(file, tableBufferBytes)}, nil
}

// bufferedFile is only written, in order, and synced.
type bufferedFile struct {
	vfs.File
	buffer *bufio.Writer
}

func (f bufferedFile) Write(b []byte) (int, error) { return f.buffer.Write(b) }

func (f bufferedFile) Sync() error { return cmp.Or(f.buffer.Flush(), f.File.Sync()) }

func (f bufferedFile) SyncData() error { return cmp.Or(f.buffer.Flush(), f.File.SyncData()) }

func (f bufferedFile) Close() error { return cmp.Or(f.buffer.Flush(), f.File.Close()) }

func (f bufferedFile) SyncTo(length int64) (fullSync bool, err error) {
	if err := f.buffer.Flush(); err != nil {
		return false, err
	}
	return f.File.SyncTo(length)
}
