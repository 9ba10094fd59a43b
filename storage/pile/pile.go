// Package pile is a repair's working copy of a damaged store's records. It lies on disk,
// so that it may be of any size, and knows of each record how far it can be trusted.
package pile

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Trust is what is known of a record within its era.
type Trust byte

const (
	// Sure is for a record that is right.
	Sure Trust = iota
	// Doubtful is for one of which a newer version may be lost.
	Doubtful
	// Stale is for one that has missed an edit.
	Stale
)

// Record is a value, or the knowledge that there is none.
type Record struct {
	Value  []byte
	Exists bool
	Trust  Trust
	// Era is the last in which it was written. Between two eras, anything may have happened.
	Era uint64
}

// View reads the records of one moment.
type View struct {
	reader pebble.Reader
	Era    uint64
}

// Pile is not safe for concurrent use.
type Pile struct {
	View
	// First is the end of the first era, or nil while that lasts.
	First *View

	db   *pebble.DB
	fs   vfs.FS
	dir  string
	room []byte
}

// New makes an empty pile in a folder, which Close removes. It takes about memoryBytes.
func New(files vfs.FS, dir string, memoryBytes int64, log pebble.Logger) (*Pile, error) {
	if err := files.RemoveAll(dir); err != nil {
		return nil, err
	}
	memoryBytes = min(max(memoryBytes, 2<<20), 256<<20)
	options := &pebble.Options{
		FS: files, Logger: log, DisableWAL: true, DisableTableStats: true, MaxOpenFiles: 256,
		CacheSize: memoryBytes, MemTableSize: uint64(memoryBytes / 4), // The memtables are taken out of the cache.
		L0CompactionThreshold: 8, L0StopWritesThreshold: 24,
	}
	options.TargetFileSizes[0] = 16 << 20
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	db, err := pebble.Open(dir, options)
	if err != nil {
		return nil, err
	}
	return &Pile{View: View{reader: db}, db: db, fs: files, dir: dir}, nil
}

// Close removes the pile.
func (p *Pile) Close() (err error) {
	if p.First != nil {
		err = p.First.reader.Close()
	}
	return cmp.Or(err, p.db.Close(), p.fs.RemoveAll(p.dir))
}

// KeepFirst sets First, unless that has been done.
func (p *Pile) KeepFirst() {
	if p.First == nil {
		p.First = &View{p.db.NewSnapshot(), p.Era}
	}
}

// BeginEra puts every record in doubt until it is written again.
func (p *Pile) BeginEra() {
	p.KeepFirst()
	p.Era++
}

// Put copies a record.
func (p *Pile) Put(key []byte, r Record) error {
	head := byte(r.Trust) << 1
	if r.Exists {
		head |= 1
	}
	p.room = append(binary.AppendUvarint(append(p.room[:0], head), r.Era), r.Value...)
	return p.db.Set(key, p.room, pebble.NoSync)
}

// Set puts a record that is right as of now.
func (p *Pile) Set(key, value []byte, exists bool) error {
	return p.Put(key, Record{value, exists, Sure, p.Era})
}

// Drop forgets the records from start up to end.
func (p *Pile) Drop(start, end []byte) error { return p.db.DeleteRange(start, end, pebble.NoSync) }

func decode(stored []byte) Record {
	era, size := binary.Uvarint(stored[1:])
	return Record{stored[1+size:], stored[0]&1 != 0, Trust(stored[0] >> 1), era}
}

// IsRight reports whether a record is as it was at the view's moment.
func (v View) IsRight(r Record) bool { return r.Trust == Sure && r.Era == v.Era }

// Get reports false for a key of which nothing is known.
func (v View) Get(key []byte) (r Record, known bool, err error) {
	stored, closer, err := v.reader.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return r, false, nil
	} else if err != nil {
		return r, false, err
	}
	return decode(bytes.Clone(stored)), true, closer.Close()
}

// Walk visits the records from start up to end as they were when it began, until visit
// fails. The bytes are valid only during the call.
func (v View) Walk(start, end []byte, visit func(key []byte, r Record) error) (err error) {
	records, err := v.reader.NewIter(&pebble.IterOptions{LowerBound: start, UpperBound: end})
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, records.Close()) }()
	for valid := records.First(); valid && err == nil; valid = records.Next() {
		err = visit(records.Key(), decode(records.Value()))
	}
	return err
}
