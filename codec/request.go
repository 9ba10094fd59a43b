// Package codec turns bytes into values and back: RESP, and numbers and patterns
// as Redis reads and writes them. It does no I/O.
package codec

import (
	"bytes"
	"errors"
	"fmt"
	"math"
)

// ProtocolError is a malformed request. The client is told, and then disconnected.
type ProtocolError string

func (e ProtocolError) Error() string { return "Protocol error: " + string(e) }

// ErrRequestTooLarge is returned for a request that passes Limits.RequestBytes.
var ErrRequestTooLarge = errors.New("the request is larger than client-query-buffer-limit")

// Limits bound a request.
type Limits struct {
	BulkBytes    int64
	RequestBytes int64
	// Unauthenticated allows only requests as small as a login.
	Unauthenticated bool
}

const (
	maxLineBytes            = 64 << 10
	maxUnauthenticatedArgs  = 10
	maxUnauthenticatedBytes = 16 << 10

	firstBufferBytes = 2 << 10
	// busyBufferBytes is what the buffer grows to for a client that keeps filling it.
	busyBufferBytes = 128 << 10
	// argOverheadBytes is the memory that an argument takes besides its bytes.
	argOverheadBytes = 40
	keptArgs         = 1024
)

// RequestParser splits a client's bytes into commands. It never reads an
// argument twice however the input is cut, and takes memory only for bytes that
// have arrived, never for a length that a client announces.
type RequestParser struct {
	buffer []byte
	start  int  // Of the request being read.
	at     int  // Of the first byte not yet understood.
	filled bool // The last read used all the room.

	missing int      // Arguments still to come in a multibulk request.
	bounds  []extent // Those read so far.
	bulk    int      // 1 + the length of the argument whose header has been read, or 0.
	args    [][]byte
}

// extent is relative to the request's start, which moves.
type extent struct{ from, to int }

// Room returns where to put more input. Report how much with Received.
// It invalidates the arguments returned so far.
func (p *RequestParser) Room() []byte {
	pending, size := p.buffer[p.start:], cap(p.buffer)
	switch {
	case len(pending) == size || p.filled && size < busyBufferBytes:
		size = max(firstBufferBytes, 2*size)
		if p.bulk > busyBufferBytes { // Do not double far past a large argument's end.
			size = min(size, p.at-p.start+p.bulk+busyBufferBytes)
		}
	case size > 8*busyBufferBytes && len(pending) == 0:
		size = busyBufferBytes
	}
	if size != cap(p.buffer) {
		p.buffer = append(make([]byte, 0, size), pending...)
		clear(p.args[:cap(p.args)])
	} else if p.start > 0 {
		p.buffer = append(p.buffer[:0], pending...)
	}
	p.start, p.at = 0, p.at-p.start
	if p.missing == 0 && cap(p.args) > keptArgs {
		p.args, p.bounds = nil, nil
	}
	return p.buffer[len(p.buffer):cap(p.buffer)]
}

// Received says that the first n bytes of Room have been filled.
func (p *RequestParser) Received(n int) {
	p.buffer = p.buffer[:len(p.buffer)+n]
	p.filled = len(p.buffer) == cap(p.buffer)
}

// Buffered is the size of the input that Next has not returned yet.
func (p *RequestParser) Buffered() int { return len(p.buffer) - p.start }

// Capacity is the size of the buffer.
func (p *RequestParser) Capacity() int { return cap(p.buffer) }

// Footprint is the memory that the buffer and the arguments of an unfinished request take.
func (p *RequestParser) Footprint() int { return cap(p.buffer) + argOverheadBytes*len(p.bounds) }

// Shrink gives up a buffer that has grown, if no input is in it or known to follow.
func (p *RequestParser) Shrink() {
	if p.Buffered() == 0 && !p.filled && cap(p.buffer) > 2*firstBufferBytes {
		*p = RequestParser{}
	}
}

// Next returns the next command, or nil if it has not all arrived. The
// arguments are valid until the next call of Next or Room.
func (p *RequestParser) Next(limits Limits) (args [][]byte, err error) {
	for more := true; more && len(args) == 0 && p.at < len(p.buffer); {
		if p.missing == 0 && p.buffer[p.start] != '*' {
			args, more, err = p.inline()
		} else {
			args, more, err = p.multibulk(limits)
		}
		if err == nil && int64(p.at-p.start+argOverheadBytes*len(args)) > limits.RequestBytes {
			return nil, ErrRequestTooLarge
		}
		if more {
			p.start = p.at
		}
	}
	if len(args) > 0 {
		return args, nil
	}
	if err == nil && int64(p.Buffered()+argOverheadBytes*len(p.bounds)) > limits.RequestBytes {
		err = ErrRequestTooLarge
	}
	return nil, err
}

func (p *RequestParser) inline() (args [][]byte, complete bool, err error) {
	end := bytes.IndexByte(p.buffer[p.at:], '\n')
	if complete = end >= 0; complete {
		p.at += end
	} else {
		p.at = len(p.buffer)
	}
	line := p.buffer[p.start:p.at]
	if len(line) > maxLineBytes {
		return nil, false, ProtocolError("too big inline request")
	}
	if !complete {
		return nil, false, nil
	}
	p.at++
	args, ok := SplitArgs(bytes.TrimSuffix(line, []byte("\r")))
	if !ok {
		return nil, false, ProtocolError("unbalanced quotes in request")
	}
	return args, true, nil
}

func (p *RequestParser) multibulk(limits Limits) (args [][]byte, complete bool, err error) {
	if p.missing == 0 {
		count, valid, complete, err := p.header("too big mbulk count string")
		switch {
		case !complete:
			return nil, false, err
		case !valid || count > math.MaxInt32:
			return nil, false, ProtocolError("invalid multibulk length")
		case count > maxUnauthenticatedArgs && limits.Unauthenticated:
			return nil, false, ProtocolError("unauthenticated multibulk length")
		case count <= 0:
			return nil, true, nil
		}
		p.missing = int(count)
	}
	for ; p.missing > 0; p.missing-- {
		if p.bulk == 0 {
			if complete, err := p.bulkHeader(limits); !complete {
				return nil, false, err
			}
		}
		if len(p.buffer)-p.at <= p.bulk {
			return nil, false, nil
		}
		p.bounds = append(p.bounds, extent{p.at - p.start, p.at - p.start + p.bulk - 1})
		p.at, p.bulk = p.at+p.bulk+1, 0
	}
	request := p.buffer[p.start:]
	p.args = p.args[:0]
	for _, e := range p.bounds {
		p.args = append(p.args, request[e.from:e.to:e.to])
	}
	p.bounds = p.bounds[:0]
	return p.args, true, nil
}

func (p *RequestParser) bulkHeader(limits Limits) (complete bool, err error) {
	at := p.at
	length, valid, complete, err := p.header("too big bulk count string")
	switch {
	case !complete:
		return false, err
	case p.buffer[at] != '$':
		return false, ProtocolError(fmt.Sprintf("expected '$', got '%s'", p.buffer[at:at+1]))
	case !valid || length < 0 || length > limits.BulkBytes:
		return false, ProtocolError("invalid bulk length")
	case length > maxUnauthenticatedBytes && limits.Unauthenticated:
		return false, ProtocolError("unauthenticated bulk length")
	}
	p.bulk = int(length) + 1
	return true, nil
}

// header reads a line made of a type byte and a number.
func (p *RequestParser) header(tooLong ProtocolError) (n int64, valid, complete bool, err error) {
	rest := p.buffer[p.at:]
	if len(rest) >= 5 && rest[0] != '\r' && rest[1]-'1' < 9 { // Nearly all have one or two digits.
		if n = int64(rest[1] - '0'); rest[2] == '\r' {
			p.at += 4
			return n, true, true, nil
		}
		if rest[2]-'0' <= 9 && rest[3] == '\r' {
			p.at += 5
			return 10*n + int64(rest[2]-'0'), true, true, nil
		}
	}
	end := bytes.IndexByte(rest, '\r')
	if end > maxLineBytes || end < 0 && len(rest) > maxLineBytes {
		return 0, false, false, tooLong
	}
	if end < 0 || end+1 == len(rest) {
		return 0, false, false, nil
	}
	p.at += end + 2
	n, valid = ParseInt(rest[min(1, end):end])
	return n, valid, true, nil
}
