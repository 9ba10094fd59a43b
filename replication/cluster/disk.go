package cluster

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"cairn/storage"
)

const diskFormat = 2

// state is what cluster-config-file holds. A published one never changes.
type state struct {
	Identity identity
	// Map is a recent one, by which the node finds the others after a restart.
	Map *Map
	// Numbers and Texts are Raft's term and vote.
	Numbers  map[string]uint64 `json:",omitempty"`
	Texts    map[string][]byte `json:",omitempty"`
	Snapshot *snapshot         `json:",omitempty"`
	Log      []entry           `json:",omitempty"` // In order. It may have a gap before the snapshot.
}

type identity struct {
	Format int
	ID     string
	Stamp  stamp
	// NewSeat replaces the one in the map, once the node has lost the votes of that.
	NewSeat string `json:",omitempty"`
}

// snapshot is the only one that is kept. A map is small, so it needs no file of its own.
type snapshot struct {
	Meta raft.SnapshotMeta
	Map  json.RawMessage
}

type entry struct {
	Index, Term uint64
	Type        raft.LogType
	Data        []byte
}

// newState has no votes. A founder's begins a Raft group of which it is the only voter.
func newState(who identity, m *Map, founder bool) (*state, error) {
	s := &state{Identity: who, Map: m}
	if s.Identity.Format = diskFormat; !founder {
		return s, nil
	}
	s.Identity.NewSeat = ""
	alone := raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(s.seat()), Address: raft.ServerAddress(s.seat())}}}
	text, err := json.Marshal(m)
	s.Snapshot = &snapshot{snapshotMeta(raft.SnapshotVersionMax, 1, 1, alone, 1), text}
	return s, err
}

func snapshotMeta(version raft.SnapshotVersion, index, term uint64, voters raft.Configuration, votersIndex uint64) raft.SnapshotMeta {
	return raft.SnapshotMeta{
		Version: version, ID: fmt.Sprintf("%d-%d", term, index), Index: index, Term: term, Configuration: voters, ConfigurationIndex: votersIndex,
	}
}

func (s *state) seat() string { return cmp.Or(s.Identity.NewSeat, s.Map.Members[s.Identity.ID].Seat) }

// find returns where an index is in the log, or would be.
func (s *state) find(index uint64) (at int, found bool) {
	return slices.BinarySearchFunc(s.Log, index, func(e entry, index uint64) int { return cmp.Compare(e.Index, index) })
}

func writeJSON[T state | membership](file storage.MirroredFile, value *T) error {
	text, err := json.Marshal(value)
	if err == nil {
		err = file.Write(text)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", file.Path, err)
	}
	return nil
}

// disk is Raft's storage for one group. The state is small, so it stays in memory and each change writes all of it.
type disk struct {
	file    storage.MirroredFile
	log     *slog.Logger
	state   atomic.Pointer[state]
	failure atomic.Pointer[error] // That of the last write.

	writing sync.Mutex
	closed  bool
}

func newDisk(file storage.MirroredFile, s *state, log *slog.Logger) *disk {
	d := &disk{file: file, log: log}
	d.state.Store(s)
	return d
}

// close leaves the file to the next group.
func (d *disk) close() {
	d.writing.Lock()
	defer d.writing.Unlock()
	d.closed = true
}

// reopen returns a closed disk's successor.
func (d *disk) reopen() *disk {
	next := newDisk(d.file, d.state.Load(), d.log)
	next.failure.Store(d.failure.Load())
	return next
}

// change takes effect only if it is written. Edit must not change what the state refers to.
func (d *disk) change(edit func(*state)) error {
	d.writing.Lock()
	defer d.writing.Unlock()
	next := *d.state.Load()
	edit(&next)
	err := d.write(&next)
	if err == nil {
		d.state.Store(&next)
	}
	return err
}

// write needs d.writing.
func (d *disk) write(s *state) error {
	err := raft.ErrRaftShutdown
	if !d.closed {
		err = writeJSON(d.file, s)
	}
	if err == nil {
		if d.failure.Swap(nil) != nil {
			d.log.Info("the node's file can be written again", "file", d.file.Path)
		}
	} else if d.failure.Swap(&err) == nil && !d.closed {
		d.log.Error("this node cannot vote until its file can be written", "error", err)
	}
	return err
}

// err is set while the file may be behind the state. Raft must then neither speak nor answer.
func (d *disk) err() error {
	if failure := d.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// SetUint64 is part of raft.StableStore. Raft panics if it cannot save its term, so a failure only sets err.
func (d *disk) SetUint64(key []byte, value uint64) error {
	d.writing.Lock()
	defer d.writing.Unlock()
	next := *d.state.Load()
	next.Numbers = with(next.Numbers, string(key), value)
	_ = d.write(&next)
	d.state.Store(&next)
	return nil
}

func with[V any](values map[string]V, key string, value V) map[string]V {
	next := map[string]V{}
	maps.Copy(next, values)
	next[key] = value
	return next
}

// GetUint64 is part of raft.StableStore.
func (d *disk) GetUint64(key []byte) (uint64, error) { return d.state.Load().Numbers[string(key)], nil }

// Set is part of raft.StableStore.
func (d *disk) Set(key, value []byte) error {
	return d.change(func(s *state) { s.Texts = with(s.Texts, string(key), bytes.Clone(value)) })
}

// Get is part of raft.StableStore.
func (d *disk) Get(key []byte) ([]byte, error) { return d.state.Load().Texts[string(key)], nil }

// FirstIndex is part of raft.LogStore.
func (d *disk) FirstIndex() (uint64, error) {
	if log := d.state.Load().Log; len(log) > 0 {
		return log[0].Index, nil
	}
	return 0, nil
}

// LastIndex is part of raft.LogStore.
func (d *disk) LastIndex() (uint64, error) {
	if log := d.state.Load().Log; len(log) > 0 {
		return log[len(log)-1].Index, nil
	}
	return 0, nil
}

// GetLog is part of raft.LogStore.
func (d *disk) GetLog(index uint64, into *raft.Log) error {
	s := d.state.Load()
	at, found := s.find(index)
	if !found {
		return raft.ErrLogNotFound
	}
	*into = raft.Log{Index: index, Term: s.Log[at].Term, Type: s.Log[at].Type, Data: s.Log[at].Data}
	return nil
}

// StoreLog is part of raft.LogStore.
func (d *disk) StoreLog(log *raft.Log) error { return d.StoreLogs([]*raft.Log{log}) }

// StoreLogs is part of raft.LogStore.
func (d *disk) StoreLogs(logs []*raft.Log) error {
	return d.change(func(s *state) {
		for _, log := range logs {
			at, _ := s.find(log.Index)
			s.Log = append(s.Log[:at:at], entry{log.Index, log.Term, log.Type, log.Data})
		}
	})
}

// DeleteRange is part of raft.LogStore.
func (d *disk) DeleteRange(first, last uint64) error {
	return d.change(func(s *state) {
		s.Log = slices.DeleteFunc(slices.Clone(s.Log), func(e entry) bool { return first <= e.Index && e.Index <= last })
	})
}

// Create is part of raft.SnapshotStore.
func (d *disk) Create(version raft.SnapshotVersion, index, term uint64, voters raft.Configuration, votersIndex uint64, _ raft.Transport) (raft.SnapshotSink, error) {
	return &snapshotSink{disk: d, meta: snapshotMeta(version, index, term, voters, votersIndex)}, nil
}

// List is part of raft.SnapshotStore.
func (d *disk) List() ([]*raft.SnapshotMeta, error) {
	if kept := d.state.Load().Snapshot; kept != nil {
		return []*raft.SnapshotMeta{new(kept.Meta)}, nil
	}
	return nil, nil
}

// Open is part of raft.SnapshotStore.
func (d *disk) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	kept := d.state.Load().Snapshot
	if kept == nil || kept.Meta.ID != id {
		return nil, nil, errors.New("the snapshot has been replaced")
	}
	meta := kept.Meta
	meta.Size = int64(len(kept.Map))
	return &meta, io.NopCloser(bytes.NewReader(kept.Map)), nil
}

type snapshotSink struct {
	bytes.Buffer
	disk *disk
	meta raft.SnapshotMeta
}

func (s *snapshotSink) ID() string    { return s.meta.ID }
func (s *snapshotSink) Cancel() error { return nil }

// Close keeps a later snapshot, which the leader may have sent while this one was being taken.
func (s *snapshotSink) Close() error {
	return s.disk.change(func(next *state) {
		if next.Snapshot == nil || next.Snapshot.Meta.Index < s.meta.Index {
			next.Snapshot = &snapshot{s.meta, s.Bytes()}
		}
	})
}
