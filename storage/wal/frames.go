package wal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// searchBytes is how much of a segment is searched at a time for the next frame.
const searchBytes = 64 << 10

type frame struct {
	offset        int64
	start, synced Position
	payload       []byte
}

func (f frame) end() Position { return f.start + Position(len(f.payload)) }

func (f frame) endOffset() int64 { return f.offset + frameHeaderBytes + int64(len(f.payload)) }

// frameReader finds the frames of one segment. A frame's payload is valid until the next call.
type frameReader struct {
	file    vfs.File
	segment segment
	buffer  []byte
	// pastEnd says that the last frameAt failed for lack of file, and unreadable that the disk refused it.
	pastEnd, unreadable bool
}

// read gives zeros for what is cut off or unreadable, which no checksum passes.
func (r *frameReader) read(b []byte, offset int64) error {
	n, err := r.file.ReadAt(b, offset)
	if unreadable := errors.Is(err, syscall.EIO); unreadable || errors.Is(err, io.EOF) {
		clear(b[n:])
		r.unreadable = r.unreadable || unreadable
		return nil
	}
	return err
}

// frameAt reports false where no whole, intact frame of this segment stands.
func (r *frameReader) frameAt(offset int64) (frame, bool, error) {
	room := r.segment.bytes - offset - frameHeaderBytes
	if r.pastEnd, r.unreadable = room < 0, false; r.pastEnd {
		return frame{}, false, nil
	}
	var header [frameHeaderBytes]byte
	if err := r.read(header[:], offset); err != nil {
		return frame{}, false, err
	}
	le := binary.LittleEndian
	length := le.Uint64(header[lengthAt:])
	if le.Uint64(header[:]) != r.segment.salt || length == 0 {
		return frame{}, false, nil
	}
	if r.pastEnd = length > uint64(room); r.pastEnd {
		return frame{}, false, nil
	}
	r.buffer = slices.Grow(r.buffer[:0], int(length))[:length]
	if err := r.read(r.buffer, offset+frameHeaderBytes); err != nil {
		return frame{}, false, err
	}
	sum := crc32.Update(crc32.Checksum(header[lengthAt:], castagnoli), castagnoli, r.buffer)
	f := frame{offset, Position(le.Uint64(header[positionAt:])), Position(le.Uint64(header[syncedAt:])), r.buffer}
	return f, sum == le.Uint32(header[checksumAt:]), nil
}

// search returns the first intact frame from an offset on that suits.
func (r *frameReader) search(offset int64, suits func(frame) bool) (frame, bool, error) {
	salt, room := binary.LittleEndian.AppendUint64(nil, r.segment.salt), make([]byte, searchBytes)
	for r.segment.bytes-offset >= frameHeaderBytes {
		window := room[:min(searchBytes, r.segment.bytes-offset)]
		if err := r.read(window, offset); err != nil {
			return frame{}, false, err
		}
		for at := 0; ; at++ {
			i := bytes.Index(window[at:], salt)
			if i < 0 {
				break
			}
			at += i
			if f, ok, err := r.frameAt(offset + int64(at)); err != nil || ok && suits(f) {
				return f, ok, err
			}
		}
		offset += int64(len(window) - len(salt) + 1)
	}
	return frame{}, false, nil
}

// after returns the first intact frame from an offset on that begins beyond a position.
func (r *frameReader) after(offset int64, p Position) (frame, bool, error) {
	return r.search(offset, func(f frame) bool { return f.start > p })
}
