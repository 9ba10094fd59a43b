package saves

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	"cairn/conf"
	"cairn/dump"
	"cairn/safefile"
	"cairn/storage"
)

const ownSnapshotsNote = "SNAPSHOTS"

var errForeignFile = errors.New("was neither saved nor imported by this server, and is not replaced: move it away, or change dbfilename")

// ownSnapshots is the files in dir that a save may replace: those that this server saved last
// or imported. Any other may be someone's only copy. Only the start and the running save use it.
type ownSnapshots struct {
	store *storage.Store
	log   *slog.Logger
	files []ownSnapshot
}

type ownSnapshot struct {
	Name        string               `json:"name"`
	Fingerprint safefile.Fingerprint `json:"fingerprint"`
	// Presumed is set for a file from before the list. A save keeps it under another name.
	Presumed bool `json:"presumed,omitempty"`
	// Incomplete is set for a snapshot that leaves out damaged data.
	Incomplete bool `json:"incomplete,omitempty"`
}

// open reads the list, or begins one. Imported is the path that this start has loaded, if any,
// and lastUsed is zero for a new store.
func (o *ownSnapshots) open(store *storage.Store, log *slog.Logger, config *conf.Config, imported string, lastUsed time.Time) {
	o.store, o.log = store, log
	if lastUsed.IsZero() {
		o.adopt(imported, false)
	} else if text, err := store.Note(ownSnapshotsNote); err == nil && json.Unmarshal([]byte(text), &o.files) == nil {
		return
	} else {
		o.presume(config, lastUsed)
	}
	if err := o.write(); err != nil { // The next save tries again.
		log.Warn("listing the server's own snapshots failed", "error", err)
	}
}

// presume adopts the snapshots beside a store without a list, such as one of the first release:
// those that some cairn wrote, and the one that is old enough to have been imported.
func (o *ownSnapshots) presume(config *conf.Config, lastUsed time.Time) {
	entries, _ := os.ReadDir(config.Dir) // What is not adopted is not replaced.
	for _, entry := range entries {
		path, plain := config.Path(entry.Name()), strings.TrimSuffix(entry.Name(), ZstdSuffix)
		named := plain == config.Snapshots.Filename
		info, err := entry.Info()
		if err != nil || !info.Mode().IsRegular() || !named && filepath.Ext(plain) != ".rdb" {
			continue
		}
		if named && info.ModTime().Before(lastUsed) || writtenByCairn(path) {
			o.adopt(path, true)
		}
	}
}

func writtenByCairn(path string) bool {
	const auxiliaryBytes = 256
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }() // It was only read.
	head, _ := io.ReadAll(io.LimitReader(file, auxiliaryBytes))
	if bytes.HasPrefix(head, []byte(dump.ZstdMagic)) {
		unpacked, err := zstd.NewReader(io.MultiReader(bytes.NewReader(head), file), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(1<<20))
		if err != nil {
			return false
		}
		defer unpacked.Close()
		head, _ = io.ReadAll(io.LimitReader(unpacked, auxiliaryBytes))
	}
	return bytes.Contains(head, []byte(cairnVersionField))
}

// adopt passes over a file that cannot be read.
func (o *ownSnapshots) adopt(path string, presumed bool) {
	if fingerprint, err := safefile.FingerprintOf(path); err == nil {
		o.files = append(o.files, ownSnapshot{Name: filepath.Base(path), Fingerprint: fingerprint, Presumed: presumed})
	}
}

func (o *ownSnapshots) write() error {
	text, err := json.Marshal(o.files)
	if err != nil {
		return err
	}
	return o.store.SetNote(ownSnapshotsNote, string(text))
}

// find fails unless a save may go to path. What it returns has no Name if nothing is there.
// It goes by content, so files may be renamed and directories copied.
func (o *ownSnapshots) find(path string) (ownSnapshot, error) {
	fingerprint, err := safefile.FingerprintOf(path)
	if errors.Is(err, fs.ErrNotExist) {
		return ownSnapshot{}, nil
	} else if err != nil {
		return ownSnapshot{}, err
	}
	if i := slices.IndexFunc(o.files, func(f ownSnapshot) bool { return f.Fingerprint == fingerprint }); i >= 0 {
		return o.files[i], nil
	}
	return ownSnapshot{}, fmt.Errorf("%s %w", path, errForeignFile)
}

// publish is safefile.Publish for a snapshot. While the new file takes the place of the old one
// both are listed, so that either is known after a crash.
func (o *ownSnapshots) publish(ctx context.Context, path string, incomplete bool, write func(io.Writer) error) error {
	err := safefile.Publish(ctx, path, func(out io.Writer) error {
		var written safefile.Fingerprinter
		if err := write(io.MultiWriter(out, &written)); err != nil {
			return err
		}
		old, err := o.find(path) // Another may have come during the save.
		switch {
		case old.Name != "" && incomplete && !old.Incomplete:
			err = o.keep(path, ".before-damage", "the new one leaves out damaged data")
		case old.Presumed:
			err = o.keep(path, ".kept", "it is not known to be this server's")
		}
		if err != nil {
			return err
		}
		o.files = append(o.files, ownSnapshot{Name: filepath.Base(path), Fingerprint: written.Fingerprint(), Incomplete: incomplete})
		return o.write()
	})
	if err == nil {
		o.forgetReplaced(filepath.Dir(path))
	}
	return err
}

// keep gives a file a second name, or a new one where there are no links.
func (o *ownSnapshots) keep(path, suffix, why string) error {
	kept := path + suffix
	for n := 2; safefile.Exists(kept); n++ {
		if isSameFile(path, kept) { // An earlier save got this far, and failed.
			return nil
		}
		kept = fmt.Sprintf("%s%s-%d", path, suffix, n)
	}
	if err := os.Link(path, kept); err != nil {
		if err := os.Rename(path, kept); err != nil {
			return err
		}
	}
	o.log.Warn("kept the previous snapshot; delete it when it is no longer needed", "file", kept, "why", why)
	return nil
}

func isSameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// forgetReplaced leaves one entry for each file that is still in dir as it was listed.
func (o *ownSnapshots) forgetReplaced(dir string) {
	var current []ownSnapshot
	for _, f := range slices.Backward(o.files) {
		fingerprint, err := safefile.FingerprintOf(filepath.Join(dir, f.Name))
		gone := errors.Is(err, fs.ErrNotExist) || err == nil && fingerprint != f.Fingerprint
		if !gone && !slices.ContainsFunc(current, func(newer ownSnapshot) bool { return newer.Name == f.Name }) {
			current = append(current, f)
		}
	}
	o.files = current
	_ = o.write() // The longer list serves until the next save.
}
