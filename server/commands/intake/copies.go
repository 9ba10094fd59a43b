package intake

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"cairn/codec"
	"cairn/codec/movewire"
)

// The shards' streams are in no order with each other. So a key that migrates may arrive from its new shard
// long before its old shard's last writes and deletion, or long after. The server therefore keeps each shard's
// copy of a key apart, and runs a command only on the copies of the shard that sent it. Whatever the order,
// the data is then the sum of what the shards had at their places.
//
// The copy that was used last has the key's name, and its shard is the key's holder. Any other is hidden under
// another name of the same slot. These invariants hold between commands:
//
//   - Each slot has a global that lists the shards that have written to it. If that is one, nothing is hidden.
//   - A key has a global that names its holder, unless that is the slot's first shard or the key does not exist.
//   - A hidden copy exists only while its key does.

const (
	hiddenPrefix = "cairn-move:{"
	shardBytes   = 4
)

// sharedKey is a key of a slot to which several shards have written.
type sharedKey struct {
	db     int
	name   []byte
	shards shardList
}

// shardList is shards, in the form in which they are stored.
type shardList []byte

func (l shardList) with(shard movewire.Shard) shardList {
	return binary.BigEndian.AppendUint32(slices.Clip(l), uint32(shard))
}

func (l shardList) first() movewire.Shard { return movewire.Shard(binary.BigEndian.Uint32(l)) }

func (l shardList) all(yield func(movewire.Shard) bool) {
	for len(l) > 0 && yield(l.first()) {
		l = l[shardBytes:]
	}
}

func (l shardList) has(wanted movewire.Shard) bool {
	for shard := range l.all {
		if shard == wanted {
			return true
		}
	}
	return false
}

var slotNames = sync.OnceValue(func() []string {
	names := make([]string, codec.Slots)
	for slot := range names {
		names[slot] = slotPrefix + strconv.Itoa(slot)
	}
	return names
})

// slotTags has a hash tag for each slot.
var slotTags = sync.OnceValue(func() []string {
	tags := make([]string, codec.Slots)
	for n, left := int64(0), len(tags); left > 0; n++ {
		tag := strconv.FormatInt(n, 36)
		if slot := codec.Slot([]byte(tag)); tags[slot] == "" {
			tags[slot], left = tag, left-1
		}
	}
	return tags
})

func (k sharedKey) hiddenName(shard movewire.Shard) []byte {
	return fmt.Appendf(nil, "%s%s}:%d:%s", hiddenPrefix, slotTags()[codec.Slot(k.name)], shard, k.name)
}

func isHidden(name []byte) bool { return bytes.HasPrefix(name, []byte(hiddenPrefix)) }

func (k sharedKey) holderName() string {
	return holderPrefix + strconv.Itoa(k.db) + ":" + string(k.name)
}

func (m *mover) shardsOf(slot int) shardList { return m.tx.Global(slotNames()[slot]) }

// sharedKeys notes that a shard writes to some keys, and returns those of which another may have a copy.
func (m *mover) sharedKeys(h movewire.Header, names [][]byte) (shared []sharedKey) {
	if h.Shard == movewire.Lone {
		return nil
	}
	for _, name := range names {
		slot := codec.Slot(name)
		shards := m.shardsOf(slot)
		if !shards.has(h.Shard) {
			shards = shards.with(h.Shard)
			m.tx.SetGlobal(slotNames()[slot], shards)
		}
		if len(shards) > shardBytes {
			shards = slices.Clone(shards)
			shared = append(shared, sharedKey{h.DB, name, shards})
			if h.OtherDB != h.DB {
				shared = append(shared, sharedKey{h.OtherDB, name, shards})
			}
		}
	}
	return shared
}

// withCopiesOf calls run while the keys' names stand for one shard's copies, or for nothing where it has none.
func (m *mover) withCopiesOf(shard movewire.Shard, keys []sharedKey, run func() error) error {
	for _, key := range keys {
		if err := m.handTo(shard, key); err != nil {
			return err
		}
	}
	if err := run(); err != nil {
		return err
	}
	for _, key := range keys {
		if err := m.fillIfMissing(key); err != nil {
			return err
		}
	}
	return nil
}

// handTo makes a shard the holder of a key.
func (m *mover) handTo(shard movewire.Shard, key sharedKey) error {
	holder := m.holder(key)
	if holder == shard {
		return nil
	}
	m.setHolder(key, shard)
	if m.tx.ExistsIn(key.db, key.name) {
		m.progress.Hidden++
		if err := m.step(key.db, []byte("RENAME"), key.name, key.hiddenName(holder)); err != nil {
			return err
		}
		_, err := m.reveal(key, shard)
		return err
	}
	return nil
}

// fillIfMissing gives the name of a key that does not exist to a hidden copy, if there is one.
func (m *mover) fillIfMissing(key sharedKey) error {
	if m.tx.ExistsIn(key.db, key.name) {
		return nil
	}
	for shard := range key.shards.all {
		if revealed, err := m.reveal(key, shard); revealed {
			m.setHolder(key, shard)
			return err
		}
	}
	m.setHolder(key, key.shards.first())
	return nil
}

// reveal gives a key's name, which must be free, to a shard's hidden copy. It reports whether there was one.
func (m *mover) reveal(key sharedKey, shard movewire.Shard) (bool, error) {
	if !m.hasHiddenCopy(key, shard) {
		return false, nil
	}
	m.progress.Hidden--
	return true, m.step(key.db, []byte("RENAME"), key.hiddenName(shard), key.name)
}

func (m *mover) hasHiddenCopy(key sharedKey, shard movewire.Shard) bool {
	return m.progress.Hidden > 0 && m.tx.ExistsIn(key.db, key.hiddenName(shard))
}

func (m *mover) holder(key sharedKey) movewire.Shard {
	if named := m.tx.Global(key.holderName()); named != nil {
		return shardList(named).first()
	}
	return key.shards.first()
}

func (m *mover) setHolder(key sharedKey, shard movewire.Shard) {
	if name := key.holderName(); shard != key.shards.first() {
		m.tx.SetGlobal(name, shardList(nil).with(shard))
	} else if m.tx.Global(name) != nil {
		m.tx.DeleteGlobal(name)
	}
}
