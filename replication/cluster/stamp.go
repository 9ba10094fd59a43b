package cluster

import (
	"fmt"

	"cairn/storage"
)

// stamp is kept both with the node's identity and among its data, and advances
// at each start and stop. Data that was lost, restored or copied back has an
// older one, or none.
type stamp struct {
	Pair  string
	Count uint64
}

func readStamp(store *storage.Store) (s stamp, found bool, err error) {
	text, err := store.Note(storage.StampNote)
	_, malformed := fmt.Sscan(text, &s.Pair, &s.Count)
	return s, malformed == nil, err
}

// vouchesFor reports whether the store has this stamp. It gets each one first, so it may be ahead.
func (s stamp) vouchesFor(store *storage.Store) (bool, error) {
	theirs, found, err := readStamp(store)
	return found && theirs.Pair == s.Pair && theirs.Count >= s.Count, err
}

// advanceStamp must wait until the cluster knows of any loss, since it erases the
// evidence. A failure, as on a full disk, leaves the old stamp in force.
func (n *Node) advanceStamp() {
	n.regrouping.Lock()
	defer n.regrouping.Unlock()
	next := stamp{n.identity.Stamp.Pair, n.identity.Stamp.Count + 1}
	err := n.options.Store.SetNote(storage.StampNote, fmt.Sprintln(next.Pair, next.Count))
	if err == nil {
		n.identity.Stamp = next
		err = n.group.Load().disk.change(func(s *state) { s.Identity = n.identity })
	}
	if err != nil {
		n.log.Warn("stamping the node's data failed", "error", err)
	}
}
