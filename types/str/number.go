package str

import (
	"strconv"

	"cairn/codec"
	"cairn/types"
	"cairn/types/number"
)

// maxNumberBytes is more than any number takes, so a longer string need not be read.
const maxNumberBytes = 8 << 10

// numberText is "0" for a missing key, and empty for a string too long to be a number.
func (s String) numberText() []byte {
	switch length := s.Len(); {
	case !s.Key.Exists():
		return number.ZeroText
	case length <= maxNumberBytes:
		return s.Slice(0, length)
	}
	return nil
}

// Int reads the string as an integer. A missing key is 0.
func (s String) Int() (int64, error) {
	n, ok := codec.ParseInt(s.numberText())
	if !ok {
		return 0, types.ErrNotInteger
	}
	return n, nil
}

// Float reads the string as a float. A missing key is 0.
func (s String) Float() (codec.LongDouble, error) {
	d, ok := codec.ParseLongDouble(s.numberText())
	if !ok {
		return d, types.ErrNotFloat
	}
	return d, nil
}

// IncrBy adds to an integer, and returns the sum.
func (s String) IncrBy(increment int64) (int64, error) {
	n, err := s.Int()
	if err != nil {
		return 0, err
	}
	sum, ok := number.AddInts(n, increment)
	if !ok {
		return 0, types.ErrOverflow
	}
	var room [20]byte
	Replace(s.Key, strconv.AppendInt(room[:0], sum, 10))
	return sum, nil
}

// IncrByFloat adds the float in text to a float, and returns the sum as it is stored.
func (s String) IncrByFloat(text []byte) ([]byte, error) {
	d, err := s.Float()
	increment, ok := codec.ParseLongDouble(text)
	if err != nil || !ok {
		return nil, types.ErrNotFloat
	}
	sum, ok := number.AddFloats(d, increment)
	if !ok {
		return nil, types.Error("ERR increment would produce NaN or Infinity")
	}
	stored := sum.Append(nil)
	Replace(s.Key, stored)
	return stored, nil
}
