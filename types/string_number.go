package types

import (
	"strconv"

	"cairn/codec"
)

// maxNumberBytes is more than any number takes, so a longer string need not be read.
const maxNumberBytes = 8 << 10

// numberText is "0" for a missing key, and empty for a string too long to be a number.
func (s String) numberText() []byte {
	switch length := s.Len(); {
	case !s.Key.Exists():
		return zeroText
	case length <= maxNumberBytes:
		return s.Slice(0, length)
	}
	return nil
}

var zeroText = []byte("0")

// Int reads the string as an integer. A missing key is 0.
func (s String) Int() (int64, error) {
	n, ok := codec.ParseInt(s.numberText())
	if !ok {
		return 0, ErrNotInteger
	}
	return n, nil
}

// Float reads the string as a float. A missing key is 0.
func (s String) Float() (codec.LongDouble, error) {
	d, ok := codec.ParseLongDouble(s.numberText())
	if !ok {
		return d, ErrNotFloat
	}
	return d, nil
}

// IncrBy adds to an integer, and returns the sum.
func (s String) IncrBy(increment int64) (int64, error) {
	n, err := s.Int()
	if err != nil {
		return 0, err
	}
	sum, ok := Integers{}.Add(n, increment)
	if !ok {
		return 0, ErrOverflow
	}
	var room [20]byte
	ReplaceString(s.Key, strconv.AppendInt(room[:0], sum, 10))
	return sum, nil
}

// IncrByFloat adds the float in text to a float, and returns the sum as it is stored.
func (s String) IncrByFloat(text []byte) ([]byte, error) {
	d, err := s.Float()
	increment, ok := codec.ParseLongDouble(text)
	if err != nil || !ok {
		return nil, ErrNotFloat
	}
	sum, ok := Floats{}.Add(d, increment)
	if !ok {
		return nil, Error("ERR increment would produce NaN or Infinity")
	}
	stored := sum.Append(nil)
	ReplaceString(s.Key, stored)
	return stored, nil
}
