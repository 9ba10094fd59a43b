package psync

import (
	"bytes"
	"fmt"
	"math"

	"cairn/codec"
)

const (
	// A batch is applied when it has so many commands or bytes, or nothing more has come.
	batchCommands, batchBytes = 256, 64 << 10
	// syncBytes of commands may be applied for one wait for the disk.
	syncBytes = 1 << 20
)

// A replica must take whatever its primary took.
var noLimits = codec.Limits{BulkBytes: math.MaxInt64 / 4, RequestBytes: math.MaxInt64}

// stream cuts what the primary sends into batches of whole transactions.
type stream struct {
	*link
	id     string
	parser codec.RequestParser
	// received is the offset of the parser's end, and applied that of the batch's start.
	received, applied int64
	inMulti, ackAsked bool

	batch []Command
	whole int      // How many of them come before an open transaction.
	args  [][]byte // The newest blocks that batch points into.
	text  []byte
}

func (s *stream) run() error {
	for {
		n, err := s.in.Read(s.parser.Room())
		if err != nil {
			return err
		}
		s.parser.Received(n)
		s.received += int64(n)
		if err := s.applyParsed(); err != nil {
			return err
		}
		idle := s.in.Buffered() == 0 && s.Progress.Spooled.Load() == 0
		if idle || s.ackAsked || s.applied-s.Progress.Durable.Load() >= syncBytes {
			if err := s.settle(); err != nil {
				return err
			}
		}
	}
}

func (s *stream) applyParsed() error {
	for {
		args, err := s.parser.Next(noLimits)
		if err != nil {
			return fmt.Errorf("after offset %d: %w", s.applied, err)
		} else if args == nil {
			return s.applyBatch()
		}
		command := Command{Offset: s.received - int64(s.parser.Buffered())}
		if command.Args, err = s.interpret(args); err != nil {
			return fmt.Errorf("at offset %d: %w", command.Offset, err)
		}
		command.Unfinished = s.inMulti
		full := !s.inMulti && (len(s.batch) >= batchCommands || command.Offset-s.applied >= batchBytes)
		if !full { // The last needs no copy, which matters if it is huge.
			command.Args = s.keep(command.Args)
		}
		if s.batch = append(s.batch, command); !s.inMulti {
			s.whole = len(s.batch)
		}
		if full {
			if err := s.applyBatch(); err != nil {
				return err
			}
		}
	}
}

// interpret returns nil for a command that is not the target's business.
func (s *stream) interpret(args [][]byte) ([][]byte, error) {
	is := func(i int, word string) bool {
		return i < len(args) && len(args[i]) == len(word) && bytes.EqualFold(args[i], []byte(word))
	}
	switch {
	case is(0, "MULTI"), is(0, "EXEC"):
		if is(0, "MULTI") == s.inMulti {
			return nil, fmt.Errorf("%s is out of place", args[0])
		}
		s.inMulti = !s.inMulti
	case is(0, "REPLCONF"):
		s.ackAsked = s.ackAsked || is(1, "GETACK")
	case !is(0, "PING"):
		return args, nil
	}
	return nil, nil
}

// keep copies arguments out of the parser.
func (s *stream) keep(args [][]byte) [][]byte {
	if args == nil {
		return nil
	}
	if len(args) > cap(s.args)-len(s.args) {
		s.args = make([][]byte, 0, max(len(args), 8*batchCommands))
	}
	first := len(s.args)
	for _, arg := range args {
		if len(arg) > cap(s.text)-len(s.text) {
			s.text = make([]byte, 0, max(len(arg), batchBytes))
		}
		at := len(s.text)
		s.text = append(s.text, arg...)
		s.args = append(s.args, s.text[at:len(s.text):len(s.text)])
	}
	return s.args[first:len(s.args):len(s.args)]
}

// applyBatch leaves a transaction whose end has not come.
func (s *stream) applyBatch() error {
	whole := s.whole
	if whole == 0 {
		return nil
	}
	if err := s.target.Apply(s.id, s.batch[:whole]); err != nil {
		return err
	}
	s.applied, s.whole = s.batch[whole-1].Offset, 0
	left := copy(s.batch, s.batch[whole:])
	clear(s.batch[left:])
	if s.batch = s.batch[:left]; left > 0 {
		return nil
	}
	clear(s.args)
	s.args, s.text = s.args[:0], s.text[:0]
	if cap(s.text) > batchBytes || cap(s.args) > 8*batchCommands || cap(s.batch) > 2*batchCommands {
		s.batch, s.args, s.text = nil, nil, nil
	}
	return nil
}

// settle makes what was applied durable, and only then lets it be acknowledged.
func (s *stream) settle() error {
	if s.applied != s.Progress.Durable.Load() {
		if err := s.target.Sync(); err != nil {
			return err
		}
		s.Progress.Durable.Store(s.applied)
	}
	if s.spool.hasEnded() {
		s.Report(Draining)
	} else {
		s.Report(Streaming)
	}
	if s.ackAsked {
		s.ackAsked = false
		s.acknowledgeNow()
	}
	return nil
}
