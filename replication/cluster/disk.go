package cluster

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
)

// disk is the file that cluster-config-file names. Beside Raft's log and votes it has these records.
type disk struct {
	*raftboltdb.BoltStore
	snapshotting *sync.Mutex
}

const (
	identityRecord = "cairn-identity"
	mapRecord      = "cairn-map"
	snapshotRecord = "cairn-snapshot"

	diskFormat = 1
)

type identity struct {
	Format int
	ID     string
	Stamp  stamp
}

func openDisk(path string) (disk, error) {
	store, err := raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: &bbolt.Options{Timeout: time.Second, NoFreelistSync: true}})
	if err != nil {
		return disk{}, fmt.Errorf("open %s (it must be cairn's own, not Redis's, and no other node may use it): %w", path, err)
	}
	return disk{store, new(sync.Mutex)}, nil
}

// createDisk replaces the file, atomically. A founder's begins a Raft group of which it is the only voter.
func createDisk(path string, who identity, m *Map, founder bool) error {
	temporary := path + ".tmp"
	if err := os.Remove(temporary); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	d, err := openDisk(temporary)
	if err != nil {
		return err
	}
	err = cmp.Or(d.save(identityRecord, who), d.save(mapRecord, m))
	if err == nil && founder {
		err = d.found(m, m.Members[who.ID].Seat)
	}
	if err := cmp.Or(err, d.Close()); err != nil {
		return err
	}
	if err := os.Rename(temporary, path); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return cmp.Or(folder.Sync(), folder.Close())
}

func (d disk) found(m *Map, seat string) error {
	alone := raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(seat), Address: raft.ServerAddress(seat)}}}
	sink, err := d.Create(raft.SnapshotVersionMax, 1, 1, alone, 1, nil)
	if err != nil {
		return err
	}
	return frozenMap{m}.Persist(sink)
}

func (d disk) save(record string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return d.Set([]byte(record), text)
}

func (d disk) load(record string, value any) error {
	text, err := d.Get([]byte(record))
	if err == nil {
		err = json.Unmarshal(text, value)
	}
	if err != nil {
		return fmt.Errorf("read the record %s: %w", record, err)
	}
	return nil
}

// snapshot is the only one that is kept. A map is small, so it needs no file of its own.
type snapshot struct {
	Meta raft.SnapshotMeta
	Map  json.RawMessage
}

// Create is part of raft.SnapshotStore.
func (d disk) Create(version raft.SnapshotVersion, index, term uint64, voters raft.Configuration, votersIndex uint64, _ raft.Transport) (raft.SnapshotSink, error) {
	meta := raft.SnapshotMeta{
		Version: version, ID: fmt.Sprintf("%d-%d", term, index), Index: index, Term: term, Configuration: voters, ConfigurationIndex: votersIndex,
	}
	return &snapshotSink{disk: d, meta: meta}, nil
}

// List is part of raft.SnapshotStore.
func (d disk) List() ([]*raft.SnapshotMeta, error) {
	var s snapshot
	err := d.load(snapshotRecord, &s)
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return nil, nil
	}
	return []*raft.SnapshotMeta{&s.Meta}, err
}

// Open is part of raft.SnapshotStore.
func (d disk) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	var s snapshot
	if err := d.load(snapshotRecord, &s); err != nil {
		return nil, nil, err
	}
	if s.Meta.ID != id {
		return nil, nil, fmt.Errorf("the snapshot %s has been replaced", id)
	}
	s.Meta.Size = int64(len(s.Map))
	return &s.Meta, io.NopCloser(bytes.NewReader(s.Map)), nil
}

type snapshotSink struct {
	bytes.Buffer
	disk disk
	meta raft.SnapshotMeta
}

func (s *snapshotSink) ID() string    { return s.meta.ID }
func (s *snapshotSink) Cancel() error { return nil }

// Close keeps a later snapshot, which the leader may have sent while this one was being taken.
func (s *snapshotSink) Close() error {
	s.disk.snapshotting.Lock()
	defer s.disk.snapshotting.Unlock()
	if kept, err := s.disk.List(); err != nil || len(kept) > 0 && kept[0].Index >= s.meta.Index {
		return err
	}
	return s.disk.save(snapshotRecord, snapshot{s.meta, s.Bytes()})
}
