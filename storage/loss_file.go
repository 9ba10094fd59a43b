package storage

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"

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

func (d *directory) lostPath(name string) string { return d.fs.PathJoin(d.tablePath(lostFolder), name) }

// writeLosses sets the flag last, so that a crash never leaves it without the list.
func (d *directory) writeLosses(all losses) error {
	var b []byte
	for _, l := range all {
		b = appendNumber(appendBytes(appendBytes(binary.AppendUvarint(b, l.id), l.file), l.filter), len(l.spans))
		for _, keys := range l.spans {
			b = appendBytes(appendBytes(b, keys.start), keys.end)
		}
		b = appendNumber(b, len(l.newer))
		for _, hash := range l.newer {
			b = le.AppendUint64(b, hash)
		}
	}
	b = le.AppendUint32(b, crc32.ChecksumIEEE(b))
	if err := d.makeLostFolder(); err != nil {
		return err
	}
	err := cmp.Or(d.writeFile(d.fs.PathJoin(tablesFolder, lostFolder, lossesFile), string(b)), wal.SyncDir(d.fs, d.tablePath(lostFolder)))
	if err != nil {
		return err
	}
	return cmp.Or(d.writeFile(d.fs.PathJoin(tablesFolder, lossesFlag), ""), wal.SyncDir(d.fs, d.path(tablesFolder)))
}

func (d *directory) makeLostFolder() error {
	return cmp.Or(d.fs.MkdirAll(d.tablePath(lostFolder), 0o700), wal.SyncDir(d.fs, d.path(tablesFolder)))
}

func (d *directory) hasLossesFlag() bool { return exists(d.fs, d.tablePath(lossesFlag)) }

func (d *directory) readLosses() (all losses, err error) {
	path := d.lostPath(lossesFile)
	file, err := d.fs.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		names, _ := d.fs.List(d.tablePath(lostFolder)) // Mostly there is no such folder.
		if d.hasLossesFlag() || slices.ContainsFunc(names, IsTable) {
			return nil, &DamageError{path, err}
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
		return nil, &DamageError{path, errors.New("it does not match its checksum")}
	}
	for in := decoder(content[:size]); len(in) > 0; {
		l := &loss{id: in.uint(), file: string(in.bytes()), filter: in.bytes()}
		for range in.int() {
			l.spans = append(l.spans, span{in.bytes(), in.bytes()})
		}
		for range in.int() {
			l.newer = append(l.newer, le.Uint64(in.take(8)))
		}
		all = append(all, l)
	}
	return all, nil
}

// removeLosses removes the list last, since the flag or damaged tables without one count as damage.
func (d *directory) removeLosses() error {
	if err := cmp.Or(d.fs.RemoveAll(d.tablePath(lossesFlag)), wal.SyncDir(d.fs, d.path(tablesFolder))); err != nil {
		return err
	}
	folder := d.tablePath(lostFolder)
	names, err := d.fs.List(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, name := range names {
		if name != lossesFile {
			err = cmp.Or(err, d.fs.Remove(d.lostPath(name)))
		}
	}
	if err = cmp.Or(err, wal.SyncDir(d.fs, folder)); err != nil {
		return err
	}
	return cmp.Or(d.fs.RemoveAll(folder), wal.SyncDir(d.fs, d.path(tablesFolder)))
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
	stored, err := s.dir.readLosses()
	all := s.losses.load()
	if isFlawed := len(stored) < len(all) || len(all) > 0 && !s.dir.hasLossesFlag(); isFlawed && (err == nil || errors.Is(err, ErrCorrupt)) {
		s.NoteDamage(err)
		return s.dir.writeLosses(all)
	}
	return err
}
