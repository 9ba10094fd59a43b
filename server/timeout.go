package server

import (
	"math"
	"time"

	"cairn/codec"
)

const (
	errNegativeTimeout replyError = "ERR timeout is negative"
	errTimeoutRange    replyError = "ERR timeout is out of range"
)

// parseTimeout reads seconds, with a fraction.
func (c *call) parseTimeout(arg []byte) (time.Duration, error) {
	seconds, ok := codec.ParseFloat(arg)
	if !ok {
		if _, ok = codec.ParseLongDouble(arg); !ok {
			return 0, replyError("ERR timeout is not a float or out of range")
		}
		seconds, _, _ = codec.Strtod(arg)
	}
	milliseconds := math.Ceil(seconds * 1000)
	if milliseconds >= math.MaxInt64 {
		return 0, errTimeoutRange
	}
	return c.timeoutOf(int64(max(-1, milliseconds)))
}

// timeoutOf checks a timeout in milliseconds.
func (c *call) timeoutOf(milliseconds int64) (time.Duration, error) {
	return timeoutFrom(c.tx.Now(), milliseconds)
}

func timeoutFrom(now, milliseconds int64) (time.Duration, error) {
	const century = 100 * 365 * 24 * time.Hour
	switch {
	case milliseconds < 0:
		return 0, errNegativeTimeout
	case milliseconds > math.MaxInt64-now:
		return 0, errTimeoutRange
	}
	return time.Duration(min(milliseconds, century.Milliseconds())) * time.Millisecond, nil
}

// parseMilliseconds reads a timeout outside a transaction.
func parseMilliseconds(arg []byte) (time.Duration, error) {
	milliseconds, err := parseIntOr(arg, replyError("ERR timeout is not an integer or out of range"))
	if err != nil {
		return 0, err
	}
	return timeoutFrom(time.Now().UnixMilli(), milliseconds)
}
