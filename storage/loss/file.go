package loss

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"

	"cairn/storage/datadir"
	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/wal"
)

var le = binary.LittleEndian

// Folder lies among the tables, and so goes when a full sync replaces them. It holds
// the list of losses and, for whoever wants to look, the tables as they were found.
const (
	Folder   = "lost"
	ListFile = "LOSSES"
	// lossesFlag lies beside that folder, and says that the list must exist. Without it, removing
	// the folder would pass for having no losses, and lost keys would have their older values.
	lossesFlag = "HAS-LOSSES"
)

// Path is where a file lies in the folder that has the list of losses and the damaged tables.
func Path(d *datadir.Dir, name string) string {
	return d.FS.PathJoin(d.TablePath(Folder), name)
}

// Write replaces the folder's list of losses. It sets the flag last, so that a crash never leaves that without the list.
func Write(d *datadir.Dir, all List) error {
	var b []byte
	for _, l := range all {
		b = format.AppendNumber(format.AppendBytes(format.AppendBytes(binary.AppendUvarint(b, l.id), l.file), l.filter), len(l.spans))
		for _, keys := range l.spans {
			b = format.AppendBytes(format.AppendBytes(b, keys.Start), keys.End)
		}
		b = format.AppendNumber(b, len(l.newer))
		for _, hash := range l.newer {
			b = le.AppendUint64(b, hash)
		}
	}
	b = le.AppendUint32(b, crc32.ChecksumIEEE(b))
	if err := MakeFolder(d); err != nil {
		return err
	}
	err := cmp.Or(d.WriteFile(d.FS.PathJoin(datadir.TablesFolder, Folder, ListFile), string(b)), wal.SyncDir(d.FS, d.TablePath(Folder)))
	if err != nil {
		return err
	}
	return cmp.Or(d.WriteFile(d.FS.PathJoin(datadir.TablesFolder, lossesFlag), ""), wal.SyncDir(d.FS, d.TablesDir()))
}

// MakeFolder durably creates the folder that Path names.
func MakeFolder(d *datadir.Dir) error {
	return cmp.Or(d.FS.MkdirAll(d.TablePath(Folder), 0o700), wal.SyncDir(d.FS, d.TablesDir()))
}

func hasLossesFlag(d *datadir.Dir) bool { return datadir.Exists(d.FS, d.TablePath(lossesFlag)) }

// Read returns the losses that a store's folder lists. A list that is missing though there were losses is a DamageError.
func Read(d *datadir.Dir) (all List, err error) {
	path := Path(d, ListFile)
	file, err := d.FS.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		names, _ := d.FS.List(d.TablePath(Folder)) // Mostly there is no such folder.
		if hasLossesFlag(d) || slices.ContainsFunc(names, datadir.IsTable) {
			return nil, &fault.DamageError{Path: path, Err: err}
		}
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(file)
	if err = cmp.Or(err, file.Close()); err != nil {
		return nil, err
	}
	size := len(content) - crc32.Size
	if size <= 0 || crc32.ChecksumIEEE(content[:size]) != le.Uint32(content[size:]) {
		return nil, &fault.DamageError{Path: path, Err: errors.New("it does not match its checksum")}
	}
	for in := format.Decoder(content[:size]); len(in) > 0; {
		l := &Loss{id: in.Uint(), file: string(in.Bytes()), filter: in.Bytes()}
		for range in.Int() {
			l.spans = append(l.spans, format.Span{Start: in.Bytes(), End: in.Bytes()})
		}
		for range in.Int() {
			l.newer = append(l.newer, le.Uint64(in.Take(8)))
		}
		all = append(all, l)
	}
	return all, nil
}

// removeLosses removes the list last, since the flag or damaged tables without one count as damage.
func removeLosses(d *datadir.Dir) error {
	if err := cmp.Or(d.FS.RemoveAll(d.TablePath(lossesFlag)), wal.SyncDir(d.FS, d.TablesDir())); err != nil {
		return err
	}
	folder := d.TablePath(Folder)
	names, err := d.FS.List(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, name := range names {
		if name != ListFile {
			err = cmp.Or(err, d.FS.Remove(Path(d, name)))
		}
	}
	if err = cmp.Or(err, wal.SyncDir(d.FS, folder)); err != nil {
		return err
	}
	return cmp.Or(d.FS.RemoveAll(folder), wal.SyncDir(d.FS, d.TablesDir()))
}
