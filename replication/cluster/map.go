package cluster

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	maxMembers = 500
	idLength   = 40
)

// Map is the state that Raft replicates. A published one never changes.
type Map struct {
	Cluster string
	// Generation names the Raft group. Recovery from a lost quorum begins a higher one.
	Generation int64
	// Version counts changes.
	Version uint64
	// CurrentEpoch is the highest ConfigEpoch given out.
	CurrentEpoch uint64
	Members      map[string]*Member
	Shards       map[string]*Shard
	// Forgotten are the latest members to be removed. Tools send FORGET to every node, and each must say OK.
	Forgotten []string `json:",omitempty"`
	// Recent are the nonces of the latest changes, so that one that is sent again is made once.
	Recent []uint64 `json:",omitempty"`
}

// Member is a node of the cluster.
type Member struct {
	ID string
	Profile
	// Seat is the node's name in Raft: its id, and a part that changes whenever it discards its votes.
	Seat   string
	Shard  string
	Failed bool `json:",omitempty"`
	// LacksData means that the node has had no copy of its shard's data since it
	// joined it, lost its data or was restored. Such a primary does not serve.
	LacksData bool `json:",omitempty"`
}

// Profile is what a node says about itself.
type Profile struct {
	Address
	NoFailover       bool `json:",omitempty"`
	MayMove          bool
	MigrationBarrier int
}

// Shard is a primary, its replicas and their slots.
type Shard struct {
	ID, Primary string
	// Epoch grows when the shard gets another primary, or the primary restarts.
	Epoch uint64
	// Revision grows with each change that one still on its way must not pass over.
	Revision uint64
	// ConfigEpoch is only for clients.
	ConfigEpoch uint64
	// InSync are the replicas that hold every acknowledged write.
	InSync      []string `json:",omitempty"`
	HadReplicas bool     `json:",omitempty"`
	Slots       SlotSet  `json:",omitempty"`
	// Dropped are unassigned slots of which the shard may still hold keys.
	Dropped SlotSet `json:",omitempty"`
	// Migrating and Importing give the other shard of each slot that is moving.
	Migrating, Importing map[int]string `json:",omitempty"`
}

func newID() string {
	var id [idLength / 2]byte
	_, _ = rand.Read(id[:]) // It never fails.
	return hex.EncodeToString(id[:])
}

func isID(id string) bool { return len(id) == idLength && strings.Trim(id, "0123456789abcdef") == "" }

func newSeat(id string) string { return id + "/" + newID()[:8] }

func holderOf(seat string) string {
	id, _, _ := strings.Cut(seat, "/")
	return id
}

// loneMap is a new cluster of one node.
func loneMap(id string, profile Profile, configEpoch uint64) *Map {
	shard := &Shard{ID: newID(), Primary: id, Epoch: 1, ConfigEpoch: configEpoch}
	return &Map{
		Cluster: newID(), Version: 1, CurrentEpoch: configEpoch, Shards: map[string]*Shard{shard.ID: shard},
		Members: map[string]*Member{id: {ID: id, Profile: profile, Seat: newSeat(id), Shard: shard.ID}},
	}
}

// ShardOf returns a member's shard.
func (m *Map) ShardOf(member *Member) *Shard { return m.Shards[member.Shard] }

// PrimaryOf returns the primary of a member's shard.
func (m *Map) PrimaryOf(member *Member) *Member { return m.Members[m.ShardOf(member).Primary] }

// SortedMembers are in the order of their ids.
func (m *Map) SortedMembers() []*Member {
	return slices.SortedFunc(maps.Values(m.Members), func(a, b *Member) int { return cmp.Compare(a.ID, b.ID) })
}

// SortedShards are in the order of their ids.
func (m *Map) SortedShards() []*Shard {
	return slices.SortedFunc(maps.Values(m.Shards), func(a, b *Shard) int { return cmp.Compare(a.ID, b.ID) })
}

// Replicas are in the order of their ids.
func (m *Map) Replicas(shard *Shard) (replicas []*Member) {
	for id, member := range m.Members {
		if member.Shard == shard.ID && id != shard.Primary {
			replicas = append(replicas, member)
		}
	}
	slices.SortFunc(replicas, func(a, b *Member) int { return cmp.Compare(a.ID, b.ID) })
	return replicas
}

// IsServed reports whether the shard has a primary that works.
func (m *Map) IsServed(shard *Shard) bool {
	primary := m.Members[shard.Primary]
	return !primary.Failed && !primary.LacksData
}

// HasInSync reports whether a replica holds every acknowledged write.
func (s *Shard) HasInSync(id string) bool { return slices.Contains(s.InSync, id) }

// isEmpty reports whether the shard can hold no keys that matter.
func (s *Shard) isEmpty() bool { return len(s.Slots)+len(s.Dropped)+len(s.Importing) == 0 }

func (m *Map) isNewerThan(other *Map) bool {
	return m.Cluster == other.Cluster && cmp.Or(cmp.Compare(m.Generation, other.Generation), cmp.Compare(m.Version, other.Version)) > 0
}

// clone shares the slices, which are never changed in place.
func (m *Map) clone() *Map {
	next := *m
	next.Members, next.Shards = map[string]*Member{}, map[string]*Shard{}
	for id, member := range m.Members {
		next.Members[id] = new(*member)
	}
	for id, shard := range m.Shards {
		copied := *shard
		copied.Migrating, copied.Importing = map[int]string{}, map[int]string{}
		maps.Copy(copied.Migrating, shard.Migrating)
		maps.Copy(copied.Importing, shard.Importing)
		next.Shards[id] = &copied
	}
	return &next
}

// UnmarshalJSON accepts only a sound map, so no other code has to doubt one.
func (m *Map) UnmarshalJSON(text []byte) error {
	type plain Map
	if err := json.Unmarshal(text, (*plain)(m)); err != nil {
		return err
	}
	return m.validate()
}

func (m *Map) validate() error {
	if len(m.Members) == 0 || len(m.Members) > maxMembers {
		return fmt.Errorf("a cluster has from 1 to %d nodes", maxMembers)
	}
	for id, member := range m.Members {
		if member == nil || member.ID != id || !isID(id) || holderOf(member.Seat) != id || m.Shards[member.Shard] == nil || !member.isValid() {
			return fmt.Errorf("the node %.40q is malformed", id)
		}
	}
	var owned [Slots]bool
	for id, shard := range m.Shards {
		if shard == nil || shard.ID != id || !isID(id) || !m.isSound(shard) {
			return fmt.Errorf("the shard %.40q is malformed", id)
		}
		for slot := range shard.Slots.All() {
			if owned[slot] {
				return errors.New("a slot has two owners")
			}
			owned[slot] = true
		}
	}
	return nil
}

func (m *Map) isSound(shard *Shard) bool {
	for _, id := range append([]string{shard.Primary}, shard.InSync...) {
		if member := m.Members[id]; member == nil || member.Shard != shard.ID {
			return false
		}
	}
	for _, marks := range []map[int]string{shard.Migrating, shard.Importing} {
		for slot, other := range marks {
			if slot < 0 || slot >= Slots || m.Shards[other] == nil {
				return false
			}
		}
	}
	return shard.Slots.isValid() && shard.Dropped.isValid() && !shard.HasInSync(shard.Primary)
}
