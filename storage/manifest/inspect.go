// Package manifest guards Pebble's manifest, the list of which tables hold the data.
//
// Pebble takes a damaged manifest for one that ends early. It would go back to an older
// state, and delete the tables of the newer one. So every manifest is written twice, and
// Pebble reads one only after the two files have been compared.
package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/atomicfs"

	"cairn/storage/wal"
)

const (
	namePrefix = "MANIFEST-"
	copyPrefix = "copy."
	// firstName is the only manifest that is complete with one record. The others begin with two.
	firstName = namePrefix + "000001"

	// Markers are empty files, named marker.KIND.COUNT.VALUE.
	markerPrefix                 = "marker."
	manifestMarker, formatMarker = "manifest", "format-version"
)

// Damage names a file that is not as it was written.
type Damage struct {
	Path string
	Err  error
}

func (d *Damage) Error() string { return d.Path + ": " + d.Err.Error() }

var errMissing = errors.New("it is missing")

// Options describe a folder of tables.
type Options struct {
	FS  vfs.FS
	Dir string
	// Format is the one that the tables are written in.
	Format pebble.FormatMajorVersion
	// IsNew allows for no manifest. WasClosed rules out a torn one.
	IsNew, WasClosed bool
	// Report hears of damage that has been mended.
	Report func(*Damage)
}

// Inspect finds the current manifest and the file that has all of it, or fails with a
// Damage. It changes nothing, and Pebble may only read through the Keeper until Mend.
func Inspect(options Options) (*Keeper, error) {
	k := &Keeper{FS: options.FS, dir: options.Dir, report: options.Report, pairs: map[string]*pair{}, markers: map[string]string{}}
	names, err := k.FS.List(k.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &Damage{k.dir, errMissing}
	} else if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(slices.Values(names)) {
		k.noteMarker(name)
	}
	if k.current, err = atomicfs.ReadMarker(k.FS, k.dir, manifestMarker); err != nil {
		return nil, &Damage{k.dir, err}
	}
	isMarked := k.current != ""
	if !isMarked && options.IsNew && !slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, ".sst") }) {
		return k, nil
	}
	if !isMarked {
		k.current = newest(names)
	}
	if k.current != "" {
		err = k.compare(options.WasClosed)
	}
	if !isMarked && !k.confirmed { // The newest manifest may be one that a crash left unfinished.
		return nil, &Damage{k.path(markerPrefix + manifestMarker + ".*"), errMissing}
	} else if err != nil {
		return nil, err
	}
	if !isMarked {
		k.assumeMarker(manifestMarker, k.current)
	}
	if k.markers[formatMarker] == "" && !options.IsNew {
		k.assumeMarker(formatMarker, options.Format.String())
	}
	return k, nil
}

func newest(names []string) (found string) {
	var highest uint64
	for _, name := range names {
		if digits, ok := strings.CutPrefix(name, namePrefix); ok {
			if number, err := strconv.ParseUint(digits, 10, 64); err == nil && number > highest {
				found, highest = name, number
			}
		}
	}
	return found
}

func (k *Keeper) assumeMarker(kind, value string) {
	name := fmt.Sprintf("%s%s.%06d.%s", markerPrefix, kind, 1, value)
	k.markers[kind], k.assumed = name, append(k.assumed, name)
	k.flaws = append(k.flaws, &Damage{k.path(markerPrefix + kind + ".*"), errMissing})
}

// compare chooses the file with more intact records. Pebble acts on a record only
// once both files have it, so that one is right unless both are damaged.
func (k *Keeper) compare(wasClosed bool) error {
	p := k.newPair(k.current)
	var found [2]survey
	for i, path := range p.paths {
		var err error
		if found[i], err = k.survey(path); err != nil {
			return err
		}
	}
	best := original
	if found[spare].bytes > found[original].bytes || found[spare].bytes == found[original].bytes && found[original].hasRest {
		best = spare
	}
	chosen, other := found[best], found[1-best]
	if chosen.records == 0 || chosen.records == 1 && k.current != firstName || chosen.damage != "" {
		return &Damage{p.paths[original], found[original].complaint()}
	}
	k.source, k.confirmed = p.paths[best], chosen.bytes == other.bytes && !chosen.hasRest
	mayBeTorn := !wasClosed && !other.missing && other.damage == "" && other.records >= chosen.records-1
	neverCopied := other.missing && best == original
	if (other.bytes < chosen.bytes || other.hasRest) && !mayBeTorn && !neverCopied {
		k.flaws = append(k.flaws, &Damage{p.paths[1-best], other.complaint()})
	}
	k.pairs[k.current] = p
	return p.want.read(k.FS, k.source, chosen.bytes)
}

func (s survey) complaint() error {
	if s.missing {
		return errMissing
	}
	return errors.New(cmp.Or(s.damage, fmt.Sprintf("it is cut short or damaged at offset %d", s.bytes)))
}

func (k *Keeper) survey(path string) (survey, error) {
	if _, err := k.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return survey{missing: true}, nil
	}
	file, err := k.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return survey{}, err
	}
	defer func() { _ = file.Close() }() // Nothing was written.
	if err := wal.Settle(file); err != nil {
		return survey{}, err
	}
	return scan(file)
}

// Path is that of the manifest that Inspect found.
func (k *Keeper) Path() string { return k.path(k.current) }

// IsConfirmed reports whether both files had the same records. One alone may have lost its end unnoticed.
func (k *Keeper) IsConfirmed() bool { return k.confirmed }

// Flaws is the damage that Inspect found a way around.
func (k *Keeper) Flaws() []*Damage { return k.flaws }
