package storage

import (
	"cmp"

	"cairn/storage/catalog"
	"cairn/storage/format"
	"cairn/storage/tables"
)

// Snapshot is all data as it was at one moment. It holds no lock and no memory,
// only Pebble's files of that moment. One goroutine at a time may use it, and it
// must be closed before its store.
type Snapshot struct {
	catalog catalog.Catalog
	reader  *tables.Walk
	tx      *Tx
	// lastChange covers everything that it shows.
	lastChange Position
}

// Snapshot takes a checkpoint, and keeps what it left in Pebble.
func (s *Store) Snapshot() (*Snapshot, error) { return s.snapshot(nil) }

func (s *Store) snapshot(atMoment func()) (*Snapshot, error) {
	if err := s.role.snapshots.add(); err != nil {
		return nil, err
	}
	snapshot := &Snapshot{tx: s.NewTx()}
	snapshot.tx.snapshot = snapshot
	err := s.atCheckpoint(atMoment, func(c catalog.Catalog) (err error) {
		snapshot.catalog, snapshot.lastChange = c, s.LastChange()
		snapshot.reader, err = s.tables.Iterate(format.Span{})
		return err
	})
	if err != nil {
		s.role.snapshots.open.Add(-1)
		return nil, err
	}
	return snapshot, nil
}

// atCheckpoint takes a checkpoint and calls use before the next one begins. The
// catalog's time is that of the call.
func (s *Store) atCheckpoint(atMoment func(), use func(catalog.Catalog) error) error {
	s.checkpoints.mu.Lock()
	defer s.checkpoints.mu.Unlock()
	if err := s.dir.RefuseStandIn(); err != nil {
		return err
	}
	now := s.Now()
	if err := s.checkpointWith(atMoment); err != nil {
		return err
	}
	c, err := s.storedCatalog()
	if err != nil {
		return err
	}
	c.Grow(s.databases)
	c.Time = max(c.Time, now)
	return use(c)
}

// Time is the snapshot's moment, in Unix milliseconds.
func (s *Snapshot) Time() int64 { return s.catalog.Time }

// Position is where the log ended at that moment.
func (s *Snapshot) Position() Position { return s.catalog.Position }

// Databases is how many databases there are.
func (s *Snapshot) Databases() int { return s.tx.store.Mode().Visible(len(s.catalog.Namespaces)) }

// Count is the size of a database, with keys that have expired but were not yet deleted.
func (s *Snapshot) Count(db int) format.Counts { return s.catalog.Counts(s.catalog.Namespaces[db]) }

// Keys visits each key of a database that had not expired, in order, until visit
// fails. The key is only for reading, and only during the call. It leaves out the keys that Lost lists.
func (s *Snapshot) Keys(db int, visit func(name []byte, key Key) error) error {
	return s.roots(db, func(name []byte, key Key) error {
		if s.tx.expired(key.header()) || s.lacksPages(key) {
			return nil
		}
		return visit(name, key)
	})
}

// roots visits each key of a database whose root can be read.
func (s *Snapshot) roots(db int, visit func(name []byte, key Key) error) error {
	tx := s.tx
	return s.walk(format.NamespaceSpan(format.TagRoot, s.catalog.Namespaces[db]), func(key, root []byte) error {
		defer tx.reset()
		tx.now = s.Time()
		k := Key{tx, tx.overlay.open(key)}
		k.root.assume(root, true)
		_, name := format.SplitRootKey(key)
		return visit(name, k)
	})
}

func (s *Snapshot) scan(keys format.Span, visit tables.Visitor) error {
	stored, err := s.reader.Narrow(keys)
	if err != nil {
		return err
	}
	_, err = stored.VisitUnder(nil, visit)
	return err
}

func (s *Snapshot) walk(keys format.Span, visit func(key, value []byte) error) error {
	var visitErr error
	err := s.scan(keys, func(key, value []byte) bool {
		if visitErr = s.tx.store.role.snapshots.check(); visitErr == nil {
			visitErr = s.tx.guard(func() error { return visit(key, value) })
		}
		return visitErr == nil
	})
	return cmp.Or(visitErr, err)
}

// Close lets go of the files.
func (s *Snapshot) Close() error {
	defer s.tx.store.role.snapshots.open.Add(-1)
	return s.reader.Close()
}
