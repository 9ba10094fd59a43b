package replication

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"cairn/storage"
)

const noteName = "REPLICATION"

// remembered is what a standalone node must know after a restart.
type remembered struct {
	Seed       string   `json:"seed,omitempty"`
	Watched    bool     `json:"watched,omitempty"`      // By a Sentinel.
	InSync     []string `json:"in_sync,omitempty"`      // A primary's set.
	InSyncWith string   `json:"in_sync_with,omitempty"` // The primary whose set a replica was last told it is in.
	Followed   followed `json:"followed,omitzero"`
}

// followed is the data folder that a replica last found at its primary's address.
type followed struct {
	Address string `json:"address"`
	Folder  string `json:"folder"`
}

func (r *remembered) forgetPrimary() { r.InSyncWith, r.Followed = "", followed{} }

// memory keeps that in a note of the store. It is the Arbiter of a standalone node.
type memory struct {
	store   *storage.Store
	watched atomic.Bool
	renamed atomic.Pointer[string]

	mu sync.Mutex
	remembered
	saved string
}

func (m *memory) load(store *storage.Store) error {
	text, err := store.Note(noteName)
	if m.store, m.saved = store, "{}"; err == nil && text != "" {
		m.saved, err = text, json.Unmarshal([]byte(text), &m.remembered)
	}
	if err != nil {
		return fmt.Errorf("read the file %s: %w", noteName, err)
	}
	m.watched.Store(m.Watched)
	return nil
}

func (m *memory) save(change func(*remembered)) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.remembered)
	m.watched.Store(m.Watched)
	text, err := json.Marshal(m.remembered)
	if err == nil && string(text) != m.saved {
		if err = m.store.SetNote(noteName, string(text)); err == nil {
			m.saved = string(text)
		}
	}
	return err
}

// update is save for a change that goes ahead even if the disk does not take it.
func (m *memory) update(log *slog.Logger, change func(*remembered)) {
	if err := m.save(change); err != nil {
		log.Error("saving the state of replication failed", "error", err)
	}
}

// awaited is the replicas without which a primary must not begin. Where no
// Sentinel watches, none can have been promoted behind its back.
func (m *memory) awaited() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.Watched {
		m.InSync = nil
	}
	return slices.Clone(m.InSync)
}

func (m *memory) followedFolder() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.Followed.Folder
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
