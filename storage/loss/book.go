package loss

import (
	"bytes"
	"errors"
	"slices"
	"sync/atomic"

	"cairn/storage/datadir"
	"cairn/storage/fault"
	"cairn/storage/format"
)

// Book is a store's losses. They change only while nothing else uses the tables, or to none.
type Book struct {
	current atomic.Pointer[List]
	// unsaved is the last of them, while a replay has added to it and no checkpoint has followed.
	unsaved *Loss
}

// Load returns the current losses. It is safe for concurrent use.
func (b *Book) Load() List {
	if all := b.current.Load(); all != nil {
		return *all
	}
	return nil
}

// Read takes the losses from a folder's list, and keeps those that are not saved yet.
func (b *Book) Read(d *datadir.Dir) error {
	all, err := Read(d)
	if err != nil {
		return err
	}
	if b.unsaved != nil {
		all = append(all, b.unsaved)
	}
	b.current.Store(&all)
	return nil
}

// DropUnsaved comes before Read, when the folder has other contents than before.
func (b *Book) DropUnsaved() { b.unsaved = nil }

// Save writes what LoseMoved has added. It must come before each checkpoint.
func (b *Book) Save(d *datadir.Dir) error {
	if b.unsaved == nil {
		return nil
	}
	err := Write(d, b.Load())
	if err == nil {
		b.unsaved = nil
	}
	return err
}

// End removes all losses, from the folder too.
func (b *Book) End(d *datadir.Dir) error {
	err := removeLosses(d)
	if err == nil {
		b.current.Store(nil)
	}
	return err
}

// LoseMoved puts a page in doubt to which a replay should have moved a lost one.
func (b *Book) LoseMoved(from, to []byte) {
	if b.unsaved == nil {
		all := b.Load()
		cause := all[slices.IndexFunc(all, func(l *Loss) bool { return l.Covers(from) })]
		b.unsaved = New(cause.file, nil, nil)
		all = append(slices.Clone(all), b.unsaved)
		b.current.Store(&all)
	}
	b.unsaved.spans = format.NewSpanSet(append(b.unsaved.spans, format.Span{Start: bytes.Clone(to), End: format.KeyAfter(to)}))
}

// Mend writes the folder's list and its flag again if either is damaged or missing, and reports the damage.
func (b *Book) Mend(d *datadir.Dir, report func(error)) error {
	stored, err := Read(d)
	all := b.Load()
	if isFlawed := len(stored) < len(all) || len(all) > 0 && !hasLossesFlag(d); isFlawed && (err == nil || errors.Is(err, fault.ErrCorrupt)) {
		report(err)
		return Write(d, all)
	}
	return err
}
