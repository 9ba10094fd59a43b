package obstacle

import (
	"bufio"
	"bytes"
	"errors"
	"hash/maphash"
	"io"
	"strconv"

	"cairn/codec"
)

// ListFile is the name of the list of what a move has left out, in the directory of the data.
const ListFile = "left-out.txt"

// rememberedLines bounds the memory by which a list knows what it has already.
const rememberedLines = 200_000

const incompleteLine = "# Commands have touched more keys than can be listed here. `cairn inspect --list` lists all that Redis has now.\n"

var seed = maphash.MakeSeed()

// List writes a line for each obstacle: its subject, its database or "-", its name in quotes,
// and its cause, with tabs between them. A failure to write is returned by Flush.
type List struct {
	out        *bufio.Writer
	line       []byte
	known      map[uint64]struct{} // Hashes of lines without their cause.
	incomplete bool
}

// NewList returns a list that adds to out.
func NewList(out io.Writer) *List {
	return &List{out: bufio.NewWriter(out), known: map[uint64]struct{}{}}
}

// Recall reads what the list had before, so that Add does not repeat it.
func (l *List) Recall(earlier io.Reader) error {
	for in := bufio.NewReader(earlier); ; {
		line, err := in.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			if len(line) > 0 { // A crash has cut it short.
				return l.out.WriteByte('\n')
			}
			return nil
		} else if err != nil {
			return err
		}
		l.incomplete = l.incomplete || string(line) == incompleteLine
		l.remember(line)
	}
}

// Add lists an obstacle, and reports whether it did. It passes over one that MayRepeat if the list has its
// subject. Once the list is too long to tell, it says so in a line, and takes no more of those.
func (l *List) Add(o Obstacle) bool {
	l.format(o)
	switch _, known := l.known[identity(l.line)]; {
	case !o.MayRepeat:
	case known || l.incomplete:
		return false
	case len(l.known) == rememberedLines:
		l.incomplete = true
		_, _ = l.out.WriteString(incompleteLine)
		return false
	}
	l.remember(l.line)
	_, _ = l.out.Write(l.line)
	return true
}

// Flush writes what has been added.
func (l *List) Flush() error { return l.out.Flush() }

func (l *List) format(o Obstacle) {
	line := append(append(l.line[:0], o.Subject...), '\t')
	if o.Subject == Key {
		line = strconv.AppendInt(line, int64(o.DB), 10)
	} else {
		line = append(line, '-')
	}
	line = append(codec.AppendRepr(append(line, '\t'), o.Name), '\t')
	l.line = append(append(line, o.Cause...), '\n')
}

func (l *List) remember(line []byte) {
	if len(l.known) < rememberedLines {
		l.known[identity(line)] = struct{}{}
	}
}

func identity(line []byte) uint64 {
	return maphash.Bytes(seed, line[:bytes.LastIndexByte(line, '\t')+1])
}
