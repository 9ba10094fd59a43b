package server

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"cairn/codec"
)

func init() {
	const flags = admin | noScript | loading | stale
	tips := []string{"nondeterministic_output", "request_policy:all_nodes", "response_policy:special"}
	register("server", []command{
		{name: "latency", arity: -2, summary: "Holds the commands about delays.", subcommands: []command{
			{name: "latest", arity: 2, flags: flags, tips: tips, run: latencyLatest, summary: "Returns each event's last and longest delay."},
			{name: "history", arity: 3, flags: flags, tips: tips, run: latencyHistory, usage: "event", summary: "Returns an event's recent delays."},
			{name: "graph", arity: 3, flags: flags, tips: tips, run: latencyGraph, usage: "event", summary: "Draws an event's recent delays."},
			{name: "doctor", arity: 2, flags: flags, tips: tips, run: latencyDoctor, summary: "Sums up the delays in words."},
			{name: "reset", arity: -2, flags: flags, tips: []string{"request_policy:all_nodes", "response_policy:agg_sum"}, run: latencyReset,
				usage: "[event ...]", summary: "Forgets the delays of some events, or of all."},
			{name: "histogram", arity: -2, flags: flags, tips: tips, run: latencyHistogram,
				usage: "[command ...]", summary: "Returns how many calls of each command took up to each duration."},
			helpRow(),
		}},
	})
	addInfo("Latencystats", latencyStatsInfo)
}

func (c *call) latencyEvents() map[string]latencyEvent {
	m := &c.server.operations.latency
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.events)
}

func latencyLatest(c *call) error {
	events := c.latencyEvents()
	c.out.Array(len(events))
	for _, name := range slices.Sorted(maps.Keys(events)) {
		event := events[name]
		last := event.samples[len(event.samples)-1]
		c.out.Array(4)
		c.intField(name, last.unixTime)
		c.out.Int64(last.milliseconds)
		c.out.Int64(event.longest)
	}
	return nil
}

func latencyHistory(c *call) error {
	samples := c.latencyEvents()[string(c.args[2])].samples
	c.out.Array(len(samples))
	for _, sample := range samples {
		c.out.Array(2)
		c.out.Int64(sample.unixTime)
		c.out.Int64(sample.milliseconds)
	}
	return nil
}

// latencyGraph draws a bar for each sample, after its age.
func latencyGraph(c *call) error {
	const width, longestBar = 80, 56
	name := c.args[2]
	event, found := c.latencyEvents()[string(name)]
	if !found {
		return errorf("ERR No samples available for event '%s'", quoteArg(name, len(name)))
	}
	low, _, high := event.summary()
	graph := fmt.Appendf(nil, "%s - high %d ms, low %d ms (all time high %d ms)\n%s\n", name, high, low, event.longest, strings.Repeat("-", width))
	for _, sample := range event.samples {
		age := time.Duration(time.Now().Unix()-sample.unixTime) * time.Second
		bar := strings.Repeat("#", int(max(1, longestBar*sample.milliseconds/high)))
		graph = fmt.Appendf(graph, "%10v ago %s %d\n", age, bar, sample.milliseconds)
	}
	c.out.Text(string(graph))
	return nil
}

var latencyAdvice = map[string]string{
	"command":      "SLOWLOG GET names the commands.",
	"fast-command": "Commands that do little work were slow: they read from the disk, or waited for a key or for a checkpoint.",
	"expire-cycle": "Many keys expired at once. Spread their deadlines.",
}

func latencyDoctor(c *call) error {
	events := c.latencyEvents()
	var report []byte
	for _, name := range slices.Sorted(maps.Keys(events)) {
		event := events[name]
		_, mean, _ := event.summary()
		report = fmt.Appendf(report, "%s: %d recent delays of %d ms on average. The longest ever took %d ms. %s\n",
			name, len(event.samples), mean, event.longest, latencyAdvice[name])
	}
	switch {
	case len(report) > 0:
		c.out.Text(string(report))
	case c.server.config.Load().LatencyMilliseconds == 0:
		c.out.Text("Latency monitoring is disabled. Turn it on with CONFIG SET latency-monitor-threshold <milliseconds>.\n")
	default:
		c.out.Text("No delay has reached latency-monitor-threshold.\n")
	}
	return nil
}

func latencyReset(c *call) error {
	m := &c.server.operations.latency
	m.mu.Lock()
	defer m.mu.Unlock()
	before := len(m.events)
	if len(c.args) == 2 {
		clear(m.events)
	}
	for _, name := range c.args[2:] {
		delete(m.events, string(name))
	}
	c.out.Int(before - len(m.events))
	return nil
}

func latencyHistogram(c *call) error {
	c.settleCounters()
	start, count := c.out.Mark(), 0
	for _, command := range allCommands {
		container, _, _ := strings.Cut(command.fullName, "|")
		asked := len(c.args) == 2 || slices.ContainsFunc(c.args[2:], func(name []byte) bool {
			return strings.EqualFold(string(name), command.fullName) || strings.EqualFold(string(name), container)
		})
		if totals := c.server.stats.commands[command.index].durations.runningTotals(); asked && totals.count() > 0 {
			c.out.BulkString(command.fullName)
			c.writeHistogram(totals)
			count++
		}
	}
	c.out.Enclose(start, codec.Map, count)
	return nil
}

// writeHistogram gives a running total for each doubling of the duration at which it grew.
func (c *call) writeHistogram(totals *runningTotals) {
	c.out.Map(2)
	c.intField("calls", totals.count())
	c.out.BulkString("histogram_usec")
	start, count, previous := c.out.Mark(), 0, int64(0)
	for bucket := 0; bucket < bucketCount; bucket += octaveBuckets {
		if totals[bucket] > previous {
			c.out.Int64(bucketEnd(bucket).Microseconds())
			c.out.Int64(totals[bucket])
			count, previous = count+1, totals[bucket]
		}
	}
	c.out.Enclose(start, codec.Map, count)
}

func latencyStatsInfo(r *infoReport) {
	config := r.server.config.Load()
	for _, command := range allCommands {
		totals := r.server.stats.commands[command.index].durations.runningTotals()
		if !config.LatencyTracking || totals.count() == 0 {
			continue
		}
		var fields []string
		for word := range strings.FieldsSeq(config.LatencyPercentiles) {
			percent, _ := strconv.ParseFloat(word, 64) // The setting has been validated.
			fields = append(fields, fmt.Sprintf("p%s=%.3f", word, float64(totals.percentile(percent))/float64(time.Microsecond)))
		}
		r.text("latency_percentiles_usec_"+command.fullName, strings.Join(fields, ","))
	}
}
