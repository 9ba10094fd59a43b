package main

import (
	"fmt"
	"math"
	"strings"
)

// report prints a Markdown table, a row at a time. The first server is the one
// that the ratios are for.
type report struct {
	servers   []string
	logRatios []float64 // Summed over the rows, for each server.
	rows      int
}

func (r *report) begin(suite string) {
	r.logRatios, r.rows = make([]float64, len(r.servers)), 0
	columns := []string{suite}
	for _, server := range r.servers {
		columns = append(columns, server+" op/s", "p99 ms", "CPU µs")
	}
	for _, peer := range r.servers[1:] {
		columns = append(columns, "vs "+peer)
	}
	fmt.Println()
	printRow(columns)
	fmt.Println("|---" + strings.Repeat("|--:", len(columns)-1) + "|")
}

func (r *report) row(name string, outcomes []outcome) {
	cells := []string{name}
	for _, o := range outcomes {
		cells = append(cells, thousands(o.rate()), fmt.Sprintf("%.1f", o.p99.Seconds()*1e3),
			fmt.Sprintf("%.2f", o.cpu.Seconds()*1e6/float64(o.operations)))
	}
	for i, peer := range outcomes[1:] {
		ratio := outcomes[0].rate() / peer.rate()
		r.logRatios[i+1] += math.Log(ratio)
		cells = append(cells, fmt.Sprintf("%.2f", ratio))
	}
	r.rows++
	printRow(cells)
}

func (r *report) end() {
	for i := 1; i < len(r.servers); i++ {
		fmt.Printf("\nGeometric mean against %s: %.2f\n", r.servers[i], math.Exp(r.logRatios[i]/float64(r.rows)))
	}
}

func printRow(cells []string) {
	line := fmt.Sprintf("| %-28s |", cells[0])
	for _, cell := range cells[1:] {
		line += fmt.Sprintf(" %7s |", cell)
	}
	fmt.Println(line)
}

func thousands(rate float64) string {
	if rate < 10_000 {
		return fmt.Sprintf("%.0f", rate)
	}
	return fmt.Sprintf("%.0fk", rate/1000)
}
