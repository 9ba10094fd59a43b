package storage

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

// lostFolder lies among the tables, and so goes when a full sync replaces them. It holds
// the list of losses and, for whoever wants to look, the tables as they were found.
const (
	lostFolder = "lost"
	lossesFile = "LOSSES"
	// lossesFlag lies beside that folder, and says that the list must exist. Without it, removing
	// the folder would pass for having no losses, and lost keys would have their older values.
	lossesFlag = "HAS-LOSSES"
	// A table's readable part waits under its name and this suffix until it takes the table's place.
	rewrittenSuffix = ".rewritten"
)

func lostPath(d *datadir.Dir, name string) string {
	return d.FS.PathJoin(d.TablePath(lostFolder), name)
}

// writeLosses sets the flag last, so that a crash never leaves it without the list.
func writeLosses(d *datadir.Dir, all losses) error {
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
	if err := makeLostFolder(d); err != nil {
		return err
	}
	err := cmp.Or(d.WriteFile(d.FS.PathJoin(datadir.TablesFolder, lostFolder, lossesFile), string(b)), wal.SyncDir(d.FS, d.TablePath(lostFolder)))
	if err != nil {
		return err
	}
	return cmp.Or(d.WriteFile(d.FS.PathJoin(datadir.TablesFolder, lossesFlag), ""), wal.SyncDir(d.FS, d.TablesDir()))
}

func makeLostFolder(d *datadir.Dir) error {
	return cmp.Or(d.FS.MkdirAll(d.TablePath(lostFolder), 0o700), wal.SyncDir(d.FS, d.TablesDir()))
}

func hasLossesFlag(d *datadir.Dir) bool { return datadir.Exists(d.FS, d.TablePath(lossesFlag)) }

func readLosses(d *datadir.Dir) (all losses, err error) {
	path := lostPath(d, lossesFile)
	file, err := d.FS.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		names, _ := d.FS.List(d.TablePath(lostFolder)) // Mostly there is no such folder.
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
		l := &loss{id: in.Uint(), file: string(in.Bytes()), filter: in.Bytes()}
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
	folder := d.TablePath(lostFolder)
	names, err := d.FS.List(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, name := range names {
		if name != lossesFile {
			err = cmp.Or(err, d.FS.Remove(lostPath(d, name)))
		}
	}
	if err = cmp.Or(err, wal.SyncDir(d.FS, folder)); err != nil {
		return err
	}
	return cmp.Or(d.FS.RemoveAll(folder), wal.SyncDir(d.FS, d.TablesDir()))
}

func (s *Store) scrubLosses() error {
	s.damage.swapping.Lock()
	defer s.damage.swapping.Unlock()
	return s.mendLosses()
}

// mendLosses writes the list and its flag again if either is damaged or missing. It needs s.damage.swapping.
func (s *Store) mendLosses() error {
	s.checkpointMu.Lock()
	defer s.checkpointMu.Unlock()
	stored, err := readLosses(&s.dir)
	all := s.losses.load()
	if isFlawed := len(stored) < len(all) || len(all) > 0 && !hasLossesFlag(&s.dir); isFlawed && (err == nil || errors.Is(err, fault.ErrCorrupt)) {
		s.NoteDamage(err)
		return writeLosses(&s.dir, all)
	}
	return err
}
