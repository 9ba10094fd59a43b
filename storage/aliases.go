package storage

import (
	"github.com/cockroachdb/pebble/v2/vfs"

	"cairn/storage/catalog"
	"cairn/storage/damage"
	"cairn/storage/datadir"
	"cairn/storage/disk"
	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/loss"
	"cairn/storage/oplog"
	"cairn/storage/remains"
	"cairn/storage/sorter"
	"cairn/storage/space"
	"cairn/storage/tables"
)

// The names in this file come from the store's parts, and are documented in full there.
// They stand here so that a user of the store needs to import no part but tree.
// That one is imported by name, since the compiler inlines its iterators only into packages that do.

type (
	// Sorter sorts any number of entries in bounded memory.
	Sorter = sorter.Sorter
	// Type is the kind of value that a key holds.
	Type = format.Type
	// Counts is the size of a database.
	Counts = format.Counts
	// Mode says whether a store is a cluster's.
	Mode = format.Mode
	// Format is the number of a storage format.
	Format = format.Version
	// History is a stretch of the log that one writer made without a break.
	History = catalog.History
	// Place is a position within a History.
	Place = catalog.Place
	// DamageError names a file that is not as it was written.
	DamageError = fault.DamageError
	// MirroredFile is a small file that outlasts a torn write.
	MirroredFile = disk.MirroredFile
	// Damage is what a store knows to be wrong with its files.
	Damage = damage.State
	// Lost is something that damage has cost.
	Lost = loss.Item
	// Missing tells of the keys that a repair found lost with their names.
	Missing = remains.Missing
	// Space is the state of the data's file system.
	Space = space.State
	// StoredBase is the files of a Base by name, wherever they are kept.
	StoredBase = tables.StoredBase
	// LogCheck follows a log that has left its store.
	LogCheck = oplog.Check
	// FS is a file system.
	FS = vfs.FS
)

const (
	// AnyMode takes the Mode of the data.
	AnyMode = format.AnyMode
	// Standalone is the Mode that sorts keys by name.
	Standalone = format.Standalone
	// Cluster is the Mode that sorts keys by hash slot first.
	Cluster = format.Cluster
	// HiddenDatabases is how many databases a cluster's store has after the one that clients see.
	HiddenDatabases = format.HiddenDatabases
	// ChunkBytes is the size of the pieces of a long string.
	ChunkBytes = format.ChunkBytes
	// LostKey is a key of which only an older state can be read.
	LostKey = loss.Key
	// LostPart is a key that lacks some of its elements or bytes.
	LostPart = loss.Part
	// LostRange is a range of names among which keys are missing.
	LostRange = loss.Range
	// LostGlobals is a loss among the globals.
	LostGlobals = loss.Globals
	// FirstFormat is the Format of the first release.
	FirstFormat = format.First
	// NewestFormat is the last Format that this binary can read.
	NewestFormat = format.Newest
	// Folder holds all of cairn's files, under the configured directory.
	Folder = datadir.Folder
	// StampNote is the note that is removed whenever a folder is begun anew.
	StampNote = datadir.StampNote
)

var (
	// ErrCorrupt is wrapped by errors about stored data that breaks the format.
	ErrCorrupt = fault.ErrCorrupt
	// ErrInternal is wrapped when a bug panicked in a transaction. Nothing was written.
	ErrInternal = fault.ErrInternal
	// ErrLost is wrapped by the error for a record that a damaged table may have held.
	ErrLost = loss.ErrLost
	// ErrLowSpace is why the data may not grow: the free space is down to the reserve.
	ErrLowSpace = space.ErrLow
)

// NewLogCheck begins a LogCheck at a place.
func NewLogCheck(from Place) *LogCheck { return oplog.NewCheck(from) }

// IsTable tells the files of a base that hold its records from the few that describe them.
func IsTable(name string) bool { return datadir.IsTable(name) }

// IsDiskFull reports whether err came of a lack of space.
func IsDiskFull(err error) bool { return disk.IsDiskFull(err) }

// DescriptorLimit is how many files the process may have open.
func DescriptorLimit() int { return disk.DescriptorLimit() }

// Descriptors is how many open files a store needs.
func Descriptors() int { return disk.Descriptors() }

// MirroredForReading names a MirroredFile that is only read. Nil files are the real ones.
func MirroredForReading(files FS, path string) MirroredFile {
	return disk.MirroredForReading(files, path)
}

// DecodeMirrored returns the content of a MirroredFile's bytes, and whether both halves have it.
func DecodeMirrored(raw []byte) (content []byte, whole bool, err error) {
	return disk.DecodeMirrored(raw)
}
