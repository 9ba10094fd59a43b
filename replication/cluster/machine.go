package cluster

import (
	"cmp"
	"encoding/json"
	"io"
	"sync"

	"github.com/hashicorp/raft"
)

// latest holds a value, and wakes those who wait for another.
type latest[T any] struct {
	mu      sync.Mutex
	value   T
	changed chan struct{}
}

func (l *latest[T]) get() (T, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.changed == nil {
		l.changed = make(chan struct{})
	}
	return l.value, l.changed
}

func (l *latest[T]) set(value T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.changed != nil {
		close(l.changed)
	}
	l.value, l.changed = value, nil
}

// machine is Raft's state machine. Only the leader reads it: every node, voter or not, gets its map from there.
type machine struct{ latest[*Map] }

// outcome is what Apply returns: the map after the change, or as it was if that was refused.
type outcome struct {
	m   *Map
	err error
}

func (f *machine) Apply(entry *raft.Log) any {
	m, _ := f.get()
	var c change
	if err := json.Unmarshal(entry.Data, &c); err != nil {
		return outcome{m, refusef("The change is malformed: %v", err)}
	}
	next, err := m.after(c)
	if next != m {
		f.set(next)
	}
	return outcome{next, err}
}

// StoreConfiguration makes Raft count a change of the voters as applied, without which it could take no snapshot after one.
func (f *machine) StoreConfiguration(uint64, raft.Configuration) {}

func (f *machine) Snapshot() (raft.FSMSnapshot, error) {
	m, _ := f.get()
	return frozenMap{m}, nil
}

func (f *machine) Restore(from io.ReadCloser) error {
	m := new(Map)
	err := json.NewDecoder(from).Decode(m)
	if err == nil {
		f.set(m)
	}
	return err
}

type frozenMap struct{ m *Map }

func (f frozenMap) Persist(sink raft.SnapshotSink) error {
	if err := json.NewEncoder(sink).Encode(f.m); err != nil {
		return cmp.Or(err, sink.Cancel())
	}
	return sink.Close()
}

func (frozenMap) Release() {}
