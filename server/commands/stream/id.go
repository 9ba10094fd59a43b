package stream

import (
	"bytes"
	"math"

	"cairn/server/command"
	"cairn/types/stream"
)

const errID command.Error = "ERR Invalid stream ID specified as stream command argument"

// parseIDOr reads an ID whose sequence number may be left out.
func parseIDOr(arg []byte, sequence uint64) (stream.ID, error) {
	const maxBytes = 127
	text, _, _ := bytes.Cut(arg, []byte{0})
	first, second, both := bytes.Cut(text, []byte("-"))
	millis, err := command.ParseUnsigned(first) // Redis reads both as it does a cursor.
	if err == nil && both {
		sequence, err = command.ParseUnsigned(second)
	}
	if err != nil || len(arg) > maxBytes {
		return stream.ID{}, errID
	}
	return stream.ID{Millis: millis, Sequence: sequence}, nil
}

func parseID(arg []byte) (stream.ID, error) { return parseIDOr(arg, 0) }

// parseIDOrEnd also takes - and + for the first and last possible ID.
func parseIDOrEnd(arg []byte, sequence uint64) (stream.ID, error) {
	switch string(arg) {
	case "-":
		return stream.ID{}, nil
	case "+":
		return stream.MaxID, nil
	}
	return parseIDOr(arg, sequence)
}

func parseNewID(arg []byte) (id stream.NewID, err error) {
	if string(arg) == "*" {
		return stream.NewID{AnyMillis: true, AnySequence: true}, nil
	}
	if millis, sequence, _ := bytes.Cut(arg, []byte("-")); string(sequence) == "*" {
		arg, id.AnySequence = millis, true
	}
	id.ID, err = parseID(arg)
	return id, err
}

// parseIDBound reads an end of an interval. After "(" it steps inward.
func parseIDBound(arg []byte, sequence uint64, inward func(stream.ID) (stream.ID, bool), empty error) (stream.ID, error) {
	if len(arg) < 2 || arg[0] != '(' {
		return parseIDOrEnd(arg, sequence)
	}
	id, err := parseIDOr(arg[1:], sequence)
	id, exists := inward(id)
	if err == nil && !exists {
		err = empty
	}
	return id, err
}

func parseStartID(arg []byte) (stream.ID, error) {
	return parseIDBound(arg, 0, stream.ID.Next, command.Error("ERR invalid start ID for the interval"))
}

func parseIDInterval(start, end []byte) (low, high stream.ID, err error) {
	if low, err = parseStartID(start); err == nil {
		high, err = parseIDBound(end, math.MaxUint64, stream.ID.Previous, command.Error("ERR invalid end ID for the interval"))
	}
	return low, high, err
}

// countIDs calls act with each ID, and replies how often it reported true.
func countIDs(c *command.Call, args [][]byte, act func(stream.ID) bool) error {
	n := 0
	for _, arg := range args {
		id, err := parseID(arg)
		if err != nil {
			return err
		}
		if act(id) {
			n++
		}
	}
	c.Out.Int(n)
	return nil
}

func replyID(c *command.Call, id stream.ID) {
	var room [41]byte
	c.Out.BulkString(string(id.Append(room[:0]))) // Bulk would move room to the heap.
}

func entryWriter(c *command.Call) func(stream.Entry) {
	return func(entry stream.Entry) { beginEntry(c, entry, 0) }
}

// beginEntry writes an entry, to which so many more elements will be added.
func beginEntry(c *command.Call, entry stream.Entry, more int) {
	c.Out.Array(2 + more)
	replyID(c, entry.ID)
	if entry.Len() == 0 {
		c.Out.NullArray()
		return
	}
	c.Out.Array(entry.Len())
	for text := range entry.Strings {
		c.Out.Bulk(text)
	}
}

// countOrAll is for a COUNT at which 0 or less means no limit.
func countOrAll(count int64) int {
	if count <= 0 {
		return math.MaxInt
	}
	return int(count)
}
