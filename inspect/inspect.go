// Package inspect finds what of a Redis's or Valkey's data would not move to cairn, in its files or while it runs. It changes neither.
package inspect

import (
	"cmp"
	"context"
	"io"
	"os"

	"cairn/dump/obstacle"
	"cairn/server/importer"
	"cairn/storage"
)

// Options configures an inspection.
type Options struct {
	// Target is the store that the data would move to. It needs a Log. Its Dir, if set, is where temporary data goes.
	Target storage.Options
	// List, if set, gets a line for every obstacle.
	List io.Writer
	// Progress is told how many bytes of a file, or keys of a server, have been read.
	Progress func(done, total int64)
}

// Report is what an inspection has found, up to any error.
type Report struct {
	// Keys and Libraries would move.
	Keys      int64
	Libraries int
	Obstacles []obstacle.Group
	// Notes are sentences about anything else that bears on a move, and about what could not be checked.
	Notes []string
}

// findings gathers a Report.
type findings struct {
	Report
	tally obstacle.Tally
	list  *obstacle.List
}

func newFindings(options Options) *findings {
	return &findings{list: obstacle.NewList(cmp.Or(options.List, io.Discard))}
}

func (f *findings) add(o obstacle.Obstacle) {
	if f.list.Add(o) {
		f.tally.Add(o)
	}
}

func (f *findings) finish(err error) (Report, error) {
	f.Obstacles = f.tally.Groups()
	return f.Report, cmp.Or(err, f.list.Flush())
}

// File inspects whatever importer.Import takes, by rehearsing that in a temporary folder.
func File(ctx context.Context, path string, options Options) (report Report, err error) {
	scratch, err := os.MkdirTemp(options.Target.Dir, "cairn-inspect-")
	if err != nil {
		return report, err
	}
	defer func() { err = cmp.Or(err, os.RemoveAll(scratch)) }()
	rehearsal := importer.Options{Store: options.Target, LoadTruncated: true, Progress: options.Progress}
	rehearsal.Store.Dir = scratch
	found := newFindings(options)
	imported, err := importer.Rehearse(ctx, path, rehearsal, func(o obstacle.Obstacle) error {
		found.add(o)
		return nil
	})
	found.Keys, found.Libraries = imported.Keys, imported.Libraries
	return found.finish(err)
}
