package status

import (
	"fmt"
	"strings"

	"cairn/codec"
)

// Fields is lines of "name:value", as INFO and CLUSTER INFO give them.
type Fields struct{ lines strings.Builder }

func (f *Fields) String() string { return f.lines.String() }

// Text writes a field, on one line whatever its value.
func (f *Fields) Text(name, value string) {
	f.lines.WriteString(codec.OneLine(name+":"+value) + "\r\n")
}

// Textf formats a field.
func (f *Fields) Textf(name, format string, args ...any) {
	f.Text(name, fmt.Sprintf(format, args...))
}

// Number writes a field.
func (f *Fields) Number(name string, n int64) { f.Textf(name, "%d", n) }

// size writes a number of bytes, and then the same for people.
func (f *Fields) size(name string, bytes int64) {
	f.Number(name, bytes)
	human, scaled := fmt.Sprintf("%dB", bytes), float64(bytes)
	for _, unit := range "KMGTP" {
		if scaled /= 1024; scaled >= 1 {
			human = fmt.Sprintf("%.2f%c", scaled, unit)
		}
	}
	f.Text(name+"_human", human)
}

func (f *Fields) status(name string, err error) {
	if err != nil {
		f.Text(name, "err")
	} else {
		f.Text(name, "ok")
	}
}

// OneIf is a truth value as INFO and the metrics give it.
func OneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
