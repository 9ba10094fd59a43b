// Package collection has what the families of collections share: scans, random picks, and pops that may block.
package collection

import (
	"math"
	"strconv"

	"github.com/zeebo/xxh3"

	"cairn/codec"
	"cairn/server/command"
	"cairn/server/cursor"
	"cairn/server/reply"
)

// Scan is the part that SCAN, HSCAN, SSCAN and ZSCAN share.
//
// Names come in order, so a scan could chase new ones for ever, and one whose cursor
// is forgotten starts over. To end all the same, it doubles its COUNT whenever it starts
// over, and whenever it has looked at as many names as there ever were at once.
type Scan struct {
	cursor.State
	call    *command.Call
	count   int
	pattern []byte // Nil matches everything.

	TypeName []byte // SCAN's TYPE, or nil.
	NoValues bool   // HSCAN's NOVALUES.

	start    reply.Mark
	elements int
}

// ScanOption is an option that only one of the scans has.
type ScanOption uint8

// SSCAN and ZSCAN take nothing more, SCAN takes TYPE, and HSCAN takes NOVALUES.
const (
	TakesNothingMore ScanOption = iota
	TakesType
	TakesNoValues
)

// BeginScan reads a cursor. Key is nil for a scan of the database.
func BeginScan(c *command.Call, key, cursor []byte) (Scan, error) {
	number, err := command.ParseUnsigned(cursor)
	if err != nil {
		return Scan{}, command.Error("ERR invalid cursor")
	}
	state := c.Cursors.Load(xxh3.HashSeed(key, uint64(c.Tx.DB())), number)
	return Scan{State: state, call: c, count: 10, start: c.Out.Mark()}, nil
}

// Pace returns how many names this call is to look at, of the size that there are now.
func (s *Scan) Pace(size int) int {
	s.LargestSize = max(s.LargestSize, size)
	if s.Looked > 0 && s.Looked >= s.LargestSize {
		s.Doublings, s.Looked = s.Doublings+1, 0
	}
	count := math.MaxInt / 4 // All of them, with room to compute.
	if s.Doublings < cursor.MaxDoublings {
		count = s.count << s.Doublings
	}
	s.Looked += count
	return count
}

// ParseOptions reads MATCH and COUNT, and the extra option of the command, if it has one.
func (s *Scan) ParseOptions(args [][]byte, extra ScanOption) error {
	for ; len(args) > 0; args = args[1:] {
		option := args[0]
		if command.Is(option, "NOVALUES") {
			s.NoValues = true
			if extra != TakesNoValues {
				return command.Error("ERR NOVALUES option can only be used in HSCAN")
			}
			continue
		}
		args = args[1:]
		if len(args) == 0 {
			return command.ErrSyntax
		}
		switch value := args[0]; {
		case command.Is(option, "COUNT"):
			count, err := command.ParseInt(value)
			if err != nil {
				return err
			}
			s.count = int(min(count, math.MaxInt32))
			if count < 1 {
				return command.ErrSyntax
			}
		case command.Is(option, "MATCH"):
			s.pattern = patternOrNil(value)
		case command.Is(option, "TYPE") && extra == TakesType:
			s.TypeName = value
		default:
			return command.ErrSyntax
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

// Prefix is what every name that matches begins with.
func (s *Scan) Prefix() []byte { return codec.GlobPrefix(s.pattern) }

// Offer replies with name if it matches. The caller may then add its value.
func (s *Scan) Offer(name []byte) bool {
	if s.pattern != nil && !codec.MatchGlob(s.pattern, name) {
		return false
	}
	s.Add(name)
	return true
}

// Add replies with an element, whether or not it matches.
func (s *Scan) Add(element []byte) {
	s.call.Out.Bulk(element)
	s.elements++
}

// Finish puts the next cursor before the elements.
func (s *Scan) Finish(next []byte, more bool) error {
	var cursor uint64
	if more {
		first := s.From == nil && s.Doublings == 0
		s.From = next
		cursor = s.call.Cursors.Save(s.State, first, s.call.Config().MaxMemory)
	}
	s.call.Out.EncloseWithCursor(s.start, 2, strconv.FormatUint(cursor, 10), s.elements)
	return nil
}

// ReplyMatching writes an array of the names that match a pattern, as one scan without a cursor.
// Names must visit at least all that begin with prefix.
func ReplyMatching(c *command.Call, pattern []byte, names func(prefix []byte, visit func(name []byte))) {
	s := Scan{call: c, pattern: patternOrNil(pattern), start: c.Out.Mark()}
	names(s.Prefix(), func(name []byte) { s.Offer(name) })
	c.Out.Enclose(s.start, codec.Array, s.elements)
}
