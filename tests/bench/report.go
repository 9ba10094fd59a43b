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

// report prints a Markdown table, a row at a time.
type report struct {
	suite
	variant     string // See bench.variant.
	showTargets bool
	rows        []row
	peak        outcome // cairn's with the most RSS, also among the steps that only prepare.
}

func (s suite) metered() bool { return slices.ContainsFunc(s.scenarios, scenario.metered) }

func (b *bench) beginReport(s suite) *report {
	columns := []string{s.name + b.variant()}
	for _, c := range s.field {
		columns = append(columns, c.name, "p99 ms", "CPU µs", "RSS MB")
		if s.metered() {
			columns = append(columns, "written B", "read B", "from disk B")
		}
	}
	for _, peer := range s.field[1:] {
		columns = append(columns, "vs "+peer.name, "spread")
	}
	fmt.Println()
	printRow(append(columns, "notes"))
	fmt.Println("|---" + strings.Repeat("|--:", len(columns)-1) + "|---|")
	return &report{suite: s, variant: b.variant(), showTargets: b.showTargets}
}

func (r *report) add(row row) {
	for i, o := range row.outcomes {
		if o.budget > 0 && r.field[i].baseline == "" && o.rss > r.peak.rss {
			r.peak = o
		}
	}
	measured := slices.ContainsFunc(row.outcomes, func(o outcome) bool { return o.unit != "" })
	wrong := slices.ContainsFunc(row.outcomes, func(o outcome) bool { return o.err != nil || r.showTargets && o.overBudget() })
	if (row.name == "" || !measured) && !wrong {
		return
	}
	cells := []string{cmp.Or(row.name, "(preparing)")}
	for _, o := range row.outcomes {
		cells = append(cells, o.cells()...)
		if r.metered() {
			cells = append(cells, o.trafficCells()...)
		}
	}
	for i := 1; i < len(r.field); i++ {
		cell := unlessZero("%.2f", row.ratio(i))
		if floor := row.floors[r.field[i].name]; floor > 0 && r.showTargets {
			cell += fmt.Sprintf(" (≥%g)", floor)
		}
		cells = append(cells, cell, spread(row.turnRatios(i)))
	}
	printRow(append(cells, strings.Join(r.notes(row), "; ")))
	if row.name != "" {
		r.rows = append(r.rows, row)
	}
}

// spread is the least and the most of the turns' values.
func spread(values []float64) string {
	if len(values) < 2 {
		return ""
	}
	return rounded(slices.Min(values)) + "–" + rounded(slices.Max(values))
}

// notes are a row's failures and remarks and, under -targets, the targets that it misses.
func (r *report) notes(row row) (notes []string) {
	if turns := spread(row.outcomes[0].turns); len(r.field) == 1 && turns != "" {
		notes = append(notes, "spread "+turns)
	}
	if row.division == totalled {
		notes = append(notes, "totals")
	}
	for i, o := range row.outcomes {
		name := r.field[i].name
		if o.err != nil {
			notes = append(notes, name+" FAILED: "+o.failure())
		} else if o.remark != "" {
			notes = append(notes, name+": "+o.remark)
		}
		if r.showTargets {
			notes = append(notes, r.misses(row, i)...)
		}
	}
	return notes
}

func (r *report) misses(row row, i int) (misses []string) {
	c, o := r.field[i], row.outcomes[i]
	if o.missed {
		misses = append(misses, strings.TrimSpace("MISS "+o.target))
	}
	if ratio := row.ratio(i); ratio > 0 && ratio < row.floors[c.name] {
		misses = append(misses, "MISS vs "+c.name)
	}
	for _, excess := range r.excesses(row, i) {
		misses = append(misses, "MISS: "+excess)
	}
	if o.overBudget() {
		misses = append(misses, fmt.Sprintf("MISS: RSS is %.2f of maxmemory", o.rss/o.budget))
	}
	if c.program == "cairn" && row.ceiling > 0 && o.figure > row.ceiling {
		misses = append(misses, fmt.Sprintf("MISS: over %g%s", row.ceiling, o.unit))
	}
	return misses
}

// excesses are the costs in which cairn is too far above a peer.
func (r *report) excesses(row row, peer int) (misses []string) {
	if !r.showTargets || r.field[peer].program == "cairn" {
		return nil
	}
	ours, theirs := row.outcomes[0], row.outcomes[peer]
	check := func(cost string, ours, theirs, most float64) {
		if most > 0 && theirs > 0 && ours > most*theirs {
			misses = append(misses, fmt.Sprintf("%.2f times the %s (≤%g)", ours/theirs, cost, most))
		}
	}
	check("bytes written", ours.each(ours.traffic.written), theirs.each(theirs.traffic.written), row.mostWritten)
	check("p99", ours.p99.Seconds(), theirs.p99.Seconds(), row.mostP99)
	return misses
}

// each is an amount's share for one operation, or 0 without operations.
func (o outcome) each(amount float64) float64 {
	if o.operations == 0 {
		return 0
	}
	return amount / float64(o.operations)
}

func (o outcome) cpuCell() string { return unlessZero("%.1f", o.each(o.cpu.Seconds()*1e6)) }

func (o outcome) trafficCells() []string {
	cells := make([]string, 3)
	if o.traffic != (traffic{}) && o.operations > 0 {
		for i, bytes := range []float64{o.traffic.written, o.traffic.read, o.traffic.fromDisk} {
			cells[i] = fmt.Sprintf("%.0f", o.each(max(0, bytes)))
		}
	}
	return cells
}

func (o outcome) overBudget() bool { return o.budget > 0 && o.rss > mostRSS*o.budget }

func (o outcome) cells() []string {
	if o.err != nil || o.unit == "" {
		return make([]string, 4)
	}
	return []string{rounded(o.figure) + o.unit, unlessZero("%.1f", o.p99.Seconds()*1e3), o.cpuCell(), unlessZero("%.0f", o.rss)}
}

func (r *report) end() {
	for i := 1; i < len(r.field); i++ {
		var sum, count float64
		lowest, lowestRow := math.Inf(1), ""
		for _, row := range r.rows {
			if ratio := row.ratio(i); ratio > 0 && row.outcomes[0].unit == perSecond {
				sum, count = sum+math.Log(ratio), count+1
				if ratio < lowest {
					lowest, lowestRow = ratio, row.name
				}
			}
		}
		if count > 1 {
			mean := math.Exp(sum / count)
			fmt.Printf("\nThe rates against %s: geometric mean %.2f, lowest %.2f (%s)\n", r.field[i].name, mean, lowest, lowestRow)
			if r.showTargets && r.field[i].baseline == "" && mean < r.meanFloor {
				fmt.Printf("MISS: the geometric mean is under %g\n", r.meanFloor)
			}
		}
	}
	r.listMisses()
	if peak := r.peak; peak.rss > 0 {
		fmt.Printf("\ncairn's peak RSS: %.0f MB, %.2f of maxmemory\n", peak.rss, peak.rss/peak.budget)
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
		var under, over, missed, failed []string
		for _, row := range slices.SortedStableFunc(slices.Values(r.rows), func(a, b row) int { return cmp.Compare(a.ratio(i), b.ratio(i)) }) {
			o, ratio := row.outcomes[i], row.ratio(i)
			for _, excess := range r.excesses(row, i) {
				over = append(over, row.name+": "+excess)
			}
			switch {
			case o.err != nil:
				failed = append(failed, row.name+": "+o.failure())
			case !r.showTargets:
			case o.missed:
				missed = append(missed, row.name+": "+o.remark)
			case ratio > 0 && ratio < row.floors[c.name]:
				under = append(under, fmt.Sprintf("%s: %.2f (≥%g)", row.name, ratio, row.floors[c.name]))
			}
		}
		list("Under the floor against "+c.name+", worst first", under)
		list("Dearer than "+c.name, over)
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
