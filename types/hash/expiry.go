package hash

import (
	"bytes"
	"encoding/binary"

	"cairn/storage"
	"cairn/storage/tree"
	"cairn/types"
	"cairn/types/collection"
)

const (
	// eventFieldsExpired is raised when stale fields are removed.
	eventFieldsExpired = "hexpired"

	deadlineBytes = 8
	// sweptFields bounds one visit of the sweeper, and so a client's wait for the key.
	sweptFields = 128
)

// deadlines maps each field that has a deadline to that Unix millisecond, big-endian.
func (h Hash) deadlines() tree.Tree { return h.key.Tree(deadlinesTree) }

// schedule has keys of a deadline followed by its field, and no values.
func (h Hash) schedule() tree.Tree { return h.key.Tree(scheduleTree) }

// scheduleKeyRoom holds the schedule's key of a usual field on the stack.
type scheduleKeyRoom [128]byte

func appendScheduleKey(dst []byte, deadline int64, field []byte) []byte {
	return append(binary.BigEndian.AppendUint64(dst, uint64(deadline)), field...)
}

func decodeDeadline(encoded []byte) int64 { return int64(binary.BigEndian.Uint64(encoded)) }

// HasDeadlines reports whether any stored field has a deadline.
func (h Hash) HasDeadlines() bool { return h.deadlines().Len() > 0 }

// Deadline is when a field that exists expires, in Unix milliseconds, or 0 for never.
func (h Hash) Deadline(field []byte) int64 {
	if !h.HasDeadlines() {
		return 0
	}
	encoded, found := h.deadlines().Get(field)
	if !found {
		return 0
	}
	return decodeDeadline(encoded)
}

// isStale lets a field last through its deadline's own millisecond, as a key does.
func (h Hash) isStale(field []byte) bool {
	deadline := h.Deadline(field)
	return deadline != 0 && deadline < h.key.Tx().ExpiryTime()
}

func (h Hash) staleCount() int {
	if !h.HasDeadlines() {
		return 0
	}
	var room [deadlineBytes]byte
	count, _ := h.schedule().Rank(appendScheduleKey(room[:0], h.key.Tx().ExpiryTime(), nil))
	return count
}

// SetDeadline makes a field that exists expire after a positive Unix millisecond.
func (h Hash) SetDeadline(field []byte, deadline int64) {
	var room scheduleKeyRoom
	if old := h.Deadline(field); old != 0 {
		h.schedule().Delete(appendScheduleKey(room[:0], old, field))
	}
	key := appendScheduleKey(room[:0], deadline, field)
	h.deadlines().Put(field, key[:deadlineBytes])
	h.schedule().Put(key, nil)
	h.key.Remind(deadline)
	h.key.NotePart("hexpire", field)
}

// ExpireAt gives a field that exists a deadline, or deletes it if that has come.
// It chooses the event.
func (h Hash) ExpireAt(field []byte, deadline int64) (deleted bool) {
	if !types.HasCome(h.key, deadline) {
		h.key.Tx().SetEvent("hexpire")
		h.SetDeadline(field, deadline)
		return false
	}
	h.key.Tx().SetEvent("hdel")
	h.key.RaiseExpired("hdel", 1)
	h.echoRemoval(field)
	h.remove(field)
	h.deleteIfDead()
	return true
}

// echoRemoval is for a field that goes because its deadline has come, which a replica cannot tell.
func (h Hash) echoRemoval(field []byte) { h.key.Echo("HDEL").Arg(field).End() }

// Persist removes the deadline of a field that exists, and reports whether it had one.
func (h Hash) Persist(field []byte) bool {
	deadline := h.Deadline(field)
	if deadline == 0 {
		return false
	}
	var room scheduleKeyRoom
	h.schedule().Delete(appendScheduleKey(room[:0], deadline, field))
	h.deadlines().Delete(field)
	h.key.NotePart("hpersist", field)
	return true
}

// Lookup is Get for a client's read of one field. As in Redis, that deletes it if it is stale.
func (h Hash) Lookup(field []byte) (value []byte, found bool) {
	if value, found = h.Get(field); !found {
		h.DropIfStale(field)
	}
	return value, found
}

// DropIfStale deletes a field whose deadline has passed.
func (h Hash) DropIfStale(field []byte) {
	if !h.isStale(field) {
		return
	}
	kept := bytes.Clone(field)
	h.key.Tidy(func(key storage.Key) {
		if h := (Hash{key}); key.Type() == Type && h.isStale(kept) {
			key.Tx().SetEvent(eventFieldsExpired)
			key.RaiseExpired(eventFieldsExpired, 1)
			h.echoRemoval(kept)
			h.remove(kept)
			collection.DeleteIfEmpty(key)
		}
	})
}

// DropStale deletes as many stale fields as one visit of the sweeper does.
func (h Hash) DropStale() {
	if h.staleCount() == 0 {
		return
	}
	h.key.Tidy(func(key storage.Key) {
		if key.Type() == Type {
			sweep(key)
		}
	})
}

// deleteIfDead deletes, in constant time, a key that has no fields but stale ones.
func (h Hash) deleteIfDead() bool {
	if h.Len() > 0 {
		return false
	}
	if stale := h.table().Len(); stale > 0 {
		h.key.RaiseExpired(eventFieldsExpired, stale)
		h.key.Echo("DEL").End()
		for rank := 0; rank < min(stale, sweptFields) && h.key.NotesParts(); rank++ {
			h.key.NotePart(eventFieldsExpired, h.schedule().At(rank).Key[deadlineBytes:])
		}
	}
	return h.key.Delete()
}

func sweep(key storage.Key) (next int64) {
	h := Hash{key}
	// One event names only so many fields.
	if (!key.NotesParts() || h.table().Len() <= sweptFields) && h.deleteIfDead() {
		return 0
	}
	if due := min(h.staleCount(), sweptFields); due > 0 {
		key.Tx().SetEvent(eventFieldsExpired)
		key.RaiseExpired(eventFieldsExpired, due)
		var field []byte
		removal := key.Echo("HDEL")
		for rank := range due {
			field = append(field[:0], h.schedule().At(rank).Key[deadlineBytes:]...)
			h.deadlines().Delete(field)
			h.table().Delete(field)
			key.NotePart(eventFieldsExpired, field)
			removal.Item(field)
		}
		removal.End()
		h.schedule().RemoveRange(0, due)
	}
	if !h.HasDeadlines() {
		return 0
	}
	return decodeDeadline(h.schedule().At(0).Key)
}

// nextDeadline is the earliest deadline of a field that exists, or 0 if none has one.
func (h Hash) nextDeadline() int64 {
	if stale := h.staleCount(); stale < h.schedule().Len() {
		return decodeDeadline(h.schedule().At(stale).Key)
	}
	return 0
}
