// Package importer makes a new store from the files of Redis or Valkey.
package importer

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cairn/codec/aof"
	"cairn/conf"
	"cairn/dump"
	"cairn/dump/obstacle"
	"cairn/storage"
)

// Options configures Import.
type Options struct {
	// Store says where the data goes. It needs a Log.
	Store storage.Options
	// LoadTruncated accepts an AOF whose last file ends within a command or a
	// transaction, and leaves that part out.
	LoadTruncated bool
	// LeaveOut leaves out what cairn cannot hold, and lists that in obstacle.ListFile under ListDir, or else under Store.Dir.
	LeaveOut bool
	ListDir  string
	// Renames are the rename-command lines of the Redis that wrote an AOF.
	Renames []conf.Rename
	// Progress, if set, is told how many of the files' bytes have been read.
	Progress func(done, total int64)
}

// Imported tells what Import found.
type Imported struct {
	// Keys are in the new store. From an AOF, they include expired ones, which the server then deletes.
	Keys int64
	// Dropped keys of an RDB had expired, or were empty collections.
	Dropped   int64
	Libraries int
	Commands  int64
	LeftOut   []obstacle.Group
}

// Import makes a new store from a file of Redis or Valkey: an RDB, plain or in zstd,
// an AOF, the manifest of a multi-part AOF, or the folder that holds one. It changes
// none of them. If it fails or ctx ends, there is no store at all.
func Import(ctx context.Context, path string, options Options) (Imported, error) {
	im := &importer{Options: options, ctx: ctx}
	policy := obstacle.Policy{LeaveOut: options.LeaveOut, Dir: cmp.Or(options.ListDir, options.Store.Dir), Log: options.Store.Log}
	return im.build(path, func(store *storage.Store) (err error) {
		im.LeftOut, err = policy.Load(ctx, func(listener obstacle.Listener) error { return im.fill(store, listener) })
		return err
	})
}

// Rehearse is an Import that goes on past every obstacle that it can, and tells the listener of each.
// It leaves a store that is of no use, since that keeps only what later commands may need.
func Rehearse(ctx context.Context, path string, options Options, listener obstacle.Listener) (Imported, error) {
	options.LeaveOut = true
	im := &importer{Options: options, ctx: ctx, rehearses: true}
	return im.build(path, func(store *storage.Store) error { return im.fill(store, listener) })
}

func (im *importer) build(path string, fill func(*storage.Store) error) (Imported, error) {
	defer im.closeFiles()
	if err := im.open(path); err != nil {
		return Imported{}, err
	}
	err := storage.Build(im.Store, fill)
	return im.Imported, err
}

type importer struct {
	Options
	Imported
	ctx         context.Context
	files       []importedFile
	done, total int64
	store       *storage.Store
	// isAOF is known from a name, a manifest or an RDB's own word.
	isAOF     bool
	rehearses bool
	listener  obstacle.Listener
	// lacksKeys and scriptHasFailed tell what has happened so far.
	lacksKeys, scriptHasFailed bool
}

type importedFile struct {
	*os.File
	bytes int64 // When it was opened. A pipe has 0.
}

// open opens every file at once, so that a missing one is found early.
func (im *importer) open(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		if path, err = onlyManifest(path); err != nil {
			return err
		}
	}
	extension := filepath.Ext(path)
	if im.isAOF = extension == ".aof" || extension == aof.ManifestSuffix; extension != aof.ManifestSuffix {
		return im.add(os.Open(path))
	}
	manifest, err := os.Open(path)
	if err != nil {
		return err
	}
	names, err := aof.ReadManifest(manifest)
	if err = cmp.Or(err, manifest.Close()); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for _, name := range names {
		if err := im.add(os.OpenInRoot(filepath.Dir(path), name)); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

func onlyManifest(folder string) (string, error) {
	entries, err := os.ReadDir(folder)
	entries = slices.DeleteFunc(entries, func(entry os.DirEntry) bool {
		// Redis writes a new manifest under the prefix temp-.
		return !strings.HasSuffix(entry.Name(), aof.ManifestSuffix) || strings.HasPrefix(entry.Name(), "temp-")
	})
	if err != nil || len(entries) != 1 {
		return "", cmp.Or(err, fmt.Errorf("%s holds %d manifests of an AOF, not one", folder, len(entries)))
	}
	return filepath.Join(folder, entries[0].Name()), nil
}

func (im *importer) add(file *os.File, err error) error {
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		return cmp.Or(err, file.Close())
	}
	added := importedFile{File: file}
	if info.Mode().IsRegular() {
		added.bytes = info.Size()
	}
	im.files, im.total = append(im.files, added), im.total+added.bytes
	return nil
}

func (im *importer) closeFiles() {
	for _, file := range im.files {
		_ = file.Close() // It was only read.
	}
}

func (im *importer) tell(o obstacle.Obstacle) error {
	im.lacksKeys = im.lacksKeys || o.Subject == obstacle.Key
	return im.listener(o)
}

func (im *importer) fill(store *storage.Store, listener obstacle.Listener) error {
	im.store, im.listener = store, listener
	for i, file := range im.files {
		if err := im.load(file, i == 0, i == len(im.files)-1); err != nil {
			return fmt.Errorf("%s: %w", file.Name(), err)
		}
	}
	tx := store.NewTx()
	return tx.Run(storage.Read, 0, nil, func() error {
		tx.LockStore()
		for db := range store.Databases() {
			im.Keys += tx.Count(db).Keys
		}
		im.Libraries = len(tx.GlobalNames(dump.LibraryPrefix))
		return nil
	})
}
