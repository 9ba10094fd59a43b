package storage

import (
	"encoding/binary"
	"math"
	"slices"

	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/node"
	"cairn/storage/oplog"
)

const maxOpOverheadBytes = 2 + 5*binary.MaxVarintLen32

// Each edit below is first written to the log record and then applied from there.
// So its input may alias the value that it changes.

func (tx *Tx) beginOp(op byte, e *entry) {
	tx.ops = append(tx.ops, op)
	tx.nameRecord(e)
}

// nameRecord logs a record's key the first time, and its number after that.
func (tx *Tx) nameRecord(e *entry) {
	if e.ref != 0 {
		tx.ops = format.AppendNumber(tx.ops, e.ref)
		return
	}
	tx.ops = format.AppendBytes(append(tx.ops, 0), e.key)
	tx.refs++
	e.ref = tx.refs
}

// logEdit logs an operation with its numbers and the payload made of head and
// body, and returns a copy of that payload.
func (tx *Tx) logEdit(op byte, e *entry, head, body []byte, numbers ...int) []byte {
	payload := tx.logRoom(op, e, len(head)+len(body), numbers...)
	copy(payload[copy(payload, head):], body)
	return payload
}

// logRoom logs an operation with its numbers, and returns the room for its payload, which the caller fills.
func (tx *Tx) logRoom(op byte, e *entry, size int, numbers ...int) []byte {
	tx.saveForUndo(e)
	if e.draft {
		return make([]byte, size)
	}
	if len(tx.ops)+size > oplog.MaxTransactionBytes {
		fault.Must(ErrTooLarge)
	}
	if e.key[0] == format.TagPage {
		tx.large.pageBytes += size + format.PageKeyBytes
		if !e.written {
			tx.large.pageBytes += len(e.value) + entryOverheadBytes
		}
	} else if !e.owned && (op == oplog.Splice || op == oplog.SpliceNode) {
		tx.copiedBytes += len(e.value)
	}
	if room := size + len(e.key) + maxOpOverheadBytes; room > cap(tx.ops)-len(tx.ops) {
		tx.ops = slices.Grow(tx.ops, max(room, len(tx.ops))) // Doubles, where append would creep.
	}
	tx.beginOp(op, e)
	for _, n := range numbers {
		tx.ops = format.AppendNumber(tx.ops, n)
	}
	tx.ops = format.AppendNumber(tx.ops, size)
	tx.ops = slices.Grow(tx.ops, size)[:len(tx.ops)+size]
	return tx.ops[len(tx.ops)-size : len(tx.ops) : len(tx.ops)]
}

// put tells replicas which records are new, as they would have to look.
func (tx *Tx) put(e *entry, head, body []byte) {
	op := oplog.Put
	if e.absent {
		op = oplog.Create
	}
	e.replace(tx.logEdit(op, e, head, body), true)
}

// move gives the value of a loaded entry to one that is new, and deletes the first.
func (tx *Tx) move(from, to *entry) {
	tx.saveForUndo(from)
	to.absent = true
	tx.logEdit(oplog.Move, to, nil, nil)
	tx.nameRecord(from)
	tx.large.pageBytes += len(from.value) + entryOverheadBytes
	to.takeFrom(from)
}

func (e *entry) takeFrom(from *entry) {
	e.replace(from.value, true)
	e.own()
	from.replace(nil, false)
}

func (tx *Tx) delete(e *entry) {
	tx.logEdit(oplog.Delete, e, nil, nil)
	e.replace(nil, false)
}

// splice replaces remove bytes at offset at of a loaded entry with insert.
func (tx *Tx) splice(e *entry, at, remove int, insert []byte) {
	e.splice(at, remove, tx.logEdit(oplog.Splice, e, nil, insert, at, remove))
}

// spliceNode replaces remove items from index on, in the node at offset at, with
// item, or with nothing if that is empty.
func (tx *Tx) spliceNode(e *entry, at, index, remove int, item []byte) {
	e.spliceNode(at, index, remove, tx.logEdit(oplog.SpliceNode, e, nil, item, at, index, remove))
}

// overwrite writes data at offset at, first padding the value with zeros if it
// is too short. It logs only the bytes that differ.
func (tx *Tx) overwrite(e *entry, at int, data []byte) {
	if old := e.value; at+len(data) <= len(old) {
		for len(data) > 0 && data[0] == old[at] {
			at, data = at+1, data[1:]
		}
		for len(data) > 0 && data[len(data)-1] == old[at+len(data)-1] {
			data = data[:len(data)-1]
		}
		if len(data) == 0 {
			return
		}
	}
	tx.splice(e, at, len(data), data)
}

func (e *entry) splice(at, remove int, insert []byte) {
	e.own()
	from, to := min(at, len(e.value)), at+remove
	if remove != len(insert) {
		to = math.MaxInt
	}
	e.edited(oplog.SpliceBytes(e.value, at, remove, insert), from, to)
}

func (e *entry) spliceNode(at, index, remove int, item []byte) {
	e.own()
	e.edited(node.Splice(e.value, at, index, remove, item), at, math.MaxInt)
}
