package cluster

// Map is the state that Raft replicates. A published one never changes.
type Map struct {
	Members map[string]*Member
	Shards  map[string]*Shard
}

// Member is a node of the cluster.
type Member struct {
	ID string
	Address
	Shard  string
	Failed bool
}

// Shard is a primary, its replicas and their slots.
type Shard struct {
	ID, Primary string
	Slots       SlotSet
	// Migrating and Importing give the other shard of each slot that is moving.
	Migrating, Importing map[int]string
}

// ShardOf returns a member's shard.
func (m *Map) ShardOf(member *Member) *Shard { return m.Shards[member.Shard] }

// PrimaryOf returns the primary of a member's shard.
func (m *Map) PrimaryOf(member *Member) *Member { return m.Members[m.ShardOf(member).Primary] }
