package hash

import (
	"cairn/storage"
	"cairn/types/bulk"
)

// loader builds a hash from fields that come in any order.
type loader struct {
	trees *bulk.Loader
	hash  Hash
}

// newLoader starts on a key that does not exist.
func newLoader(trees *bulk.Loader, key storage.Key) loader {
	trees.Begin(key)
	return loader{trees, Hash{key}}
}

// add leaves out a field whose deadline has passed. 0 is no deadline.
func (l loader) add(field, value []byte, deadline int64) {
	if deadline != 0 {
		if deadline < l.hash.key.Tx().ExpiryTime() {
			return
		}
		l.trees.Room = appendScheduleKey(l.trees.Room[:0], deadline, field)
		l.trees.Add(deadlinesTree, field, l.trees.Room[:deadlineBytes])
		l.trees.Add(scheduleTree, l.trees.Room, nil)
	}
	l.trees.Add(fieldsTree, field, value)
}

// finish creates the key, if it got any fields. After an error the transaction must fail.
func (l loader) finish() error {
	h := l.hash
	err := l.trees.Finish(Type, h.table(), h.deadlines(), h.schedule())
	if err == nil && h.HasDeadlines() {
		h.key.Remind(h.nextDeadline())
	}
	return err
}
