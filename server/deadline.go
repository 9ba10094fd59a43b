package server

import "math"

// timeForm is a way for a client to state a deadline.
type timeForm struct {
	option   string // The word that chooses it.
	unit     int64  // In milliseconds.
	absolute bool
}

var (
	inSeconds      = timeForm{"EX", 1000, false}
	inMilliseconds = timeForm{"PX", 1, false}
	atSecond       = timeForm{"EXAT", 1000, true}
	atMillisecond  = timeForm{"PXAT", 1, true}

	timeForms = [...]timeForm{inSeconds, inMilliseconds, atSecond, atMillisecond}
)

// origin is the Unix millisecond from which a form counts.
func (c *call) origin(form timeForm) int64 {
	if form.absolute {
		return 0
	}
	return c.tx.Now()
}

// parseDeadline reads a time of at least lowest units, and returns it in Unix milliseconds.
func (c *call) parseDeadline(arg []byte, form timeForm, lowest int64) (int64, error) {
	n, err := parseInt(arg)
	if err != nil {
		return 0, err
	}
	origin := c.origin(form)
	if n < max(lowest, math.MinInt64/form.unit) || n > (math.MaxInt64-origin)/form.unit {
		return 0, errorf("ERR invalid expire time in '%s' command", c.command.fullName)
	}
	return origin + n*form.unit, nil
}

// expiryOption is a command's choice among EX, PX, EXAT, PXAT and one word that
// takes no time: KEEPTTL or PERSIST.
type expiryOption struct {
	form     timeForm
	time     []byte // Redis reads it only after all other options.
	timeless bool   // Whether that word was given.
}

const expiryUsage = "EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds"

func (e *expiryOption) timed() bool { return e.form.unit != 0 }

// take reads the option that args begin with, and returns how many of them it
// used: 0 for another word, or for one at odds with an earlier option.
func (e *expiryOption) take(args [][]byte, timelessWord string) int {
	if is(args[0], timelessWord) && !e.timed() {
		e.timeless = true
		return 1
	}
	for _, form := range timeForms {
		if is(args[0], form.option) && len(args) > 1 && !e.timeless && (!e.timed() || e.form == form) {
			e.form, e.time = form, args[1]
			return 2
		}
	}
	return 0
}

// deadline is in Unix milliseconds, or 0 if no time was given.
func (e *expiryOption) deadline(c *call) (int64, error) {
	if !e.timed() {
		return 0, nil
	}
	return c.parseDeadline(e.time, e.form, 1)
}
