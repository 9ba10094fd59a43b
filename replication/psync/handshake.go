package psync

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/redcon"

	"cairn/codec"
)

const (
	idBytes = 40
	// valkeyVersion is the newest Valkey whose snapshots can be loaded. Unless it is
	// told so, Valkey writes an older format, and fails on data that does not fit that.
	valkeyVersion = "9.1.0"
)

// answer is how the primary goes on: from a position, and with a snapshot of it if full.
type answer struct {
	Position
	full bool
}

func (l *link) handshake() (answer, error) {
	if _, err := l.ask("REPLCONF", "listening-port", strconv.Itoa(l.ListeningPort), "capa", "eof", "capa", "psync2"); err != nil {
		return answer{}, err
	}
	if _, err := l.ask("REPLCONF", "version", valkeyVersion); err != nil && !errors.Is(err, errRefused) { // Redis does not know it.
		return answer{}, err
	}
	primary, err := l.askLineage()
	if err != nil {
		return answer{}, err
	}
	// Where only PSYNC tells, it is not asked twice, since it has the primary make a snapshot.
	told := primary.ID != ""
	if l.Keep != nil && (told && !l.Keep.leadsTo(primary) || !told && l.Progress.refused) {
		return answer{}, ErrLacksData
	}
	if slices.ContainsFunc(l.Ahead, func(p Position) bool { return !primary.hasHad(p) }) {
		l.From = Position{}
	}
	a, err := l.askToSync()
	if err != nil {
		return answer{}, err
	}
	if l.Progress.refused = l.Keep != nil && !told && a.full && !l.Keep.leadsTo(lineage{Origin: Origin{Position: a.Position}}); l.Progress.refused {
		return answer{}, ErrLacksData
	}
	l.Progress.Run.Store(&primary.Run)
	return a, nil
}

func (l *link) askToSync() (answer, error) {
	id, next := "?", int64(-1)
	if l.From.ID != "" {
		id, next = l.From.ID, l.From.Offset+1
	}
	status, err := l.ask("PSYNC", id, strconv.FormatInt(next, 10))
	if err != nil {
		return answer{}, err
	}
	return parseAnswer(status, l.From)
}

func parseAnswer(status string, from Position) (answer, error) {
	switch words := strings.Split(status, " "); {
	case words[0] == "FULLRESYNC" && len(words) == 3 && isID(words[1]):
		if offset, ok := codec.ParseInt([]byte(words[2])); ok && offset >= 0 {
			return answer{Position{words[1], offset}, true}, nil
		}
	case words[0] != "CONTINUE" || from.ID == "":
	case len(words) == 1:
		return answer{Position: from}, nil
	case len(words) == 2 && isID(words[1]):
		return answer{Position: Position{words[1], from.Offset}}, nil
	}
	return answer{}, LinkError{fmt.Errorf("the primary answered PSYNC with %.100q", status)}
}

func isID(word string) bool {
	_, err := hex.DecodeString(word)
	return err == nil && len(word) == idBytes
}

var (
	errRefused = errors.New("the primary refused")
	// ErrForbidden is wrapped by the LinkError for a refusal that lasts until the primary's settings are changed.
	ErrForbidden = fmt.Errorf("%w", errRefused)
)

// ask returns the status with which the primary answers a command.
func (l *link) ask(args ...string) (string, error) {
	if err := l.send(args...); err != nil {
		return "", LinkError{err}
	}
	line, err := l.line()
	if err != nil {
		return "", err
	}
	status, ok := strings.CutPrefix(line, "+")
	if ok {
		return status, nil
	}
	refusal := errRefused
	if strings.HasPrefix(line, "-NOPERM") || strings.HasPrefix(line, "-ERR unknown command") {
		refusal = ErrForbidden
	}
	return "", LinkError{fmt.Errorf("%w %s: %.200q", refusal, args[0], line)}
}

func (l *link) send(args ...string) error {
	request := redcon.AppendArray(nil, len(args))
	for _, arg := range args {
		request = redcon.AppendBulkString(request, arg)
	}
	deadlineErr := l.conn.SetWriteDeadline(time.Now().Add(l.WriteTimeout))
	_, err := l.conn.Write(request)
	return cmp.Or(deadlineErr, err)
}

// line passes over the empty lines by which a primary shows that it is still preparing a snapshot.
func (l *link) line() (string, error) {
	for {
		line, err := l.in.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			return "", LinkError{errors.New("the primary sent a line without an end")}
		}
		if line = bytes.TrimRight(line, "\r\n"); err != nil || len(line) > 0 {
			return string(line), err
		}
	}
}
