package replication

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"cairn/storage"
)

// remembered is what a standalone node must know after a restart.
type remembered struct {
	Seed      string          `json:"seed"`
	Watched   bool            `json:"watched,omitempty"` // By a Sentinel.
	Sentinels []knownSentinel `json:"sentinels,omitempty"`

	InSync []string `json:"in_sync,omitempty"` // A primary's set.
	// Followers are the replicas that may have been promoted while this primary did not hear from them.
	Followers []string `json:"followers,omitempty"`
	// Addresses are those under which Sentinel knows the replicas, by their ids.
	Addresses map[string]string `json:"addresses,omitempty"`
	// Unready has the addresses of the nodes that hold a primary's storage format back, by their ids or their folders.
	Unready map[string]string `json:"unready,omitempty"`
	// Runs name the times, each between a start or a full sync and the next, in which the
	// folder has fed replicas. Abandoned are those whose data it has since given up.
	Runs      []string `json:"runs,omitempty"`
	Abandoned []string `json:"abandoned,omitempty"`

	InSyncWith string   `json:"in_sync_with,omitempty"` // The primary whose set a replica was last told it is in.
	Followed   followed `json:"followed,omitzero"`
	// Heirs are the in-sync set of a primary that was started again as a replica.
	Heirs []string `json:"heirs,omitempty"`
	// Commanded is the address whose data is to replace the node's, whatever that lacks.
	Commanded string `json:"commanded,omitempty"`
	// Setting is the primary that the settings named at the last start. It is nil if that is not known, as after an upgrade.
	Setting *string `json:"setting,omitempty"`
	// LeftRedis is the address of the Redis from which a command had the node take over.
	LeftRedis string `json:"left_redis,omitempty"`
}

// followed is the primary of which a replica's data is a copy.
type followed struct {
	Address string `json:"address"`
	Folder  string `json:"folder"` // "" for a Redis.
	Run     string `json:"run,omitempty"`
	// Synced is how far the replica's data is known to have been on the primary's disk. Of a Redis it is the place in its stream.
	Synced storage.Place `json:"synced,omitzero"`
}

func (r *remembered) forgetPrimary() {
	r.InSyncWith, r.Followed, r.Heirs, r.Commanded = "", followed{}, nil, ""
}

// memory keeps that in notes of the store. It is the Arbiter of a standalone node.
type memory struct {
	store   *storage.Store
	watched atomic.Bool
	renamed atomic.Pointer[string]

	mu sync.Mutex
	remembered
	saved string
	run   string // The current one of Runs, or "" until a replica needs it.
}

// load leaves the memory empty if it fails.
func (m *memory) load(store *storage.Store, log *slog.Logger) error {
	r := recall(store.Note)
	m.store, m.remembered = store, r.remembered
	m.watched.Store(m.Watched)
	switch {
	case r.intact:
		m.saved = m.encode()
		return nil
	case !r.found:
		return r.damage
	case r.damage != nil:
		log.Warn("mending the state of replication from its other file", "error", r.damage)
	}
	m.update(log, func(*remembered) {})
	return nil
}

func (m *memory) save(change func(*remembered)) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.remembered)
	m.watched.Store(m.Watched)
	text := m.encode()
	if text == m.saved {
		return nil
	}
	m.saved = ""
	err := cmp.Or(m.store.SetNote(noteName, text), m.store.SetNote(spareNoteName, text))
	if err == nil {
		m.saved = text
	}
	return err
}

// update is save for a change that goes ahead even if the disk does not take it.
func (m *memory) update(log *slog.Logger, change func(*remembered)) {
	if err := m.save(change); err != nil {
		log.Error("saving the state of replication failed", "error", err)
	}
}

// read returns a copy that later changes leave alone.
func (m *memory) read() remembered {
	m.mu.Lock()
	defer m.mu.Unlock()
	r := m.remembered
	// The others are never changed in place.
	r.InSync, r.Followers, r.Addresses = slices.Clone(r.InSync), slices.Clone(r.Followers), maps.Clone(r.Addresses)
	r.Unready = maps.Clone(r.Unready)
	return r
}

// awaited is the replicas without which a primary must not begin. Where no
// Sentinel watches, none can have been promoted behind its back.
func (m *memory) awaited() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.Followers == nil { // The first release kept only these.
		m.Followers = slices.Clone(m.InSync)
	}
	if !m.Watched {
		m.InSync = nil
	}
	return slices.Clone(m.InSync)
}

func (m *memory) Add(_ context.Context, _ uint64, replica string) error {
	return m.save(func(r *remembered) {
		if !slices.Contains(r.InSync, replica) {
			r.InSync = append(r.InSync, replica)
		}
	})
}

func (m *memory) Remove(_ context.Context, _ uint64, replica string) error {
	return m.save(func(r *remembered) {
		r.InSync = slices.DeleteFunc(r.InSync, func(id string) bool { return id == replica })
	})
}

// id is the same after a restart, but not in a copy of the data folder.
func (n *Node) id() string {
	if id := n.memory.renamed.Load(); id != nil {
		return *id
	}
	if n.options.ID != "" {
		return n.options.ID
	}
	host, _ := os.Hostname() // It only tells copies apart.
	sum := sha256.Sum256([]byte(n.seed() + "\x00" + host + "\x00" + n.store.ScratchDir()))
	return hex.EncodeToString(sum[:20])
}

func (n *Node) seed() (seed string) {
	n.memory.update(n.log, func(m *remembered) {
		if m.Seed == "" {
			m.Seed = rand.Text()
		}
		seed = m.Seed
	})
	return seed
}

// Rename replaces Options.ID, from the next link on.
func (n *Node) Rename(id string) { n.memory.renamed.Store(&id) }
