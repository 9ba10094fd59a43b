package rdb

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const headerBytes = 9

// ErrChecksum is returned for a file whose content does not match its checksum.
var ErrChecksum = errors.New("the checksum is wrong")

// Header begins a file.
type Header struct {
	Version int
	Valkey  bool
}

// Header reads the start of a file, of any version.
func (r *Reader) Header() Header {
	r.summing = true
	digits, valkey := strings.CutPrefix(string(r.Fixed(headerBytes)), "VALKEY")
	digits, redis := strings.CutPrefix(digits, "REDIS")
	version, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || version == 0 || valkey == redis {
		r.Fail(Malformed("it does not begin as an RDB file does"))
	}
	return Header{int(version), valkey}
}

// End verifies what follows OpEnd. A bufio.Reader that was given to NewReader is
// left at the first byte after the file.
func (r *Reader) End(header Header) {
	if r.settle(); header.Version >= firstSummedVersion {
		want := r.sum
		if got := r.Uint64(); got != want && got != 0 {
			r.Fail(ErrChecksum)
		}
	}
	r.settle()
}

// Header begins a file of the writer's Version.
func (w *Writer) Header() {
	if w.Version == ValkeyVersion {
		w.Raw(fmt.Appendf(nil, "VALKEY%03d", w.Version))
	} else {
		w.Raw(fmt.Appendf(nil, "REDIS%04d", w.Version))
	}
}

// End ends a file.
func (w *Writer) End() error {
	w.Byte(OpEnd)
	return w.finish()
}
