package storage

import (
	"errors"

	"cairn/storage/echo"
	"cairn/storage/format"
)

// While a Redis is a replica, each transaction also says what it did in Redis's commands: its echo.
// Storage itself echoes only the keys that it deletes unasked. The rest is up to those who write.

var (
	errDataGivenUp = errors.New("damaged data was given up")
	errReserved    = errors.New("the server is the target of a cairn move, and feeds no Redis until that is finished")
)

// StartEcho has every later transaction's echo appended to a backlog, until StopEcho.
// The store ends the backlog itself if its data changes in a way that has no echo.
func (s *Store) StartEcho(backlog *echo.Backlog) error {
	tx := s.NewTx()
	return tx.Run(Read, 0, nil, func() error {
		tx.LockStore() // A transaction that has begun has left out the start of its echo.
		if tx.Reservation() != nil {
			return errReserved
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.role.following.Load() {
			return ErrFollowing
		}
		s.role.backlog.Store(backlog)
		return nil
	})
}

// StopEcho ends a backlog, and with it the cost of echoes.
func (s *Store) StopEcho(backlog *echo.Backlog, cause error) {
	backlog.Close(cause)
	s.role.backlog.CompareAndSwap(backlog, nil)
}

func (s *Store) stopAnyEcho(cause error) {
	if backlog := s.role.backlog.Load(); backlog != nil {
		s.StopEcho(backlog, cause)
	}
}

// EchoedSnapshot returns a snapshot, and a reader of the backlog's commands that come after it.
// The snapshot also shows what has expired, since those commands may yet change or delete that.
func (s *Store) EchoedSnapshot(backlog *echo.Backlog, audience echo.Audience) (*Snapshot, *echo.Reader, error) {
	var after *echo.Reader
	snapshot, err := s.snapshot(func() { after = backlog.ReadFromEnd(audience) })
	if err != nil {
		if after != nil {
			after.Close()
		}
		return nil, nil, err
	}
	snapshot.tx.SuspendExpiry()
	return snapshot, after, nil
}

// Echo returns the writer of the transaction's echo, or nil if nobody listens.
func (tx *Tx) Echo() *echo.Writer {
	if tx.store.role.backlog.Load() == nil || tx.access != Write {
		return nil
	}
	if tx.echo.Dir == "" {
		tx.echo.Dir = tx.store.ScratchDir()
	}
	return &tx.echo
}

// Echo begins a command of the transaction's echo: its name, any more words, and the key's name.
// It returns nil if nobody listens, or if clients cannot see the key.
func (k Key) Echo(name string, more ...string) *echo.Writer {
	w := k.tx.Echo()
	if w == nil || k.tx.unheard(k.root) {
		return nil
	}
	w.Begin(k.root.db, name)
	for _, word := range more {
		w.Word(word)
	}
	_, key := format.SplitRootKey(k.root.key)
	return w.Arg(key)
}

// EchoExpiry echoes that the key was deleted because its deadline has come.
func (k Key) EchoExpiry() { k.Echo(echo.Deletion(k.tx.store.settings.unlinksExpired.Load())).End() }

// Changes grows whenever a transaction writes, flushes or publishes, other than by deleting what has expired.
func (tx *Tx) Changes() int { return tx.changes }

// appendEcho needs s.mu, which gives the backlog the order of the log.
func (s *Store) appendEcho(w *echo.Writer) {
	if w.IsEmpty() {
		return
	}
	if backlog := s.role.backlog.Load(); backlog != nil {
		backlog.Append(w, s.catalog.Position)
	}
}
