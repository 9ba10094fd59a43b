package dump

import (
	"errors"

	"cairn/codec/rdb"
	"cairn/dump/obstacle"
	"cairn/storage"
	"cairn/types"
)

// keyState is what is known of the key that comes next in a file, or is being read.
type keyState struct {
	deadline           int64 // If timed.
	timed, hasMetadata bool
	inValue            bool
	// expired and leftOut each keep the key from being stored.
	expired, leftOut bool
}

func (l *fileLoader) key(valueType byte) {
	if !isValueType(valueType) { // What follows need not be a name.
		l.Fail(unknownTypeError(valueType))
	}
	l.keyName = l.String(l.keyName[:0])
	if l.Err() != nil {
		return
	}
	l.next.inValue, l.next.expired = true, l.next.timed && l.next.deadline < max(1, l.tx.ExpiryTime())
	if l.db >= l.store.Databases() {
		l.leaveOut(DatabaseObstacle(l.db, l.keyName, l.store.Databases(), l.store.Mode()))
	}
	if len(l.keyName) > storage.MaxNameBytes {
		l.leaveOut(KeyObstacle(ErrLongName, l.db, l.keyName))
	}
	empty := false
	if kind, err := kindToRead(&l.Decoder, valueType); err != nil {
		l.skipValue(valueType, err)
	} else if l.Err() == nil {
		empty = l.readValue(kind, valueType)
	}
	switch {
	case l.Err() != nil:
		return
	case l.next.expired || empty:
		l.Dropped++
	case !l.next.leftOut:
		l.Keys++
		if l.next.hasMetadata {
			l.tell(KeyObstacle(errKeyMetadata, l.db, l.keyName))
		}
	}
	if l.Err() == nil {
		l.next = keyState{}
	}
}

// readValue stores a value unless it is not wanted, and reports whether it had no live elements.
func (l *fileLoader) readValue(kind *types.Kind, valueType byte) (empty bool) {
	var key storage.Key
	if l.Discard || l.next.leftOut || len(l.keyName) > storage.MaxNameBytes {
		key = l.tx.Draft()
	} else if key = l.filler.Key(l.db, l.keyName); key.Exists() {
		l.Malformed("the key comes twice")
		return false
	}
	kind.RDB.Read(&l.Decoder, valueType, key)
	switch empty = !key.Exists(); {
	case l.Err() != nil || empty:
	case l.Discard || l.next.leftOut || l.next.expired:
		key.Delete()
	case l.next.timed:
		key.SetDeadline(l.next.deadline)
	}
	return empty
}

// skipValue takes the reason why a value has no Kind.
func (l *fileLoader) skipValue(valueType byte, reason error) {
	cause, isSound := errors.AsType[UnsupportedError](reason)
	skip := skipperOf(&l.Decoder, valueType)
	if !isSound || skip == nil {
		l.Fail(reason)
		return
	}
	l.leaveOut(KeyObstacle(cause, l.db, l.keyName))
	skip()
}

// tooLong hears of a string that cannot be held whole.
func (l *fileLoader) tooLong() error {
	if !l.next.inValue {
		return rdb.ErrTooLong
	}
	if o := KeyObstacle(ErrLongElement, l.db, l.keyName); !l.next.leftOut {
		if l.CommandsFollow {
			o.Remedy = obstacle.LeaveOutOfFile
		}
		l.leaveOut(o)
	}
	return nil
}

// leaveOut says nothing of a key that would be dropped anyway.
func (l *fileLoader) leaveOut(o obstacle.Obstacle) {
	if !l.next.expired {
		l.next.leftOut = true
		l.tell(o)
	}
}
