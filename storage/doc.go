// Package storage keeps cairn's keys: transactions over a write-back cache, one
// log, and Pebble underneath. docs/design.md gives the reasons and
// docs/storage-format.md the bytes.
//
// Everything stored is a record, read by its exact key. A Redis key has one root
// record ([Key]). What does not fit in the root lies in pages under the root's
// id: the nodes of a counted B+tree ([Tree]) or the chunks of a long string
// ([Bytes]).
//
// A commit appends to the log and changes the cache. A checkpoint moves all
// dirty records to Pebble in one atomic ingestion, so Pebble always holds the
// exact state at one log position, and the log can hold small edits in place of
// whole pages.
//
// # Parts
//
// This package has what ties the parts together: transactions, commits,
// checkpoints, recovery and replication. No part imports it.
//
//   - Values: tree is a collection's B+tree, and node the bytes of one of its nodes.
//     A tree reaches the store only through tree.Records, which collection.go implements.
//   - Formats: format has the records' keys, catalog the state outside records, and
//     oplog the content of a log record. echo says the same in Redis's commands.
//   - Files: wal is the log, tables is Pebble, datadir the folder, and disk the file
//     system. Under tables lie lookup, manifest and salvage.
//   - Memory: cache has records, allowance shares out memory for large work, sorter
//     sorts beyond memory, and gap remembers spans of deleted keys.
//   - Control: keylock locks keys, worker runs background tasks, space watches the
//     free space, and fault carries failures.
//   - Damage: scrub looks for it, damage lists it, loss records what it has cost, and
//     remains, with pile, reads what is left for a repair.
//
// # Lifetimes
//
// Bytes returned by a Key, Tree, Cursor or Bytes must not be changed. They are
// valid until the transaction next writes to that Redis key, or ends.
//
// # Failures
//
// Methods of those four types return no errors. A failed or corrupt read unwinds
// the transaction's body by panicking, and [Tx.Run] or [Tx.Step] returns the
// error. Code between the two must not swallow panics.
package storage
