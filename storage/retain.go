package storage

import (
	"bytes"
	"slices"

	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/oplog"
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
	if len(s.losses.Load()) == 0 || tx.access != Write {
		return false
	}
	tx.requireKey(name)
	key := s.appendRootKey(nil, tx.namespace(db), name)
	if !s.isLost(key) {
		return false
	}
	early := &Tx{store: s, access: Write}
	early.logRetain(format.Span{Start: key, End: format.KeyAfter(key)}, nil)
	early.delete(early.overlay.open(key))
	if len(tx.effects.bindings) > 0 { // The key lies in another database for those who have yet to hear of this transaction.
		s.stopAnyEcho(errDataGivenUp)
	} else if db < s.Databases() {
		early.Echo().Begin(db, "DEL").Arg(name).End()
	}
	end, err := early.commit()
	fault.Must(err)
	tx.Observe(end)

	k := Key{tx, tx.overlay.open(key)}
	k.root.db = db
	tx.delete(k.root) // So that the key's readers wait for the log too.
	k.Raise("del")
	return true
}

func (tx *Tx) logRetain(keys format.Span, retained [][]byte) {
	tx.ops = format.AppendNumber(format.AppendBytes(format.AppendBytes(append(tx.ops, oplog.Retain), keys.Start), keys.End), len(retained))
	for _, key := range retained {
		tx.ops = format.AppendBytes(tx.ops, key)
	}
}

// retainReadable has other copies give up the records within keys that this one cannot read.
// The span must lie among the roots of one database, or among the globals.
func (s *Store) retainReadable(keys format.Span) error {
	s.stopAnyEcho(errDataGivenUp)
	for tx := s.NewTx(); !keys.IsEmpty(); {
		part := keys
		err := tx.Run(Write, 0, nil, func() error {
			tx.LockStore()
			var retained [][]byte
			size := 0
			err := s.walkLive(keys, nil, collectBatch, func(key, _ []byte) bool {
				retained, size = append(retained, bytes.Clone(key)), size+len(key)
				if size > maxRetainBytes {
					part.End = format.KeyAfter(key)
				}
				return size <= maxRetainBytes
			})
			tx.logRetain(part, retained)
			return err
		})
		if err != nil {
			return err
		}
		keys.Start = part.End
	}
	return nil
}

// applyRetain is the first operation of its record.
func (tx *Tx) applyRetain(keys format.Span, retained [][]byte) {
	if keys.IsEmpty() || len(keys.Start) == 0 || keys.Start[0] != format.TagRoot && keys.Start[0] != format.TagGlobal {
		fault.Must(fault.Corruptf("a log record retains a bad span"))
	}
	var doomed []*entry
	fault.Must(tx.store.walkLive(keys.Within(format.TagSpan(keys.Start[0])), nil, len(retained), func(key, _ []byte) bool {
		if _, kept := slices.BinarySearchFunc(retained, key, bytes.Compare); !kept {
			doomed = append(doomed, tx.overlay.open(key))
		}
		return true
	}))
	for _, e := range doomed {
		if e.key[0] == format.TagGlobal {
			tx.delete(e)
			continue
		}
		namespace, _ := format.SplitRootKey(e.key)
		e.db = slices.Index(tx.store.catalog.Namespaces, namespace)
		if e.db >= 0 { // The others await the collector.
			tx.load(e)
			Key{tx, e}.remove("del")
		}
	}
}
