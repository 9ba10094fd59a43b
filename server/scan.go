package server

import (
	"bytes"
	"math"
	"strconv"

	"github.com/zeebo/xxh3"

	"cairn/codec"
	"cairn/server/reply"
)

// scan is the part that SCAN, HSCAN, SSCAN and ZSCAN share.
//
// Names come in order, so a scan could chase new ones for ever, and one whose cursor
// is forgotten starts over. To end all the same, it doubles its COUNT whenever it starts
// over, and whenever it has looked at as many names as there ever were at once.
type scan struct {
	scanState
	call    *call
	count   int
	pattern []byte // Nil matches everything.

	typeName []byte // SCAN's TYPE, or nil.
	noValues bool   // HSCAN's NOVALUES.

	start    reply.Mark
	elements int
}

// beginScan reads a cursor. Key is nil for a scan of the database.
func (c *call) beginScan(key, cursor []byte) (scan, error) {
	number, err := parseCursor(cursor)
	if err != nil {
		return scan{}, replyError("ERR invalid cursor")
	}
	state := c.server.cursors.load(xxh3.HashSeed(key, uint64(c.tx.DB())), number)
	return scan{scanState: state, call: c, count: 10, start: c.out.Mark()}, nil
}

// pace returns how many names this call is to look at, of the size that there are now.
func (s *scan) pace(size int) int {
	if s.largestSize = max(s.largestSize, size); s.looked > 0 && s.looked >= s.largestSize {
		s.doublings, s.looked = s.doublings+1, 0
	}
	count := math.MaxInt / 4 // All of them, with room to compute.
	if s.doublings < maxDoublings {
		count = s.count << s.doublings
	}
	s.looked += count
	return count
}

// parseCursor accepts what C's strtoull does, except a plain negative integer.
func parseCursor(cursor []byte) (uint64, error) {
	cursor, _, _ = bytes.Cut(cursor, []byte{0})
	if n, ok := codec.ParseInt(cursor); ok && n < 0 {
		return 0, strconv.ErrRange
	}
	digits, negative := bytes.CutPrefix(bytes.TrimLeft(cursor, " \t\n\v\f\r"), []byte("-"))
	if !negative {
		digits = bytes.TrimPrefix(digits, []byte("+"))
	}
	number, err := strconv.ParseUint(string(digits), 10, 64)
	if negative {
		number = -number
	}
	return number, err
}

func (s *scan) parseOptions(args [][]byte) error {
	name := s.call.command.name
	for ; len(args) > 0; args = args[1:] {
		option := args[0]
		if is(option, "NOVALUES") {
			if s.noValues = true; name != "hscan" {
				return replyError("ERR NOVALUES option can only be used in HSCAN")
			}
			continue
		}
		if args = args[1:]; len(args) == 0 {
			return errSyntax
		}
		switch value := args[0]; {
		case is(option, "COUNT"):
			count, err := parseInt(value)
			if err != nil {
				return err
			}
			if s.count = int(min(count, math.MaxInt32)); count < 1 {
				return errSyntax
			}
		case is(option, "MATCH"):
			s.pattern = patternOrNil(value)
		case is(option, "TYPE") && name == "scan":
			s.typeName = value
		default:
			return errSyntax
		}
	}
	return nil
}

// patternOrNil returns nil for "*", which unlike any other pattern matches the empty name.
func patternOrNil(pattern []byte) []byte {
	if string(pattern) == "*" {
		return nil
	}
	return pattern
}

// prefix is what every name that matches begins with.
func (s *scan) prefix() []byte { return codec.GlobPrefix(s.pattern) }

// offer replies with name if it matches. The caller may then add its value.
func (s *scan) offer(name []byte) bool {
	if s.pattern != nil && !codec.MatchGlob(s.pattern, name) {
		return false
	}
	s.add(name)
	return true
}

func (s *scan) add(element []byte) {
	s.call.out.Bulk(element)
	s.elements++
}

// finish puts the next cursor before the elements.
func (s *scan) finish(next []byte, more bool) error {
	var cursor uint64
	if more {
		first := s.from == nil && s.doublings == 0
		s.from = next
		cursor = s.call.server.cursors.save(s.scanState, first, s.call.server.config.Load().MaxMemory)
	}
	out, number := s.call.out, strconv.FormatUint(cursor, 10)
	out.Enclose(s.start, codec.Array, s.elements)
	out.InsertBulk(s.start, number)
	out.Enclose(s.start, codec.Array, 2)
	return nil
}
