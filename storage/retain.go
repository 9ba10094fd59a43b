package storage

import (
	"bytes"
	"slices"
)

// A store that has lost a root does not know whether the key existed, nor its pages and its
// expiry hint. So it cannot log the key's deletion as edits. It logs which records of a span
// to retain, and each copy that applies the log deletes the others by what it knows of them.

// maxRetainBytes is about how many bytes of keys one such operation lists.
const maxRetainBytes = 256 << 10

// DiscardIfLost deletes a key whose root is lost, so that it can be opened and written, and reports
// whether it did. The deletion stands even if the transaction fails, so the caller must be past its checks.
func (tx *Tx) DiscardIfLost(db int, name []byte) bool {
	s := tx.store
	if len(s.losses.load()) == 0 || tx.access != Write {
		return false
	}
	tx.requireKey(name)
	key := s.appendRootKey(nil, tx.namespace(db), name)
	if !s.isLost(key) {
		return false
	}
	early := s.NewTx()
	early.logRetain(span{key, keyAfter(key)}, nil)
	early.delete(early.overlay.open(key))
	end, err := early.commit()
	must(err)
	tx.Observe(end)

	k := Key{tx, tx.overlay.open(key)}
	k.root.db = db
	tx.delete(k.root) // So that the key's readers wait for the log too.
	k.Raise("del")
	return true
}

func (tx *Tx) logRetain(keys span, retained [][]byte) {
	tx.ops = appendNumber(appendBytes(appendBytes(append(tx.ops, opRetain), keys.start), keys.end), len(retained))
	for _, key := range retained {
		tx.ops = appendBytes(tx.ops, key)
	}
}

func decodeRetain(d *decoder) (keys span, retained [][]byte) {
	keys = span{d.bytes(), d.bytes()}
	for range d.int() {
		retained = append(retained, d.bytes())
	}
	return keys, retained
}

// retainReadable has other copies give up the records within keys that this one cannot read.
// The span must lie among the roots of one database, or among the globals.
func (s *Store) retainReadable(keys span) error {
	for tx := s.NewTx(); !keys.isEmpty(); {
		part := keys
		err := tx.Run(Write, 0, nil, func() error {
			tx.LockStore()
			var retained [][]byte
			size := 0
			err := s.walkLive(keys, nil, collectBatch, func(key, _ []byte) bool {
				retained, size = append(retained, bytes.Clone(key)), size+len(key)
				if size > maxRetainBytes {
					part.end = keyAfter(key)
				}
				return size <= maxRetainBytes
			})
			tx.logRetain(part, retained)
			return err
		})
		if err != nil {
			return err
		}
		keys.start = part.end
	}
	return nil
}

// applyRetain is the first operation of its record.
func (tx *Tx) applyRetain(d *decoder) {
	keys, retained := decodeRetain(d)
	if keys.isEmpty() || len(keys.start) == 0 || keys.start[0] != tagRoot && keys.start[0] != tagGlobal {
		must(corruptf("a log record retains a bad span"))
	}
	var doomed []*entry
	must(tx.store.walkLive(keys.within(tagSpan(keys.start[0])), nil, len(retained), func(key, _ []byte) bool {
		if _, kept := slices.BinarySearchFunc(retained, key, bytes.Compare); !kept {
			doomed = append(doomed, tx.overlay.open(key))
		}
		return true
	}))
	for _, e := range doomed {
		if e.key[0] == tagGlobal {
			tx.delete(e)
			continue
		}
		namespace, _ := splitRootKey(e.key)
		if e.db = slices.Index(tx.store.catalog.namespaces, namespace); e.db >= 0 { // The others await the collector.
			tx.load(e)
			Key{tx, e}.remove("del")
		}
	}
}
