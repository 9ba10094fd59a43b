package command

import (
	"bytes"
	"math"
)

// TimeForm is a way for a client to state a deadline.
type TimeForm struct {
	Option   string // The word that chooses it.
	Unit     int64  // In milliseconds.
	absolute bool
}

var (
	InSeconds      = TimeForm{"EX", 1000, false}
	InMilliseconds = TimeForm{"PX", 1, false}
	AtSecond       = TimeForm{"EXAT", 1000, true}
	AtMillisecond  = TimeForm{"PXAT", 1, true}

	TimeForms = [...]TimeForm{InSeconds, InMilliseconds, AtSecond, AtMillisecond}
)

// Origin is the Unix millisecond from which a form counts.
func (c *Call) Origin(form TimeForm) int64 {
	if form.absolute {
		return 0
	}
	return c.Tx.Now()
}

// ParseDeadline reads a time of at least lowest units, and returns it in Unix milliseconds.
func (c *Call) ParseDeadline(arg []byte, form TimeForm, lowest int64) (int64, error) {
	n, err := ParseInt(arg)
	if err != nil {
		return 0, err
	}
	origin := c.Origin(form)
	if n < max(lowest, math.MinInt64/form.Unit) || n > (math.MaxInt64-origin)/form.Unit {
		return 0, Errorf("ERR invalid expire time in '%s' command", c.Spec.FullName)
	}
	return origin + n*form.Unit, nil
}

// ExpiryOption is a command's choice among EX, PX, EXAT, PXAT and one word that
// takes no time: KEEPTTL or PERSIST.
type ExpiryOption struct {
	form     TimeForm
	time     []byte // Redis reads it only after all other options.
	Timeless bool   // Whether that word was given.
}

// ExpiryUsage is ExpiryOption's part of a row's usage.
const ExpiryUsage = "EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds"

// Timed reports whether a time was given.
func (e *ExpiryOption) Timed() bool { return e.form.Unit != 0 }

// Take reads the option that args begin with, and returns how many of them it
// used: 0 for another word, or for one at odds with an earlier option.
func (e *ExpiryOption) Take(args [][]byte, timelessWord string) int {
	if Is(args[0], timelessWord) && !e.Timed() {
		e.Timeless = true
		return 1
	}
	for _, form := range TimeForms {
		if Is(args[0], form.Option) && len(args) > 1 && !e.Timeless && (!e.Timed() || e.form == form) {
			e.form, e.time = form, args[1]
			return 2
		}
	}
	return 0
}

// Deadline is in Unix milliseconds, or 0 if no time was given.
func (e *ExpiryOption) Deadline(c *Call) (int64, error) {
	if !e.Timed() {
		return 0, nil
	}
	return c.ParseDeadline(e.time, e.form, 1)
}

// DeadlineCondition says which deadlines a new one may replace.
type DeadlineCondition struct{ nx, xx, gt, lt bool }

// ParseDeadlineCondition reads any of NX, XX, GT and LT.
func ParseDeadlineCondition(args [][]byte) (d DeadlineCondition, err error) {
	for _, arg := range args {
		switch {
		case Is(arg, "NX"):
			d.nx = true
		case Is(arg, "XX"):
			d.xx = true
		case Is(arg, "GT"):
			d.gt = true
		case Is(arg, "LT"):
			d.lt = true
		default:
			return d, Errorf("ERR Unsupported option %s", bytes.TrimRight(QuoteArg(arg, len(arg)), "\r\n"))
		}
	}
	switch {
	case d.nx && (d.xx || d.gt || d.lt):
		err = Error("ERR NX and XX, GT or LT options at the same time are not compatible")
	case d.gt && d.lt:
		err = Error("ERR GT and LT options at the same time are not compatible")
	}
	return d, err
}

// Allows takes a current deadline of 0 for never.
func (d DeadlineCondition) Allows(current, next int64) bool {
	if current == 0 {
		return !d.xx && !d.gt
	}
	return !d.nx && (!d.gt || next > current) && (!d.lt || next < current)
}
