package cache

import (
	"slices"
	"sync"

	"cairn/storage/format"
	"cairn/storage/members"
	"cairn/storage/node"
)

// dirtyMembers is the members of the epochs that are not yet in the tables. Unlike other dirty
// records they lie outside the shards, because a leaf needs them in order.
type dirtyMembers struct {
	mu     sync.RWMutex
	tables []*members.Table // The newest first.
	// These are for WriteMember alone.
	key, value []byte
	nextShard  uint8
}

// AppendLeafKey appends the key under which a loose leaf is cached once it has been put together. No stored record has such a key.
func AppendLeafKey(dst []byte, leaf format.PageID) []byte {
	dst = leaf.AppendKey(dst)
	dst[len(dst)-format.PageKeyBytes] = tagLeaf
	return dst
}

const tagLeaf = 0xff

// WriteMember adds an edit to the current epoch, and brings the cached copies of the member and of its
// leaf up to date. The caller must hold the collection's write lock, and whatever guards the epoch.
func (c *Cache) WriteMember(p *Epoch, e *members.Edit) {
	d, before := &c.members, p.Members.Bytes()
	d.mu.Lock()
	if len(d.tables) == 0 || d.tables[0] != &p.Members {
		d.tables = slices.Insert(d.tables, 0, &p.Members)
	}
	hides := p.Members.Apply(e)
	d.mu.Unlock()
	grown := p.Members.Bytes() - before
	p.Bytes += grown
	c.makeRoomForMembers(grown)

	name, value, external := node.SplitItem(e.Item)
	if hides {
		p.ReplacedBytes += int64(format.ShelfKeyBytes + len(e.Item))
	}
	if e.Change != members.Added { // Only members that exist are cached.
		d.key, d.value = e.AppendKey(d.key[:0], name), format.AppendMemberValue(d.value[:0], value, external)
		c.edit(d.key, len(d.value), func(room []byte) ([]byte, bool) { return append(room[:0], d.value...), e.Change == members.Replaced })
	}
	d.key = AppendLeafKey(d.key[:0], format.PageID{ID: e.ID, Number: e.Leaf})
	c.edit(d.key, node.ItemEndBytes+len(e.Item), func(leaf []byte) ([]byte, bool) {
		index, found := node.Node(leaf).Search(name, 0)
		remove, item := 0, e.Item
		if found {
			remove = 1
		}
		if e.Change == members.Removed {
			item = nil
		}
		return node.Splice(leaf, 0, index, remove, item), true
	})
}

// makeRoomForMembers has the shards evict in turn, since they would otherwise do so only when given a record.
func (c *Cache) makeRoomForMembers(grown int64) {
	const bytesPerTurn = 4 << 10
	total := c.memberBytes.Add(grown)
	for range total/bytesPerTurn - (total-grown)/bytesPerTurn {
		c.members.nextShard++
		s := &c.shards[c.members.nextShard]
		s.mu.Lock()
		c.evict(s, evictionSteps)
		s.mu.Unlock()
	}
}

// edit changes a clean record in place, if it is cached, or else evicts it. Change may lengthen the value by growth.
func (c *Cache) edit(key []byte, growth int, change func(value []byte) (changed []byte, keep bool)) {
	hash := Hash(key)
	s := c.shard(hash)
	s.mu.Lock()
	defer s.mu.Unlock()
	index := s.search(hash, key)
	r := s.slots[index].record
	if r == nil {
		return
	}
	if length := len(r.Value()); length+growth > int(r.capacity) {
		r = newRoomyRecord(key, r.Value(), true, growth+length/8)
	}
	value, keep := change(r.room()[:r.valueBytes])
	r.setLength(len(value), true)
	if !keep {
		s.remove(index)
	} else if r != s.slots[index].record {
		c.store(s, &s.slots[index], hash, r)
	}
}

// DirtyMember returns a member's latest edit, unless the tables have it. The caller must hold the collection's lock.
func (c *Cache) DirtyMember(shelf format.Shelf, name []byte) (m members.Member, found bool) {
	c.members.mu.RLock()
	defer c.members.mu.RUnlock()
	for _, t := range c.members.tables {
		if m, found = t.Get(shelf, name); found {
			break
		}
	}
	return m, found
}

// MergeDirtyMembers gives a merger the layers that lie above the tables.
func (c *Cache) MergeDirtyMembers(into *members.Merger) {
	c.members.mu.RLock()
	defer c.members.mu.RUnlock()
	for _, t := range c.members.tables {
		into.AddTable(t)
	}
}

func (c *Cache) forgetMembers(p *Epoch) {
	d := &c.members
	d.mu.Lock()
	defer d.mu.Unlock()
	d.tables = slices.DeleteFunc(d.tables, func(t *members.Table) bool { return t == &p.Members })
	c.memberBytes.Add(-p.Members.Bytes())
}
