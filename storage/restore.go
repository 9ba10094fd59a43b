package storage

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"cairn/storage/catalog"
	"cairn/storage/datadir"
)

// Restoration is where Restore gets its data.
type Restoration struct {
	Base BaseFiles
	// AcceptDamage leaves the base's tables unchecked, for the store to deal with once it is open.
	AcceptDamage bool
	// Log applies the log that follows the base.
	Log func(*Replay) error
}

// Restore is Build from a base and a log. The store begins a history of its own.
func Restore(options Options, from Restoration) error {
	addBase := func(d *datadir.Dir) error { return addTableFiles(d, from.Base, !from.AcceptDamage) }
	return build(options, addBase, thenBeginHistory(func(s *Store) error {
		return from.Log(&Replay{replayer: replayer{tx: s.NewTx()}})
	}))
}

// Replay is a store that is being restored.
type Replay struct {
	replayer replayer
	record   bytes.Buffer
}

// Place is how far it has come.
func (r *Replay) Place() catalog.Place {
	s := r.replayer.tx.store
	return s.PlaceOf(s.catalog.Position)
}

// Apply takes whole records, as a LogReader gave them from Place on. It stops
// at the first that is later than the Unix millisecond until, and reports whether there was one.
func (r *Replay) Apply(records io.Reader, until int64) (passed bool, err error) {
	s, log := r.replayer.tx.store, bufio.NewReader(records)
	var header [binary.MaxVarintLen64]byte
	for {
		position := s.catalog.Position
		length, err := binary.ReadUvarint(log)
		if err == io.EOF { //nolint:errorlint // A wrapped one is a broken connection, not the log's end.
			return false, nil
		}
		r.record.Reset()
		if err == nil {
			_, err = io.CopyN(&r.record, log, int64(min(length, math.MaxInt64)))
		}
		if time, n := binary.Uvarint(r.record.Bytes()); n > 0 && int64(time) > until {
			return true, nil
		}
		if err != nil {
			return false, fmt.Errorf("read the log record at position %d: %w", position, err)
		}
		position += Position(binary.PutUvarint(header[:], length) + r.record.Len())
		if err := cmp.Or(s.admitWrite(), r.replayer.apply(r.record.Bytes(), position)); err != nil {
			return false, err
		}
	}
}
