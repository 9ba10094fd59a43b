package oplog

import (
	"bufio"
	"encoding/binary"
	"io"
	"math"

	"cairn/storage/catalog"
	"cairn/storage/fault"
	"cairn/storage/wal"
)

// opFields lists what follows each operation: a record, a number, bytes, or a list of bytes after its length.
var opFields = [...]string{
	Put: "rb", Delete: "rb", Create: "rb", Move: "rbr", Splice: "rnnb", SpliceNode: "rnnnb", Drop: "bb",
	Count: "nnnn", Bind: "nn", History: "b", Event: "rnb", Detail: "nnl", Message: "nbb", Retain: "bbl", Raise: "n",
	Member: "nnnnbn",
}

// maxHistoryIDBytes bounds the one field that a LogCheck keeps.
const maxHistoryIDBytes = 256

// Check follows a log that has left its store. It needs neither the data nor the memory for a whole record.
type Check struct {
	place  catalog.Place
	recent logWindow
	in     bufio.Reader
	left   uint64 // Of the record that is being read.
}

// NewCheck begins at a place.
func NewCheck(from catalog.Place) *Check { return &Check{place: from} }

// Continue reads the next records, and requires that they decode and lead to a place. It
// compares a fingerprint if there is one, and it has seen enough of the log. What is wrong with
// the records is an ErrCorrupt. After any error the LogCheck is of no more use.
func (c *Check) Continue(records io.Reader, to catalog.Place, fingerprint string) error {
	c.in.Reset(io.TeeReader(records, &c.recent))
	return fault.Catch(func() error {
		for {
			if _, err := c.in.Peek(1); err == io.EOF { //nolint:errorlint // A wrapped one is a broken connection, not the log's end.
				break
			} else if err != nil {
				return err
			}
			c.record()
		}
		if c.place != to {
			return fault.Corruptf("the log leads to %s, not to %s", c.place, to)
		}
		if fingerprint != "" && len(c.recent) == FingerprintBytes && Fingerprint(c.recent) != fingerprint {
			return fault.Corruptf("the log before %s is another than it should be", to)
		}
		return nil
	})
}

func (c *Check) record() {
	c.left = math.MaxUint64
	c.left = c.number()
	if c.left > MaxRecordBytes {
		c.fail("has a bad length")
	}
	c.number() // The time.
	c.number() // The next unused id.
	for named := uint64(0); c.left > 0; {
		op := c.byte()
		if int(op) >= len(opFields) || opFields[op] == "" {
			c.fail("has an unknown operation")
		}
		if op == History {
			c.place.History = c.historyID()
			continue
		}
		for _, field := range opFields[op] {
			switch n := c.number(); {
			case field == 'b':
				c.skip(n)
			case field == 'l':
				for range n {
					c.skip(c.number())
				}
			case field == 'r' && n == 0:
				c.skip(c.number())
				named++
			case field == 'r' && n > named:
				c.fail("refers to a key that it has not named")
			}
		}
	}
}

func (c *Check) historyID() string {
	id := make([]byte, min(c.number(), maxHistoryIDBytes))
	for i := range id {
		id[i] = c.byte()
	}
	return string(id)
}

func (c *Check) number() (n uint64) {
	for i := range binary.MaxVarintLen64 {
		b := c.byte()
		n |= uint64(b&0x7f) << (7 * i)
		if b < 0x80 {
			return n
		}
	}
	c.fail("has a bad number")
	return 0
}

func (c *Check) byte() byte {
	c.advance(1)
	b, err := c.in.ReadByte()
	c.require(err)
	return b
}

func (c *Check) skip(bytes uint64) {
	c.advance(bytes)
	_, err := c.in.Discard(int(bytes))
	c.require(err)
}

func (c *Check) advance(bytes uint64) {
	if bytes > c.left {
		c.fail("ends early")
	}
	c.left -= bytes
	c.place.Position += wal.Position(bytes)
}

func (c *Check) require(err error) {
	if err == io.EOF { //nolint:errorlint // As in Continue.
		c.fail("is cut short")
	}
	fault.Must(err)
}

func (c *Check) fail(how string) {
	fault.Must(fault.Corruptf("the log record around position %d %s", c.place.Position, how))
}

// logWindow keeps as much of what was last written to it as a fingerprint covers.
type logWindow []byte

func (w *logWindow) Write(p []byte) (int, error) {
	last := p[max(0, len(p)-FingerprintBytes):]
	kept := (*w)[max(0, len(*w)+len(last)-FingerprintBytes):]
	*w = append(append((*w)[:0], kept...), last...)
	return len(p), nil
}
