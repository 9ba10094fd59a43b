package manifest

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"cairn/storage/wal"
)

// Keeper is the file system to give Pebble.
type Keeper struct {
	vfs.FS
	dir    string
	report func(*Damage)

	// What Inspect found. Until Mend, Pebble is shown the source in the manifest's place, and the markers that are assumed.
	current   string
	source    string
	assumed   []string
	confirmed bool
	flaws     []*Damage
	mended    bool

	mu      sync.Mutex
	pairs   map[string]*pair  // By the manifest's name.
	markers map[string]string // The newest file of each kind.
}

// Unwrap is part of vfs.FS.
func (k *Keeper) Unwrap() vfs.FS { return k.FS }

func (k *Keeper) path(name string) string { return k.PathJoin(k.dir, name) }

// nameOf returns "" for a path outside the folder, such as those of a Base.
func (k *Keeper) nameOf(path string) string {
	if name := k.PathBase(path); k.path(name) == path {
		return name
	}
	return ""
}

func (k *Keeper) noteMarker(name string) {
	if rest, ok := strings.CutPrefix(name, markerPrefix); ok {
		kind, _, _ := strings.Cut(rest, ".")
		k.markers[kind] = name
	}
}

// Mend makes the files what Inspect took them for. Pebble may then write.
func (k *Keeper) Mend() error {
	names, err := k.FS.List(k.dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		if strings.HasPrefix(name, copyPrefix) && name != copyPrefix+k.current {
			err = cmp.Or(err, k.FS.Remove(k.path(name)))
		}
	}
	if p := k.pairs[k.current]; p != nil {
		for side := range p.paths {
			if damage, checkErr := p.check(side); damage != nil && err == nil {
				err = p.rewrite(side, k.source)
			} else {
				err = cmp.Or(err, checkErr)
			}
		}
	}
	for _, name := range k.assumed {
		err = cmp.Or(err, k.placeMarker(name))
	}
	if err != nil {
		return err
	}
	for _, flaw := range k.flaws {
		k.report(flaw)
	}
	k.mended = true
	return nil
}

func (k *Keeper) placeMarker(name string) error {
	file, err := k.FS.Create(k.path(name), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	return cmp.Or(file.Close(), wal.SyncDir(k.FS, k.dir))
}

// Scrub reads the manifest, its copy and the markers from the disk, and mends them. It needs Mend.
func (k *Keeper) Scrub() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, name := range k.markers {
		if _, err := k.Stat(k.path(name)); errors.Is(err, fs.ErrNotExist) {
			if err := k.placeMarker(name); err != nil {
				return err
			}
			k.report(&Damage{k.path(name), errMissing})
		}
	}
	marker := k.markers[manifestMarker]
	return k.scrubPair(marker[strings.LastIndexByte(marker, '.')+1:])
}

// scrubPair needs k.mu.
func (k *Keeper) scrubPair(name string) error {
	p := k.pairs[name]
	if p == nil {
		return nil
	}
	mended, err := p.scrub()
	if mended != nil {
		k.report(mended)
	}
	return err
}

// Create makes a manifest twice.
func (k *Keeper) Create(path string, category vfs.DiskWriteCategory) (file vfs.File, err error) {
	name := k.nameOf(path)
	if !strings.HasPrefix(name, namePrefix) && !strings.HasPrefix(name, markerPrefix) {
		return k.FS.Create(path, category)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if strings.HasPrefix(name, namePrefix) {
		k.pairs[name] = k.newPair(name)
		return k.pairs[name].create(category)
	}
	if file, err = k.FS.Create(path, category); err == nil {
		k.noteMarker(name)
	}
	return file, err
}

// Remove takes a manifest's copy with it.
func (k *Keeper) Remove(path string) error {
	if name := k.nameOf(path); strings.HasPrefix(name, namePrefix) {
		k.mu.Lock()
		defer k.mu.Unlock()
		delete(k.pairs, name)
		_ = k.FS.Remove(k.path(copyPrefix + name)) // There may be none, and the next Mend removes what is left.
	}
	return k.FS.Remove(path)
}

// Open gives only a manifest that is sound. Pebble's list of its options and its own log say
// nothing that cairn needs. They read as empty, so that no damage to them can stop a start or a Base.
func (k *Keeper) Open(path string, options ...vfs.OpenOption) (vfs.File, error) {
	switch name := k.nameOf(path); {
	case strings.HasPrefix(name, "OPTIONS-") || strings.HasSuffix(name, ".log"):
		return vfs.NewMemFile(nil), nil
	case !k.mended && name != "" && name == k.current:
		path = k.source
	case strings.HasPrefix(name, namePrefix):
		k.mu.Lock()
		defer k.mu.Unlock()
		if err := k.scrubPair(name); err != nil {
			return nil, err
		}
	}
	return k.FS.Open(path, options...)
}

// List adds the markers that Mend has yet to put back.
func (k *Keeper) List(dir string) ([]string, error) {
	names, err := k.FS.List(dir)
	if err == nil && dir == k.dir && !k.mended {
		names = append(names, k.assumed...)
	}
	return names, err
}

// Lock leaves no file while Pebble only reads. The store has a lock of its own.
func (k *Keeper) Lock(path string) (io.Closer, error) {
	if !k.mended {
		return io.NopCloser(nil), nil
	}
	return k.FS.Lock(path)
}
