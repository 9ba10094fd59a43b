package importer

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cairn/codec/aof"
	"cairn/conf"
	"cairn/safefile"
	"cairn/server/saves"
	"cairn/server/transport"
	"cairn/storage"
)

// ForFirstStart returns the path of what Redis has left in a directory that has no cairn data, or "".
func ForFirstStart(config *conf.Config, log *slog.Logger) (string, error) {
	// A Redis that still has the port has yet to write its last files, which a store made now would hide.
	listeners, err := transport.Bind(config)
	if err != nil {
		return "", err
	}
	transport.CloseListeners(listeners...)
	return chooseImport(config, log)
}

// OwnSnapshot returns an imported path if saves go there too, and otherwise "".
func OwnSnapshot(config *conf.Config, imported string) string {
	if strings.TrimSuffix(imported, saves.ZstdSuffix) != config.Path(config.Snapshots.Filename) {
		return ""
	}
	return imported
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
	packed, packedErr := findSource(config.Dir, names.Filename+saves.ZstdSuffix)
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
		if manifest := filepath.Join(folder.path, names.AppendFilename+aof.ManifestSuffix); safefile.Exists(manifest) {
			return manifest, nil
		}
	}
	return chosen.path, nil
}

// findSource takes an empty folder for none, and dates another by its newest file.
func findSource(dir, name string) (found source, err error) {
	path := filepath.Join(dir, name)
	if name == "" || !safefile.Exists(path) {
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
		suspect := slices.Contains([]string{".rdb", ".aof", aof.ManifestSuffix}, filepath.Ext(strings.TrimSuffix(path, saves.ZstdSuffix)))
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
	return []string{names.Filename, names.Filename + saves.ZstdSuffix, names.AppendFilename, names.AppendDirname}
}

// LastUseOf is when a store was last opened or closed, or zero if there is none.
func LastUseOf(store storage.Options) time.Time {
	info, err := os.Stat(filepath.Join(store.Dir, storage.Folder))
	if err != nil || !storage.HasData(store) {
		return time.Time{}
	}
	return info.ModTime()
}

// WarnOfLateAOF names an AOF that seems to have been put there for this start to load, which is how Redis is restored.
func WarnOfLateAOF(config *conf.Config, store *storage.Store, lastUsed time.Time, log *slog.Logger) {
	if lastUsed.IsZero() {
		return
	}
	hasKeys := slices.ContainsFunc(store.Stats().Databases, func(db storage.Counts) bool { return db.Keys > 0 })
	for _, name := range []string{config.Snapshots.AppendFilename, config.Snapshots.AppendDirname} {
		if found, err := findSource(config.Dir, name); err == nil && found.path != "" && (!hasKeys || found.modified.After(lastUsed)) {
			log.Warn("not importing, since the directory has cairn data; "+saves.HowToLoad, "file", found.path)
		}
	}
}
