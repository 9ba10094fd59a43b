package dump

import (
	"bufio"
	"io"
	"math"

	"cairn/codec/rdb"
	"cairn/dump/obstacle"
	"cairn/storage"
	"cairn/types"
)

// Splitter turns an RDB file into a payload for each key, without a store and in little memory.
// It keeps what has expired, and passes over libraries of functions.
type Splitter struct {
	// Payload is written each value, in Redis's format whoever made the file. Key is then called, with 0 for no deadline.
	Payload io.Writer
	Key     func(db int, name []byte, deadline int64) error
	// Tell is as for a Loader.
	Tell obstacle.Listener
}

// Split reads a plain file, leaves in at the first byte after it, and returns what Summary.Aux has.
func (s Splitter) Split(in *bufio.Reader) (aux map[string]string, err error) {
	l := &fileLoader{Loader: Loader{Tell: s.Tell}, Decoder: types.Decoder{Reader: rdb.NewReader(in)}}
	l.Limit, l.Aux = MaxElementBytes, map[string]string{}
	header, out := l.Header(), rdb.NewWriter(s.Payload)
	l.Valkey = header.Valkey
	for !l.ended && l.Err() == nil {
		switch opcode := l.Uint8(); {
		case isValueType(opcode):
			s.key(l, opcode, out)
		case opcode == rdb.OpSelect:
			l.db = int(min(l.Length(), math.MaxInt32))
		case opcode == rdb.OpFunction:
			l.SkipString()
		default:
			l.record(opcode)
		}
	}
	return l.Aux, l.finish(header)
}

func (s Splitter) key(l *fileLoader, valueType byte, out *rdb.Writer) {
	l.keyName = l.String(l.keyName[:0])
	l.next.inValue = l.Err() == nil
	if len(l.keyName) > storage.MaxNameBytes {
		l.leaveOut(KeyObstacle(ErrLongName, l.db, l.keyName))
	}
	if l.next.leftOut {
		out = rdb.NewWriter(io.Discard)
	}
	out.Restart()
	out.Byte(valueType)
	var reason error
	l.Copy(out, func() { _, reason = kindToRead(&l.Decoder, valueType) }) // It reads a module's ID.
	switch {
	case reason != nil:
		l.skipValue(valueType, reason)
	case valueType == rdb.TypeModule:
		l.Copy(out, l.SkipModuleData)
	case valueType == rdb.TypeValkeyTimedHash && l.Valkey:
		rewriteValkeyHash(&l.Decoder, out)
	default:
		l.Copy(out, func() { l.SkipValue(valueType) })
	}
	if l.next.hasMetadata && !l.next.leftOut {
		l.tell(KeyObstacle(errKeyMetadata, l.db, l.keyName))
	}
	if l.next.timed {
		l.next.deadline = max(1, l.next.deadline)
	}
	if l.Err() == nil && !l.next.leftOut {
		l.Fail(out.Footer())
	}
	if l.Err() == nil && !l.next.leftOut {
		l.Fail(s.Key(l.db, l.keyName, l.next.deadline))
	}
	if l.Err() == nil {
		l.next = keyState{}
	}
}

// rewriteValkeyHash writes Redis's type of the same number, in which a field's deadline comes first.
func rewriteValkeyHash(d *types.Decoder, out *rdb.Writer) {
	const noDeadline, latestDeadline = -1, 1<<48 - 1
	fields := d.Length()
	for out.Length(fields); fields > 0 && d.Err() == nil; fields-- {
		d.Name, d.Text = d.String(d.Name[:0]), d.String(d.Text[:0])
		if deadline := d.Signed(8); deadline == noDeadline {
			out.Length(0)
		} else {
			out.Length(uint64(min(max(deadline, 1), latestDeadline)))
		}
		out.String(d.Name)
		out.String(d.Text)
	}
}
