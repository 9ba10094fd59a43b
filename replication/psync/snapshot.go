package psync

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"cairn/codec"
)

const endMarkBytes = 40

// Snapshot is an RDB file that the primary is sending.
type Snapshot struct {
	// Position is where the commands after it begin.
	Position Position
	// In goes on past the file, whose end only its format tells. Read no further.
	In *bufio.Reader

	link *link
	// A file from the primary's disk ends at a known count of the link's bytes.
	// One that was written straight to the socket is followed by a mark.
	end  int64
	mark string
}

func (l *link) load(at Position) error {
	l.Report(Loading)
	line, err := l.line()
	if err != nil {
		return err
	}
	s := &Snapshot{Position: at, In: l.in, link: l}
	mark, marked := strings.CutPrefix(line, "$EOF:")
	switch length, sized := codec.ParseInt([]byte(line[1:])); {
	case marked && len(mark) == endMarkBytes:
		s.mark = mark
	case line[0] == '$' && sized && length > 0:
		s.end = l.consumed() + length
	default:
		return LinkError{fmt.Errorf("the primary sent %.200q in place of a snapshot", line)}
	}
	return l.target.Load(s)
}

func (l *link) consumed() int64 { return l.spool.taken - int64(l.in.Buffered()) }

// End must be called once the file has been read. It fails if the primary ended it elsewhere.
func (s *Snapshot) End() error {
	if s.mark == "" && s.link.consumed() != s.end {
		return LinkError{errors.New("the snapshot does not have the length that the primary gave")}
	}
	mark := make([]byte, len(s.mark))
	if _, err := io.ReadFull(s.In, mark); err != nil {
		return err
	}
	if string(mark) != s.mark {
		return LinkError{errors.New("the snapshot is not followed by its mark")}
	}
	return nil
}
