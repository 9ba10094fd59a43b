package storage

import (
	"bytes"

	"cairn/storage/format"
)

// The expiry index holds one hint for each key that needs the sweeper. A hint
// may be early, so that moving a deadline later writes nothing but the root.
// It also holds plain hints, which never come due.

// SetDeadline makes a key that exists expire after a Unix millisecond in the
// future, or never if that is 0.
func (k Key) SetDeadline(deadline int64) {
	h := k.header()
	h.Deadline, h.Filed = deadline, earliest(h.Filed, deadline)
	k.setHeader(h)
	if deadline == 0 {
		k.Raise("persist")
	} else {
		k.Raise("expire")
	}
}

// Remind has the sweeper visit a key that exists once a Unix millisecond is
// over, or earlier. It is for parts of a value that expire by themselves.
func (k Key) Remind(at int64) {
	if h := k.header(); earliest(h.Filed, at) != h.Filed {
		h.Filed = at
		k.setHeader(h)
	}
}

// Refile is the sweeper's last step with a key that lives on. It files the key
// under its deadline or the next reminder, whichever is first. 0 is no reminder.
func (k Key) Refile(reminder int64) {
	if h := k.header(); k.Exists() && earliest(h.Deadline, reminder) != h.Filed {
		h.Filed = earliest(h.Deadline, reminder)
		k.setHeader(h)
	}
}

// earliest takes 0, and what a plain hint is filed under, for never.
func earliest(a, b int64) int64 {
	if a <= 0 || b <= 0 {
		return max(a, b, 0)
	}
	return min(a, b)
}

// DueKeys returns up to limit keys of a database whose hints have come due.
// Opening such a key for writing deletes it if it has expired; if not, it comes
// up again until it is refiled. Only one goroutine at a time may call DueKeys.
func (s *Store) DueKeys(db, limit int) ([][]byte, error) {
	// Looking a little ahead spares an idle sweeper most of its seeks.
	const lookAheadMillis = 10_000
	const maxNameBytes = 256 << 10 // Of all names, past which no more are added.
	if s.upkeep() != FullUpkeep || s.settings.expirySuspended.Load() {
		return nil, nil
	}
	s.role.contents.RLock()
	defer s.role.contents.RUnlock()
	now := s.Now()
	s.mu.Lock()
	namespace := s.catalog.Namespaces[db]
	due := s.catalog.Due(namespace)
	if s.catalog.Counts(namespace).Keys == 0 || bytes.Compare(due, format.AppendHintKey(nil, namespace, now, nil)) >= 0 {
		s.mu.Unlock()
		return nil, nil
	}
	hints := format.Span{Start: due, End: format.AppendHintKey(nil, namespace, now+lookAheadMillis, nil)}
	if hints.Start == nil {
		hints.Start = format.AppendHintKey(nil, namespace, 0, nil)
	}
	s.catalog.SetDue(namespace, hints.End) // Hints filed during the walk lower it again.
	s.mu.Unlock()

	var names [][]byte
	var first []byte
	nameBytes := 0
	err := s.walkLive(hints, nil, limit, func(key, _ []byte) bool {
		_, at, name := format.SplitHintKey(key)
		if s.isStrayHint(namespace, at, name) {
			return true
		}
		if first == nil {
			first = bytes.Clone(key)
		}
		if at < now {
			names, nameBytes = append(names, bytes.Clone(name)), nameBytes+len(name)
		}
		return at < now && len(names) < limit && nameBytes < maxNameBytes
	})
	if err != nil {
		first = hints.Start
	}
	if first != nil {
		s.mu.Lock()
		s.catalog.HintFiled(first)
		s.mu.Unlock()
	}
	return names, err
}
