package psync

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"cairn/codec"
)

const maxInfoBytes = 1 << 20

// ErrLacksData is returned when the primary is not known to have all that Options.Keep names.
var ErrLacksData = errors.New("the primary may lack data that the copy has")

// Origin is where a copy's data came from. The zero value is not from any Redis.
type Origin struct {
	Position
	// Run names the primary's process, or is "".
	Run string
}

// lineage is what a primary says of its data. It is zero if the user may not ask.
type lineage struct {
	Origin
	// previous is where it left the history that it had before a promotion or a restart.
	previous Position
}

// leadsTo reports whether the primary's data has come from the copy's by commands. A process that
// has gone on running has lost nothing unasked, though it may have given its history another name.
func (o Origin) leadsTo(primary lineage) bool {
	return o.Run != "" && primary.Run == o.Run || primary.hasHad(o.Position)
}

// hasHad reports whether a position lies in the primary's past.
func (l lineage) hasHad(p Position) bool {
	reaches := func(own Position) bool { return p.ID != "" && own.ID == p.ID && own.Offset >= p.Offset }
	return reaches(l.Position) || reaches(l.previous)
}

func (l *link) askLineage() (lineage, error) {
	if err := l.send("INFO"); err != nil { // Redis 6.2 takes only one section's name.
		return lineage{}, LinkError{err}
	}
	line, err := l.line()
	if err != nil || line[0] == '-' {
		return lineage{}, err
	}
	length, ok := codec.ParseInt([]byte(line[1:]))
	if line[0] != '$' || !ok || length < 0 || length > maxInfoBytes {
		return lineage{}, LinkError{fmt.Errorf("the primary answered INFO with %.100q", line)}
	}
	text := make([]byte, length+2)
	if _, err := io.ReadFull(l.in, text); err != nil {
		return lineage{}, err
	}
	return parseLineage(string(text))
}

func parseLineage(info string) (lineage, error) {
	fields := map[string]string{}
	for line := range strings.Lines(info) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		fields[name] = value
	}
	if fields["loading"] == "1" { // It has yet to read its history's name.
		return lineage{}, LinkError{errors.New("the primary is loading its data")}
	}
	offset, _ := codec.ParseInt([]byte(fields["master_repl_offset"]))
	nextOffset, _ := codec.ParseInt([]byte(fields["second_repl_offset"]))
	return lineage{Origin{Position{fields["master_replid"], offset}, fields["run_id"]}, Position{fields["master_replid2"], nextOffset - 1}}, nil
}
