package main

import (
	"fmt"
	"math"
	"strings"
)

// report prints a Markdown table, a row at a time. The first server is the one
// that the ratios are for.
type report struct {
	servers []string
	ratios  map[string][]float64 // By peer.
}

func (r *report) begin(suite string) {
	r.ratios = map[string][]float64{}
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

// row takes a zero outcome for a server that was left out.
func (r *report) row(name string, outcomes []outcome) {
	cells := []string{name}
	for _, o := range outcomes {
		if o.operations == 0 {
			cells = append(cells, "", "", "")
			continue
		}
		cells = append(cells, thousands(o.rate()), fmt.Sprintf("%.1f", o.p99.Seconds()*1e3),
			fmt.Sprintf("%.1f", o.cpu.Seconds()*1e6/float64(o.operations)))
	}
	for i, peer := range r.servers[1:] {
		cell := ""
		if outcomes[0].operations > 0 && outcomes[i+1].operations > 0 {
			ratio := outcomes[0].rate() / outcomes[i+1].rate()
			cell, r.ratios[peer] = fmt.Sprintf("%.2f", ratio), append(r.ratios[peer], ratio)
		}
		cells = append(cells, cell)
	}
	printRow(cells)
}

func (r *report) end() {
	for _, peer := range r.servers[1:] {
		mean, ratios := 1.0, r.ratios[peer]
		for _, ratio := range ratios {
			mean *= math.Pow(ratio, 1/float64(len(ratios)))
		}
		if len(ratios) > 0 {
			fmt.Printf("\nGeometric mean against %s: %.2f\n", peer, mean)
		}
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
