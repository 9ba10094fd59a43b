package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
)

// mostRSS is the share of maxmemory that cairn's peak should stay within.
const mostRSS = 1.25

// row is a step, and its outcome on each server of the field.
type row struct {
	step
	outcomes []outcome
}

// ratio is how many times better the first server did than another, or 0 if either has no figure.
func (r row) ratio(peer int) float64 {
	ours, theirs := r.outcomes[0], r.outcomes[peer]
	switch {
	case ours.err != nil || theirs.err != nil || ours.figure == 0 || theirs.figure == 0:
		return 0
	case ours.unit == perSecond:
		return ours.figure / theirs.figure
	}
	return theirs.figure / ours.figure
}

// report prints a Markdown table, a row at a time.
type report struct {
	suite
	rows []row
	peak outcome // cairn's with the most RSS, also among the steps that only prepare.
}

func beginReport(s suite) *report {
	columns := []string{s.name}
	for _, c := range s.field {
		columns = append(columns, c.name, "p99 ms", "CPU µs", "RSS MB")
	}
	for _, peer := range s.field[1:] {
		columns = append(columns, "vs "+peer.name)
	}
	fmt.Println()
	printRow(append(columns, "notes"))
	fmt.Println("|---" + strings.Repeat("|--:", len(columns)-1) + "|---|")
	return &report{suite: s}
}

func (r *report) add(row row) {
	for _, o := range row.outcomes {
		if o.budget > 0 && o.rss > r.peak.rss {
			r.peak = o
		}
	}
	measured := slices.ContainsFunc(row.outcomes, func(o outcome) bool { return o.unit != "" })
	wrong := slices.ContainsFunc(row.outcomes, func(o outcome) bool { return o.err != nil || o.overBudget() })
	if (row.name == "" || !measured) && !wrong {
		return
	}
	cells := []string{cmp.Or(row.name, "(preparing)")}
	for _, o := range row.outcomes {
		cells = append(cells, o.cells()...)
	}
	for i := 1; i < len(r.field); i++ {
		cell := unlessZero("%.2f", row.ratio(i))
		if floor := row.floors[r.field[i].name]; floor > 0 {
			cell += fmt.Sprintf(" (≥%g)", floor)
		}
		cells = append(cells, cell)
	}
	printRow(append(cells, strings.Join(r.notes(row), "; ")))
	if row.name != "" {
		r.rows = append(r.rows, row)
	}
}

// notes are a row's failures, and the targets that it misses.
func (r *report) notes(row row) (notes []string) {
	for i, o := range row.outcomes {
		name := r.field[i].name
		if o.err != nil {
			notes = append(notes, name+" FAILED: "+o.failure())
		}
		if o.missed {
			notes = append(notes, "MISS: "+o.remark)
		} else if o.remark != "" && o.err == nil {
			notes = append(notes, name+": "+o.remark)
		}
		if ratio := row.ratio(i); ratio > 0 && ratio < row.floors[name] {
			notes = append(notes, "MISS vs "+name)
		}
		if o.overBudget() {
			notes = append(notes, fmt.Sprintf("MISS: RSS is %.2f of maxmemory", o.rss/o.budget))
		}
		if r.field[i].program == "cairn" && row.ceiling > 0 && o.figure > row.ceiling {
			notes = append(notes, fmt.Sprintf("MISS: over %g%s", row.ceiling, o.unit))
		}
	}
	return notes
}

func (o outcome) overBudget() bool { return o.budget > 0 && o.rss > mostRSS*o.budget }

func (o outcome) cells() []string {
	if o.err != nil || o.unit == "" {
		return make([]string, 4)
	}
	cpu := ""
	if o.operations > 0 {
		cpu = fmt.Sprintf("%.1f", o.cpu.Seconds()*1e6/float64(o.operations))
	}
	return []string{rounded(o.figure) + o.unit, unlessZero("%.1f", o.p99.Seconds()*1e3), cpu, unlessZero("%.0f", o.rss)}
}

func (r *report) end() {
	for i := 1; i < len(r.field); i++ {
		var sum, count float64
		for _, row := range r.rows {
			if ratio := row.ratio(i); ratio > 0 && row.outcomes[0].unit == perSecond {
				sum, count = sum+math.Log(ratio), count+1
			}
		}
		if count > 1 {
			fmt.Printf("\nGeometric mean of the rates against %s: %.2f\n", r.field[i].name, math.Exp(sum/count))
		}
	}
	r.listMisses()
	if peak := r.peak; peak.rss > 0 {
		fmt.Printf("\ncairn's peak RSS: %.0f MB, %.2f of maxmemory (≤%g)\n", peak.rss, peak.rss/peak.budget, mostRSS)
	}
}

// listMisses gathers what is hard to find in a long table.
func (r *report) listMisses() {
	list := func(heading string, items []string) {
		if len(items) > 0 {
			fmt.Printf("\n%s:\n- %s\n", heading, strings.Join(items, "\n- "))
		}
	}
	for i, c := range r.field {
		var under, missed, failed []string
		for _, row := range slices.SortedStableFunc(slices.Values(r.rows), func(a, b row) int { return cmp.Compare(a.ratio(i), b.ratio(i)) }) {
			o, ratio := row.outcomes[i], row.ratio(i)
			switch {
			case o.err != nil:
				failed = append(failed, row.name+": "+o.failure())
			case o.missed:
				missed = append(missed, row.name+": "+o.remark)
			case ratio > 0 && ratio < row.floors[c.name]:
				under = append(under, fmt.Sprintf("%s: %.2f (≥%g)", row.name, ratio, row.floors[c.name]))
			}
		}
		list("Under the floor against "+c.name+", worst first", under)
		list("Missed by "+c.name, missed)
		list("Failed on "+c.name, failed)
	}
}

func (o outcome) failure() string {
	if errors.Is(o.err, os.ErrDeadlineExceeded) {
		return "timed out"
	}
	text, _, _ := strings.Cut(o.err.Error(), ", with args") // They may be binary.
	return fmt.Sprintf("%.200s", strings.Join(strings.Fields(text), " "))
}

func printRow(cells []string) {
	line := fmt.Sprintf("| %-40s |", cells[0])
	for _, cell := range cells[1:] {
		line += fmt.Sprintf(" %7s |", cell)
	}
	fmt.Println(line)
}

func unlessZero(format string, value float64) string {
	if value == 0 {
		return ""
	}
	return fmt.Sprintf(format, value)
}

func rounded(figure float64) string {
	switch {
	case figure < 100:
		return fmt.Sprintf("%.3g", figure)
	case figure < 10_000:
		return fmt.Sprintf("%.0f", figure)
	}
	return fmt.Sprintf("%.0fk", figure/1000)
}
