package reply

import (
	"errors"
	"os"
	"sync/atomic"
)

var errNoRoom = errors.New("unsent replies have used up their share of the disk or of the open files")

// FileBudget bounds the temporary files of all writers. A limit of 0 is none.
type FileBudget struct {
	Files, FileBytes       atomic.Int64
	MaxFiles, MaxFileBytes atomic.Int64
	// OnCrowded, if set, is called when a file grows while there is an Excess. It must not wait.
	OnCrowded func()
	// OnFailure, if set, is told why a writer has lost its output.
	OnFailure func(error)
}

// Excess is how far the files are beyond half of their limits.
func (b *FileBudget) Excess() (files, bytes int64) {
	return beyond(&b.Files, b.MaxFiles.Load(), 2), beyond(&b.FileBytes, b.MaxFileBytes.Load(), 2)
}

func beyond(used *atomic.Int64, limit, divisor int64) int64 {
	if limit == 0 {
		return 0
	}
	return used.Load() - limit/divisor
}

// spill loses the whole output if it fails.
func (s *spool) spill() {
	if s.err = s.writeOut(); s.err == nil {
		return
	}
	s.closeFile()
	if s.budget.OnFailure != nil {
		s.budget.OnFailure(s.err)
	}
}

// writeOut puts the buffer at the end of the file.
func (s *spool) writeOut() (err error) {
	b := s.budget
	if growth := int64(s.fileBytes) + int64(len(s.buffer)) - s.chargedBytes; growth > 0 {
		s.chargedBytes += growth
		b.FileBytes.Add(growth)
	}
	if files, bytes := b.Excess(); (files > 0 || bytes > 0) && b.OnCrowded != nil {
		b.OnCrowded()
	}
	if beyond(&b.FileBytes, b.MaxFileBytes.Load(), 1) > 0 || s.file == nil && beyond(&b.Files, b.MaxFiles.Load(), 1) > 0 {
		return errNoRoom
	}
	if s.file == nil {
		if s.file, err = os.CreateTemp(b.Dir, "reply-"); err != nil {
			return err
		}
		b.Files.Add(1)
		if err := os.Remove(s.file.Name()); err != nil { // It lasts while it is open.
			return err
		}
	}
	_, err = s.file.WriteAt(s.buffer, int64(s.fileBytes))
	return err
}

func (s *spool) closeFile() {
	if s.file != nil {
		_ = s.file.Close() // Nothing in it is wanted.
		s.budget.Files.Add(-1)
	}
	s.budget.FileBytes.Add(-s.chargedBytes)
	s.file, s.chargedBytes = nil, 0
}
