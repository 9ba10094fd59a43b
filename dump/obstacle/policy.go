package obstacle

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"cairn/safefile"
)

// Policy says what a move does about obstacles.
type Policy struct {
	// LeaveOut is the setting leave-out-unsupported.
	LeaveOut bool
	// Dir gets the ListFile.
	Dir string
	Log *slog.Logger
}

// Load calls load, which reads all of a Redis's data, with a listener that follows the policy. If that
// succeeds, it warns of what was left out, and with LeaveOut replaces the list.
func (p Policy) Load(ctx context.Context, load func(Listener) error) ([]Group, error) {
	var tally Tally
	loadInto := func(out io.Writer) error {
		list := NewList(out)
		err := load(func(o Obstacle) error {
			if o.Remedy != NoneNeeded && (o.Remedy != LeaveOut || !p.LeaveOut) {
				return o.Refusal()
			}
			if list.Add(o) {
				tally.Add(o)
			}
			return nil
		})
		return cmp.Or(err, list.Flush())
	}
	var err error
	if p.LeaveOut {
		_ = safefile.RemoveUnpublished(p.listPath()) // What a crash has left only takes space.
		err = safefile.Publish(ctx, p.listPath(), loadInto)
	} else {
		err = loadInto(io.Discard)
	}
	if err != nil {
		return nil, err
	}
	for _, group := range tally.Groups() {
		p.Log.Warn("left out", "cause", group.Cause, "count", group.Count, "examples", strings.Join(group.Examples, ", "))
	}
	return tally.Groups(), nil
}

func (p Policy) listPath() string { return filepath.Join(p.Dir, ListFile) }

// Journal adds to the list that Load has left, for the commands that come later.
type Journal struct {
	policy   Policy
	file     *os.File
	list     *List
	tally    Tally
	unsynced bool
}

// OpenJournal makes the list if it is missing.
func (p Policy) OpenJournal() (*Journal, error) {
	file, err := os.OpenFile(p.listPath(), os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	j := &Journal{policy: p, file: file, list: NewList(file)}
	if err := j.list.Recall(file); err != nil {
		return nil, cmp.Or(err, file.Close())
	}
	return j, nil
}

// Note is a Listener. It warns of the first obstacle with each cause.
func (j *Journal) Note(o Obstacle) error {
	if !j.list.Add(o) {
		return nil
	}
	j.unsynced = true
	if j.tally.Add(o) {
		j.policy.Log.Warn("leaving out", "cause", o.Cause, "example", o.String(), "list", j.file.Name())
	}
	return nil
}

// Sync makes the list durable.
func (j *Journal) Sync() error {
	if !j.unsynced && j.list.out.Buffered() == 0 {
		return nil
	}
	j.unsynced = false
	return cmp.Or(j.list.Flush(), j.file.Sync())
}

// Close syncs too.
func (j *Journal) Close() error { return cmp.Or(j.Sync(), j.file.Close()) }
