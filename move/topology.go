package move

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"cairn/codec/movewire"
	"cairn/remote"
)

// followTopology gives each of the source's primaries a shard, and retires the shards that have none.
// It returns why it could not, or nil. A wrong guess costs a copy, but never data: a
// shard that does not find its place in its primary's history drops its keys and takes a snapshot.
func (m *mover) followTopology(ctx context.Context) (trouble error) {
	maps.DeleteFunc(m.shards, func(_ movewire.Shard, s *shard) bool { return s.view().phase == gone })
	topology, err := m.source.find(ctx)
	if err != nil {
		return fmt.Errorf("the source: %w", err)
	}
	m.topology = topology
	allPlaced := true
	for _, primary := range topology.Shards {
		if err := m.place(ctx, primary); err != nil {
			// Only a primary with slots can have taken over the keys of another.
			allPlaced, trouble = allPlaced && len(primary.Slots) == 0, cmp.Or(trouble, err)
		}
	}
	for _, s := range m.shards {
		if _, listed := m.listed(s.node); allPlaced && !listed {
			s.retire()
		}
	}
	return trouble
}

// listed finds a node among the source's primaries.
func (m *mover) listed(node string) (remote.Shard, bool) {
	i := slices.IndexFunc(m.topology.Shards, func(primary remote.Shard) bool { return primary.ID == node })
	if i < 0 {
		return remote.Shard{}, false
	}
	return m.topology.Shards[i], true
}

// place has a shard follow a primary: its own, the one that it has succeeded, or a new one.
func (m *mover) place(ctx context.Context, primary remote.Shard) error {
	s := m.liveShard(func(s *shard) bool { return s.node == primary.ID })
	if s != nil {
		s.assign(primary)
		return nil
	}
	info, err := askInfoOnce(ctx, primary.Primary)
	if err != nil {
		return fmt.Errorf("the source: %w", err)
	} else if !info.isPrimary {
		return fmt.Errorf("the source's node %s is not a primary", primary.Primary)
	}
	s = m.liveShard(func(s *shard) bool {
		former, _ := m.listed(s.node)
		return len(former.Slots) == 0 && len(primary.Slots) > 0 && info.knows(s.view().history)
	})
	if s != nil {
		m.Notice(fmt.Sprintf("%s has taken over a shard of the source.", primary.Primary))
	} else {
		s = m.newShard(m.unusedID())
		m.shards[s.id] = s
		m.tasks.Go(func() { s.run(ctx) })
	}
	s.assign(primary)
	return nil
}

// liveShard returns some shard that fits and is not being retired, or nil.
func (m *mover) liveShard(fits func(*shard) bool) *shard {
	for _, s := range m.shards {
		if !s.view().retired && fits(s) {
			return s
		}
	}
	return nil
}

func (m *mover) unusedID() movewire.Shard {
	if !m.topology.IsCluster {
		return movewire.Lone
	}
	id := movewire.Lone + 1
	for m.shards[id] != nil {
		id++
	}
	return id
}
