package storage

import (
	"cairn/storage/format"
)

// PassOverDue makes DueKeys go on after the key that it last gave first, which cannot be read.
// The key comes up again after a restart.
func (s *Store) PassOverDue(db int) {
	s.moveDue(db, func(_ uint64, due []byte) []byte { return format.KeyAfter(due) })
}

// PassOverAllDue is PassOverDue for every key that is due now, for when their hints cannot be read.
func (s *Store) PassOverAllDue(db int) {
	now := s.Now()
	s.moveDue(db, func(namespace uint64, _ []byte) []byte { return format.AppendHintKey(nil, namespace, now, nil) })
}

func (s *Store) moveDue(db int, next func(namespace uint64, due []byte) []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	namespace := s.catalog.Namespaces[db]
	if due := s.catalog.Due(namespace); due != nil {
		s.catalog.SetDue(namespace, next(namespace, due))
	}
}

// isStrayHint reports whether a hint's root was lost, and perhaps replaced. The sweeper could never remove it.
func (s *Store) isStrayHint(namespace uint64, at int64, name []byte) bool {
	all := s.losses.Load()
	if len(all) == 0 {
		return false
	}
	key := s.appendRootKey(nil, namespace, name)
	if !all.Cover(key) {
		return false
	}
	root := s.cache.Peek(key, format.MaxRootHeaderBytes)
	if root == nil {
		root, _ = s.tables.Get(key) // The sweeper could not read it either.
	}
	return root == nil || !root.Exists() || format.DecodeRootHeader(root.Value()).Filed != at
}
