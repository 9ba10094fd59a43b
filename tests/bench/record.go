package main

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The columns of the record, which has a line for each row and peer.
const (
	suiteColumn = iota
	rowColumn
	titleColumn
	peerColumn
	ratioColumn
)

var recordHeader = []string{"suite", "row", "chart", "peer", "ratio", "figure", "peer's figure", "unit", "RSS MB", "peer's RSS MB",
	"p99 ms", "CPU µs", "written B", "read B", "from disk B",
	"peer's p99 ms", "peer's CPU µs", "peer's written B", "peer's read B", "peer's from disk B"}

// record merges a suite's rows into the file of -record, and draws the chart again.
func (b *bench) record(r *report) error {
	if b.recordPath == "" || r.field[0].name != "cairn" {
		return nil
	}
	old, err := os.ReadFile(b.recordPath)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	lines, err := csv.NewReader(bytes.NewReader(old)).ReadAll()
	if err != nil {
		return fmt.Errorf("%s: %w", b.recordPath, err)
	}
	if len(lines) > 0 {
		if !slices.Equal(lines[0], recordHeader) {
			return fmt.Errorf("%s is not a record of this benchmark", b.recordPath)
		}
		lines = lines[1:]
	}
	for _, row := range r.rows {
		lines = merge(lines, r.lines(row))
	}
	order := map[string]int{}
	for i, s := range b.suites() {
		order[s.name] = i
	}
	slices.SortStableFunc(lines, func(a, b []string) int { return order[a[suiteColumn]] - order[b[suiteColumn]] })
	var text bytes.Buffer
	if err := csv.NewWriter(&text).WriteAll(append([][]string{recordHeader}, lines...)); err != nil {
		return err
	}
	chartPath := strings.TrimSuffix(b.recordPath, filepath.Ext(b.recordPath)) + ".svg"
	return cmp.Or(os.WriteFile(b.recordPath, text.Bytes(), 0o644), os.WriteFile(chartPath, drawChart(lines), 0o644))
}

// merge puts a row's new lines in the place of all its old ones, so that a ratio is always from one run.
func merge(lines, fresh [][]string) [][]string {
	sameRow := func(line []string) bool { return slices.Equal(line[:titleColumn], fresh[0][:titleColumn]) }
	at := slices.IndexFunc(lines, sameRow)
	if at < 0 {
		at = len(lines)
	}
	return slices.Insert(slices.DeleteFunc(lines, sameRow), at, fresh...)
}

func (o outcome) costs() []string {
	return append([]string{unlessZero("%.2f", o.p99.Seconds()*1e3), o.cpuCell()}, o.trafficCells()...)
}

// lines has one without a peer for a row that only cairn ran. Other builds of cairn are not recorded.
func (r *report) lines(row row) (lines [][]string) {
	ours, title := row.outcomes[0], cmp.Or(row.title, r.title)
	if title != "" {
		title += r.variant
	}
	line := func(peer string, ratio float64, theirs outcome) []string {
		return slices.Concat([]string{r.name, row.name + r.variant, title, peer, unlessZero("%.3f", ratio),
			unlessZero("%.6g", ours.figure), unlessZero("%.6g", theirs.figure), strings.TrimSpace(ours.unit),
			unlessZero("%.0f", ours.rss), unlessZero("%.0f", theirs.rss)}, ours.costs(), theirs.costs())
	}
	for i := 1; i < len(r.field); i++ {
		if r.field[i].baseline == "" {
			lines = append(lines, line(r.field[i].name, row.ratio(i), row.outcomes[i]))
		}
	}
	if lines == nil {
		lines = append(lines, line("", 0, outcome{}))
	}
	return lines
}
