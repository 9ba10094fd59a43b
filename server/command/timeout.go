package command

import (
	"math"
	"time"

	"cairn/codec"
)

const (
	errNegativeTimeout Error = "ERR timeout is negative"
	errTimeoutRange    Error = "ERR timeout is out of range"
)

// ParseTimeout reads seconds, with a fraction.
func (c *Call) ParseTimeout(arg []byte) (time.Duration, error) {
	seconds, ok := codec.ParseFloat(arg)
	if !ok {
		if _, ok = codec.ParseLongDouble(arg); !ok {
			return 0, Error("ERR timeout is not a float or out of range")
		}
		seconds, _, _ = codec.Strtod(arg)
	}
	milliseconds := math.Ceil(seconds * 1000)
	if milliseconds >= math.MaxInt64 {
		return 0, errTimeoutRange
	}
	return c.TimeoutOf(int64(max(-1, milliseconds)))
}

// TimeoutOf checks a timeout in milliseconds.
func (c *Call) TimeoutOf(milliseconds int64) (time.Duration, error) {
	return TimeoutFrom(c.Tx.Now(), milliseconds)
}

// TimeoutFrom checks a timeout in milliseconds that begins at a Unix millisecond.
func TimeoutFrom(now, milliseconds int64) (time.Duration, error) {
	const century = 100 * 365 * 24 * time.Hour
	switch {
	case milliseconds < 0:
		return 0, errNegativeTimeout
	case milliseconds > math.MaxInt64-now:
		return 0, errTimeoutRange
	}
	return time.Duration(min(milliseconds, century.Milliseconds())) * time.Millisecond, nil
}

// ParseMilliseconds reads a timeout outside a transaction.
func ParseMilliseconds(arg []byte) (time.Duration, error) {
	milliseconds, err := ParseIntOr(arg, Error("ERR timeout is not an integer or out of range"))
	if err != nil {
		return 0, err
	}
	return TimeoutFrom(time.Now().UnixMilli(), milliseconds)
}
