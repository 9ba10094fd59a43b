// Package oplog says what a record of the log contains: the codes of its operations, a reader for
// them, and a check of a log that has left its store. Package wal keeps the records in files.
package oplog

import (
	"slices"

	"cairn/storage/wal"
)

// MaxRecordBytes leaves room for the events of the largest transaction.
const MaxRecordBytes = 2 * MaxTransactionBytes

// SpliceBytes does what a Splice does, in place if there is room. It treats the value as followed by zeros, so that a gap costs no log.
func SpliceBytes(value []byte, at, remove int, insert []byte) []byte {
	if short := at + remove - len(value); short > 0 {
		value = append(value, make([]byte, short)...)
	}
	if remove == len(insert) {
		copy(value[at:], insert)
		return value
	}
	return slices.Replace(value, at, at+remove, insert...)
}

// A log record is a time, the next unused id, and then operations. Each begins
// with one of these codes; docs/storage-format.md lists what follows.
const (
	Put byte = iota + 1
	Delete
	Splice
	SpliceNode
	Drop
	Count
	Bind
	History
	Event
	Message
	Create
	Move
	Detail
	Retain
	Raise
	Member
)

// MaxTransactionBytes bounds one log record. Large collections and strings do
// not count in full: their pages are written ahead, in records of their own.
const MaxTransactionBytes = 3 << 29

// IsHarmless reports whether the tables hold all that a gap took. A clean stop ends with a checkpoint.
func IsHarmless(gap *wal.Gap, checkpoint wal.Position, wasClean bool) bool {
	return gap.To <= checkpoint || wasClean && gap.From <= checkpoint && gap.To == wal.Unknown
}
