package wal

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
)

// OnDamage has report called whenever a reader or a scrub meets damage. It must be set
// before there are readers, and must not wait.
func (l *Log) OnDamage(report func(*Gap)) { l.report = report }

// blame returns the error for a reader that cannot read on in a segment. That is damage,
// unless the segment has been given up meanwhile.
func (l *Log) blame(s segment, from Position, reason string) error {
	l.files.trimming.Lock()
	_, listed := l.files.successor(s.name())
	l.files.trimming.Unlock()
	if !listed || l.restarts.Load()%2 != 0 {
		return ErrTrimmed
	}
	gap := &Gap{l.files.path(s.name()), from, Unknown, reason}
	if l.report != nil {
		l.report(gap)
	}
	return fmt.Errorf("%w: %w", ErrTrimmed, gap) // Whoever needed it has to start over.
}

// Scrub reads all the synced log from the disk, and calls pace after each frame. It keeps
// nothing from being trimmed. It reports damage, and fails only if it cannot tell.
func (l *Log) Scrub(pace func(bytes int) error) error {
	for _, s := range l.files.list() {
		if err := l.scrubSegment(s, pace); err != nil && !errors.Is(err, ErrTrimmed) {
			return err
		}
	}
	return nil
}

func (l *Log) scrubSegment(s segment, pace func(bytes int) error) error {
	end := l.Synced() // Before the look for a successor, which may be begun at any time.
	next, _ := l.files.successor(s.name())
	end = min(end, next)
	r := &Reader{log: l}
	defer r.closeFile()
	if err := r.open(s); err != nil {
		return err
	}
	if r.frames.segment.bytes < s.bytes {
		return l.blame(s, s.start, "it is cut short")
	}
	Uncache(r.frames.file)
	defer Uncache(r.frames.file)
	for r.frameStart < end {
		f, err := r.nextFrame(r.frameStart)
		if err != nil {
			return err
		}
		if err := pace(frameHeaderBytes + len(f.payload)); err != nil {
			return err
		}
	}
	return nil
}

// Seal sees to it that the segment at path takes no more records, and returns where it
// ends. It reports false if the log has no such segment.
func (l *Log) Seal(path string) (end Position, listed bool, err error) {
	name := l.files.fs.PathBase(path)
	err = l.onWriter(func() error {
		if end, listed = l.files.successor(name); !listed || end != Unknown {
			return nil
		}
		if err := l.syncFile(); err != nil {
			return err
		}
		end = l.Written()
		sealed := l.files.current
		if err := l.files.rotate(end); err != nil || sealed.start < end {
			return err
		}
		// Two segments with one position could not be told apart once either has records.
		return cmp.Or(l.files.remove(sealed), SyncDir(l.files.fs, l.files.dir))
	})
	return end, listed, err
}

// IsReadBefore reports whether a reader has yet to get as far as p.
func (l *Log) IsReadBefore(p Position) bool { return l.oldestHeld(p) < p }

// Drop gives up a sealed segment and all before it, whoever needs them. It must not run beside Trim.
func (l *Log) Drop(path string) error {
	name := l.files.fs.PathBase(path)
	for {
		if end, listed := l.files.successor(name); !listed || end == Unknown {
			return nil
		}
		if err := l.files.giveUpOldest(l.files.remove); err != nil {
			return err
		}
	}
}

func (f *files) list() []segment {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.segments)
}

// successor returns where the segment after the named one begins, or Unknown for the current one.
func (f *files) successor(name string) (start Position, listed bool) {
	segments := f.list()
	i := slices.IndexFunc(segments, func(s segment) bool { return s.name() == name })
	if i < 0 || i == len(segments)-1 {
		return Unknown, i >= 0
	}
	return segments[i+1].start, true
}

// remove takes a segment that is missing for removed.
func (f *files) remove(s segment) error {
	if err := f.fs.Remove(f.path(s.name())); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
