package psync

import (
	"bytes"
	"cmp"
	"os"
	"sync"
	"sync/atomic"
)

const (
	spoolMemoryBytes = 1 << 20
	// spoolFiles share the limit, so that the disk comes back bit by bit.
	spoolFiles = 64
)

// spool is a queue of bytes from one goroutine to another. What does not fit in
// memory goes to files that have no names, so that no crash leaves them behind.
type spool struct {
	dir   string
	limit func() int64
	held  *atomic.Int64
	taken int64 // Only the reader uses it.

	mu      sync.Mutex
	changed sync.Cond
	memory  bytes.Buffer // It comes before the files.
	files   []spoolFile
	err     error // What the reader gets after the last byte.
}

type spoolFile struct {
	*os.File
	read, written int64
}

func newSpool(dir string, limit func() int64, held *atomic.Int64) *spool {
	s := &spool{dir: dir, limit: limit, held: held}
	s.changed.L = &s.mu
	return s
}

// write waits while the spool is at its limit.
func (s *spool) write(b []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.err == nil && s.held.Load() >= spoolMemoryBytes && s.held.Load() >= s.limit() {
		s.changed.Wait()
	}
	if s.err != nil {
		return s.err
	}
	if len(s.files) == 0 && s.memory.Len() < spoolMemoryBytes {
		s.memory.Write(b)
	} else if err := s.writeFile(b); err != nil {
		return err
	}
	s.held.Add(int64(len(b)))
	s.changed.Broadcast()
	return nil
}

func (s *spool) writeFile(b []byte) error {
	if len(s.files) == 0 || s.files[len(s.files)-1].written >= max(s.limit()/spoolFiles, spoolMemoryBytes) {
		file, err := os.CreateTemp(s.dir, "spool")
		if err != nil {
			return err
		}
		s.files = append(s.files, spoolFile{File: file})
		if err := os.Remove(file.Name()); err != nil {
			return err
		}
	}
	last := &s.files[len(s.files)-1]
	if _, err := last.Write(b); err != nil {
		return err
	}
	last.written += int64(len(b))
	return nil
}

func (s *spool) Read(b []byte) (n int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.held.Load() == 0 {
		if s.err != nil {
			return 0, s.err
		}
		s.changed.Wait()
	}
	if s.memory.Len() > 0 {
		n, err = s.memory.Read(b)
	} else if n, err = s.readFile(b); err != nil {
		err = LinkError{err}
	}
	s.taken += int64(n)
	s.held.Add(int64(-n))
	s.changed.Broadcast()
	return n, err
}

func (s *spool) readFile(b []byte) (int, error) {
	first := &s.files[0]
	n, err := first.ReadAt(b[:min(int64(len(b)), first.written-first.read)], first.read)
	if first.read += int64(n); first.read == first.written {
		err = cmp.Or(err, first.Close())
		s.files = s.files[1:]
	}
	return n, err
}

// end says that nothing more will be written, and why.
func (s *spool) end(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = cmp.Or(s.err, err)
	s.changed.Broadcast()
}

func (s *spool) hasEnded() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err != nil
}

// abandon is like end, but also drops what has not been read.
func (s *spool) abandon(err error) {
	s.end(err)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, file := range s.files {
		_ = file.Close() // Its content is not wanted.
	}
	s.memory, s.files = bytes.Buffer{}, nil
	s.held.Store(0)
}
