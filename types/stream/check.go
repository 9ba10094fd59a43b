package stream

import (
	"bytes"
	"errors"
	"fmt"

	"cairn/storage"
)

func check(key storage.Key) error {
	for index := range treeCount {
		if err := key.Tree(index).Check(true); err != nil {
			return fmt.Errorf("the stream's tree %d: %w", index, err)
		}
	}
	s := Stream{key}
	return errors.Join(s.checkEntries(), s.checkGroups(), s.checkTokens())
}

func (s Stream) checkEntries() error {
	for stored := range s.entries().Ascend(0) {
		if len(stored.Key) != idBytes || !soundEntry(stored.Value()) {
			return fmt.Errorf("the entry %x is malformed", stored.Key)
		}
	}
	if state := s.State(); state.LastID.Before(s.TopID()) || uint64(state.EntriesAdded) < uint64(s.Len()) {
		return errors.New("the stream has entries that it does not remember adding")
	}
	return nil
}

func soundEntry(value []byte) bool {
	r := uvarints{data: value}
	strings := r.next()
	for range strings {
		if r.at < 0 || r.at >= len(value) {
			return false
		}
		length := min(r.next(), uint64(len(value)))
		r.at += int(length)
	}
	return strings > 0 && strings%2 == 0 && r.at == len(value)
}

// checkGroups also makes sure that the shared trees hold nothing of groups that are gone.
func (s Stream) checkGroups() error {
	var consumers, pending, queued int
	for rank := range s.GroupCount() {
		g := s.GroupAt(rank)
		if err := g.check(); err != nil {
			return fmt.Errorf("the group %q: %w", g.Name, err)
		}
		consumers += g.ConsumerCount()
		pending += g.PendingCount()
		if g.queued {
			queued += g.PendingCount()
		}
	}
	return s.checkLengths(map[int]int{consumersTree: consumers, consumerNamesTree: consumers,
		pendingTree: pending, ownedTree: pending, queueTree: queued})
}

func (s Stream) checkLengths(want map[int]int) error {
	for index, n := range want {
		if got := s.Key.Tree(index).Len(); got != n {
			return fmt.Errorf("the stream's tree %d has %d entries, not %d", index, got, n)
		}
	}
	return nil
}

func (g *Group) check() error {
	owned := g.OwnedCount(0)
	for c := range g.Consumers() {
		if uint64(c.Number) > g.consumers || !bytes.Equal(g.ConsumerName(c.Number), c.Name) {
			return fmt.Errorf("the consumer %q has a wrong number", c.Name)
		}
		owned += g.OwnedCount(c.Number)
	}
	if owned != g.PendingCount() {
		return errors.New("some pending entries have an unknown owner")
	}
	var room stackRoom
	for p := range g.PendingFrom(ID{}) {
		if p.ticket > g.tickets || !g.tree(ownedTree).Has(g.ownedKey(&room, p)) ||
			g.queued && !g.tree(queueTree).Has(g.queueKey(&room, p)) {
			return fmt.Errorf("the pending entry %s is not indexed", p.ID)
		}
	}
	return nil
}

func (s Stream) checkTokens() (err error) {
	var producers int64
	var last []byte
	s.Tokens(func(producer, token []byte, id ID) {
		if producers == 0 || !bytes.Equal(producer, last) {
			producers, last = producers+1, producer
		}
		if id == (ID{}) {
			err = fmt.Errorf("the token %q of %q has no ID", token, producer)
		}
	})
	if counted := s.Idempotence().producers; counted != producers {
		return fmt.Errorf("the stream counts %d producers, and has %d", counted, producers)
	}
	return errors.Join(err, s.checkLengths(map[int]int{producerOrderTree: s.TokenCount(), tokenAgesTree: s.TokenCount()}))
}
