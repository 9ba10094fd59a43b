package rdb

import "io"

// LZF is a run of tokens. The top three bits of a token's first byte are 0 for
// literal bytes, and otherwise the length of a copy of earlier output.
const (
	lzfReach      = 1 << 13 // How far back a copy may begin.
	lzfLongCopy   = 7       // Another byte adds to this length.
	lzfFlushBytes = 8 * lzfReach
)

func (r *Reader) copyCompressed(out io.Writer, limit uint64) error {
	compressed, err := r.Length()
	if err != nil {
		return err
	}
	left, err := r.Length()
	if err != nil {
		return err
	}
	if left > limit {
		return ErrTooLong
	}
	for r.window = r.window[:0]; compressed > 0; {
		before := len(r.window)
		read, err := r.expandToken()
		if err != nil {
			return err
		}
		made := uint64(len(r.window) - before)
		if read > compressed || made > left {
			return ErrFormat
		}
		compressed, left = compressed-read, left-made
		if done := len(r.window) - lzfReach; done >= lzfFlushBytes {
			if _, err := out.Write(r.window[:done]); err != nil {
				return err
			}
			r.window = append(r.window[:0], r.window[done:]...)
		}
	}
	if left > 0 {
		return ErrFormat
	}
	_, err = out.Write(r.window)
	return err
}

// expandToken adds one token's output to the window, and returns the token's size.
func (r *Reader) expandToken() (read uint64, err error) {
	first, err := r.Fixed(1)
	if err != nil {
		return 0, err
	}
	length, low := int(first[0]>>5), int(first[0]&0x1f)
	if length == 0 {
		literal, err := r.Fixed(low + 1)
		r.window = append(r.window, literal...)
		return uint64(1 + len(literal)), err
	}
	rest, err := r.Fixed(1 + length/lzfLongCopy)
	if err != nil {
		return 0, err
	}
	if length == lzfLongCopy {
		length += int(rest[0])
	}
	from := len(r.window) - (low<<8 | int(rest[len(rest)-1])) - 1
	if from < 0 {
		return 0, ErrFormat
	}
	for i := range length + 2 { // A copy may overlap its own output.
		r.window = append(r.window, r.window[from+i])
	}
	return uint64(1 + len(rest)), nil
}
