package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cairn/codec/aof"
	"cairn/conf"
	"cairn/storage"
)

const importLogInterval = 5 * time.Second

// importAtFirstStart loads what Redis left in a directory that has no cairn data.
// A failure leaves it without, so the next start tries again.
func (s *Server) importAtFirstStart(ctx context.Context, config *conf.Config, store storage.Options) error {
	if storage.HasData(store) {
		return nil
	}
	// A Redis that still has the port has yet to write its last files, which a store made now would hide.
	listeners, err := bind(config)
	if err != nil {
		return err
	}
	closeListeners(listeners...)
	path, err := chooseImport(config, s.log)
	if err != nil || path == "" {
		return err
	}
	s.log.Info("importing", "from", path)
	began, logged := time.Now(), time.Now()
	store.OnCommit = nil
	s.saves.imported, err = Import(ctx, path, ImportOptions{
		Store: store, LoadTruncated: config.Snapshots.AOFLoadTruncated,
		Progress: func(done, total int64) {
			if time.Since(logged) >= importLogInterval {
				logged = time.Now()
				s.log.Info("importing", "bytes", done, "of", total)
			}
		},
	})
	if err != nil {
		return fmt.Errorf("nothing was imported: %w", err)
	}
	found := s.saves.imported
	if strings.TrimSuffix(path, zstdSuffix) == config.Path(config.Snapshots.Filename) {
		s.saves.source = path
	}
	s.log.Info("imported", "keys", found.Keys, "dropped", found.Dropped, "libraries", found.Libraries,
		"commands", found.Commands, "took", time.Since(began).Round(time.Millisecond))
	return nil
}

// source is a file or folder that could be imported. Its path is "" if there is none.
type source struct {
	path     string
	modified time.Time
}

// chooseImport returns what Redis would load, or else whatever there is, or "".
func chooseImport(config *conf.Config, log *slog.Logger) (string, error) {
	names := &config.Snapshots
	plain, plainErr := findSource(config.Dir, names.Filename)
	packed, packedErr := findSource(config.Dir, names.Filename+zstdSuffix)
	single, singleErr := findSource(config.Dir, names.AppendFilename)
	folder, folderErr := findSource(config.Dir, names.AppendDirname)
	if err := cmp.Or(plainErr, packedErr, singleErr, folderErr); err != nil {
		return "", err
	}
	snapshot, commands := cmp.Or(plain, packed), cmp.Or(folder, single)
	chosen := snapshot
	switch {
	case snapshot.path == "", names.AppendOnly && commands.path != "":
		chosen = commands
	case plain.path != "" && packed.path != "":
		return "", fmt.Errorf("either %s or %s could be imported: move one of them away", plain.path, packed.path)
	case commands.modified.After(snapshot.modified):
		return "", fmt.Errorf("appendonly is no, but %s is newer than %s: set appendonly yes to import the first, or move it away to import the second",
			commands.path, snapshot.path)
	}
	warnOfOtherSources(config, chosen.path, log)
	if folder.path != "" && chosen == folder {
		if manifest := filepath.Join(folder.path, names.AppendFilename+aof.ManifestSuffix); exists(manifest) {
			return manifest, nil
		}
	}
	return chosen.path, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// findSource takes an empty folder for none, and dates another by its newest file.
func findSource(dir, name string) (found source, err error) {
	path := filepath.Join(dir, name)
	if name == "" || !exists(path) {
		return source{}, nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return source{}, err
	} else if !info.IsDir() {
		return source{path, info.ModTime()}, nil
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil {
			return source{}, err
		} else if found.path == "" || info.ModTime().After(found.modified) {
			found = source{path, info.ModTime()}
		}
	}
	return found, err
}

// warnOfOtherSources names everything else in the directory that looks like Redis's data.
func warnOfOtherSources(config *conf.Config, chosen string, log *slog.Logger) {
	entries, _ := os.ReadDir(config.Dir) // It may not exist yet.
	for _, entry := range entries {
		path := filepath.Join(config.Dir, entry.Name())
		suspect := slices.Contains([]string{".rdb", ".aof", aof.ManifestSuffix}, filepath.Ext(strings.TrimSuffix(path, zstdSuffix)))
		if entry.IsDir() {
			_, err := onlyManifest(path)
			suspect = err == nil
		}
		if path != chosen && (suspect || slices.Contains(sourceNames(config), entry.Name())) {
			log.Warn("not importing", "file", path, "instead", cmp.Or(chosen, "starting empty"))
		}
	}
}

func sourceNames(config *conf.Config) []string {
	names := &config.Snapshots
	return []string{names.Filename, names.Filename + zstdSuffix, names.AppendFilename, names.AppendDirname}
}

// lastUseOf is when a store was last opened or closed, or zero if there is none.
func lastUseOf(store storage.Options) time.Time {
	info, err := os.Stat(filepath.Join(store.Dir, storage.Folder))
	if err != nil || !storage.HasData(store) {
		return time.Time{}
	}
	return info.ModTime()
}

// warnOfLateSources names the files that seem to have been put there for this start
// to load, which is how Redis is restored. First it learns which snapshots are the server's own.
func (s *Server) warnOfLateSources(config *conf.Config, lastUsed time.Time) {
	const advice = "to load the file instead, stop and move " + storage.Folder + " away"
	s.saves.own.open(s.store, s.log, config, s.saves.source, lastUsed)
	names := &config.Snapshots
	for _, name := range []string{names.Filename, names.Filename + zstdSuffix} {
		if _, err := s.saves.own.find(config.Path(name)); errors.Is(err, errForeignFile) {
			s.log.Warn("neither importing nor replacing a file that this server did not save; saves under its name fail until it is moved away; "+advice,
				"file", config.Path(name))
		}
	}
	if lastUsed.IsZero() {
		return
	}
	hasKeys := slices.ContainsFunc(s.store.Stats().Databases, func(db storage.Counts) bool { return db.Keys > 0 })
	for _, name := range []string{names.AppendFilename, names.AppendDirname} {
		if found, err := findSource(config.Dir, name); err == nil && found.path != "" && (!hasKeys || found.modified.After(lastUsed)) {
			s.log.Warn("not importing, since the directory has cairn data; "+advice, "file", found.path)
		}
	}
}
