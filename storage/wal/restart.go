package wal

// Restart closes the files, lets exchange put others in their place, and goes on
// at the position that it returns. Nothing may be appended meanwhile. Open readers
// fail with ErrTrimmed, and if Restart fails, the log has stopped.
func (l *Log) Restart(exchange func() (end Position, err error)) error {
	if err := l.Sync(l.End()); err != nil {
		return err
	}
	return l.onWriter(func() error { return l.restart(exchange) })
}

// onWriter has the writer run a task between two groups. If that fails, the log has stopped.
func (l *Log) onWriter(task func() error) error {
	done := make(chan error, 1)
	select {
	case l.tasks <- func() error {
		err := task()
		done <- err
		return err
	}:
		return <-done
	case <-l.stopped:
		return l.Err()
	}
}

// restart runs on the writer's goroutine.
func (l *Log) restart(exchange func() (Position, error)) error {
	l.restarts.Add(1) // Odd while it lasts.
	defer l.wakeReaders()
	defer l.restarts.Add(1)
	l.readers.Range(func(r, _ any) bool {
		r.(*Reader).lost.Store(true)
		return true
	})
	f := l.files
	err := f.close()
	f.file = nil
	var end Position
	var next *files
	if err == nil {
		end, err = exchange()
	}
	if err == nil {
		next, err = openFiles(f.fs, f.dir, end, f.maxBytes)
	}
	if err != nil {
		f.spare <- spareFile{err: err} // Close takes it.
		return err
	}
	f.spare <- <-next.spare
	f.file, f.current, f.offset, f.witness = next.file, next.current, next.offset, next.witness
	f.unused.Store(next.unused.Load())
	f.spareBytes.Store(next.spareBytes.Load())
	f.mu.Lock()
	f.segments, f.retired = next.segments, false
	f.mu.Unlock()

	l.mu.Lock()
	defer l.mu.Unlock()
	l.inFlight = flight{}
	l.end.Store(uint64(end))
	l.written.Store(uint64(end))
	l.synced.Store(uint64(end))
	l.wakeWriter() // Whoever has asked for the next group meanwhile gets an empty one.
	return nil
}

// Flush has what was appended written soon, without a sync.
func (l *Log) Flush() {
	if l.Written() < l.End() {
		l.wakeWriter()
	}
}
