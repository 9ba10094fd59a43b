// Package repair builds a sound store from what can be read of a damaged one, and tells what that lacks.
package repair

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"

	"cairn/dump"
	"cairn/storage"
	"cairn/types/kinds"
)

// workFolder lies beside the new store while a repair runs.
const workFolder = "cairn-repair.tmp"

// Summary counts what a repair saved, and its findings.
type Summary struct {
	Keys, Libraries int64
	Findings        [findingKinds]int64
}

// IsComplete reports whether the new store holds exactly what the damaged one did.
func (s Summary) IsComplete() bool { return s.Findings == [findingKinds]int64{} }

// Run reads the store in from.Dir, changes nothing there, and builds a new one in the
// directory to. That begins a history of its own. Report hears of every key that is not as it was.
func Run(ctx context.Context, from storage.Options, to string, report func(Finding) error) (Summary, error) {
	return RunWithKeptReport(ctx, from, to, report, func() error { return nil })
}

// RunWithKeptReport is Run, and calls keep after the last finding. The new store becomes valid only if that succeeds.
func RunWithKeptReport(ctx context.Context, from storage.Options, to string, report func(Finding) error, keep func() error) (_ Summary, err error) {
	into := from
	into.Dir = to
	if storage.HasData(into) {
		return Summary{}, fmt.Errorf("%s: %w", to, storage.ErrHasData)
	}
	r := &run{report: report}
	r.remains, err = storage.ReadRemains(ctx, from, filepath.Join(to, workFolder), func(text string) { r.find(Finding{Kind: Notice, Text: text}) })
	if err != nil {
		return Summary{}, err
	}
	defer func() {
		if err := r.remains.Close(); err != nil { // That does not undo a store that has been built.
			cmp.Or(from.Log, slog.Default()).Warn("a repair's working files may be left", "folder", filepath.Join(to, workFolder), "error", err)
		}
	}()
	into.Mode, into.Databases = r.remains.Mode(), max(from.Databases, r.remains.Databases())
	into.Format = r.remains.Format()         // Records are copied as they are.
	into.MemoryBytes -= into.MemoryBytes / 4 // That is for the remains.
	err = storage.Build(into, func(store *storage.Store) error {
		r.filler = store.NewFiller()
		err := r.copyLibraries()
		for db := 0; db < r.remains.Databases() && err == nil; db++ {
			err = r.copyDatabase(db)
		}
		if err = cmp.Or(err, r.reportErr); err != nil {
			return err
		}
		return keep()
	})
	return r.Summary, err
}

type run struct {
	Summary
	remains   *storage.Remains
	filler    *storage.Filler
	report    func(Finding) error
	reportErr error
}

func (r *run) find(f Finding) {
	r.Findings[f.Kind]++
	r.reportErr = cmp.Or(r.reportErr, r.report(f))
}

func (r *run) copyLibraries() error {
	lacking, err := r.remains.Globals(dump.LibraryPrefix, func(name string, source []byte, isRight bool) error {
		r.Libraries++
		if !isRight {
			r.find(Finding{Kind: Notice, Text: fmt.Sprintf("the function library %q may be out of date", strings.TrimPrefix(name, dump.LibraryPrefix))})
		}
		return r.filler.Run(func(tx *storage.Tx) error {
			tx.SetGlobal(name, source)
			tx.SetGlobal(dump.LibraryStamp, []byte(rand.Text()))
			return nil
		})
	})
	if lacking {
		r.find(Finding{Kind: Notice, Text: "function libraries may be missing"})
	}
	return err
}

func (r *run) copyDatabase(db int) error {
	missing, err := r.remains.Keys(db, func(from *storage.Remnant) error {
		return cmp.Or(r.reportErr, r.filler.Run(func(tx *storage.Tx) error {
			if !from.HasExpired(tx) || from.IsStale { // Its deadline may have been moved.
				r.copyKey(db, from, r.filler.Key(db, from.Name))
			}
			return nil
		}))
	})
	for _, lost := range missing.Ranges {
		r.find(Finding{Kind: Range, DB: db, Range: lost, inSlots: r.remains.Mode() == storage.Cluster})
	}
	if missing.AtLeast > 0 {
		r.find(Finding{Kind: Notice, Text: fmt.Sprintf("database %d lacks at least %d keys", db, missing.AtLeast)})
	}
	return err
}

func (r *run) copyKey(db int, from *storage.Remnant, to storage.Key) {
	found := Finding{DB: db, Key: from.Name}
	switch {
	case from.HasExpired(to.Tx()):
		found.Text = "by its last known deadline it has expired"
	case from.IsWhole:
		from.CopyTo(to)
	case kinds.Of(from.Type()) != nil:
		found.Text = kinds.Of(from.Type()).Rebuild(to, from)
	}
	if to.Exists() {
		r.Keys++
	}
	switch {
	case !to.Exists():
		found.Kind = Lost
	case found.Text != "":
		found.Kind = Partial
		if from.IsStale {
			found.Text += "; it may also be out of date"
		}
	case from.IsStale && from.IsWhole:
		found.Kind = Stale
	case from.IsStale:
		found.Kind, found.Text = Stale, "its parts may be of different times"
	default:
		return
	}
	r.find(found)
}
