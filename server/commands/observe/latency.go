package observe

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"cairn/codec"
	"cairn/server/command"
	"cairn/server/executor"
	"cairn/server/stats"
)

func latencyRows() []command.Spec {
	const flags = command.Admin | command.NoScript | command.Loading | command.Stale
	tips := []string{"nondeterministic_output", "request_policy:all_nodes", "response_policy:special"}
	return command.Group("server", []command.Spec{
		{Name: "latency", Arity: -2, Summary: "Holds the commands about delays.", Subcommands: []command.Spec{
			{Name: "latest", Arity: 2, Flags: flags, Tips: tips, Run: executor.Bind(latencyLatest), Summary: "Returns each event's last and longest delay."},
			{Name: "history", Arity: 3, Flags: flags, Tips: tips, Run: executor.Bind(latencyHistory), Usage: "event",
				Summary: "Returns an event's recent delays."},
			{Name: "graph", Arity: 3, Flags: flags, Tips: tips, Run: executor.Bind(latencyGraph), Usage: "event", Summary: "Draws an event's recent delays."},
			{Name: "doctor", Arity: 2, Flags: flags, Tips: tips, Run: executor.Bind(latencyDoctor), Summary: "Sums up the delays in words."},
			{Name: "reset", Arity: -2, Flags: flags, Tips: []string{"request_policy:all_nodes", "response_policy:agg_sum"}, Run: executor.Bind(latencyReset),
				Usage: "[event ...]", Summary: "Forgets the delays of some events, or of all."},
			{Name: "histogram", Arity: -2, Flags: flags, Tips: tips, Run: executor.Bind(latencyHistogram),
				Usage: "[command ...]", Summary: "Returns how many calls of each command took up to each duration."},
			command.HelpRow(),
		}},
	})
}

func latencyLatest(c *executor.Call) error {
	events := c.Executor.Stats.Latency.Events()
	c.Out.Array(len(events))
	for _, name := range slices.Sorted(maps.Keys(events)) {
		event := events[name]
		last := event.Samples[len(event.Samples)-1]
		c.Out.Array(4)
		c.Out.IntField(name, last.UnixTime)
		c.Out.Int64(last.Milliseconds)
		c.Out.Int64(event.Longest)
	}
	return nil
}

func latencyHistory(c *executor.Call) error {
	samples := c.Executor.Stats.Latency.Events()[string(c.Args[2])].Samples
	c.Out.Array(len(samples))
	for _, sample := range samples {
		c.Out.Array(2)
		c.Out.Int64(sample.UnixTime)
		c.Out.Int64(sample.Milliseconds)
	}
	return nil
}

// latencyGraph draws a bar for each sample, after its age.
func latencyGraph(c *executor.Call) error {
	const width, longestBar = 80, 56
	name := c.Args[2]
	event, found := c.Executor.Stats.Latency.Events()[string(name)]
	if !found {
		return command.Errorf("ERR No samples available for event '%s'", command.QuoteArg(name, len(name)))
	}
	low, _, high := event.Summary()
	graph := fmt.Appendf(nil, "%s - high %d ms, low %d ms (all time high %d ms)\n%s\n", name, high, low, event.Longest, strings.Repeat("-", width))
	for _, sample := range event.Samples {
		age := time.Duration(time.Now().Unix()-sample.UnixTime) * time.Second
		bar := strings.Repeat("#", int(max(1, longestBar*sample.Milliseconds/high)))
		graph = fmt.Appendf(graph, "%10v ago %s %d\n", age, bar, sample.Milliseconds)
	}
	c.Out.Text(string(graph))
	return nil
}

var latencyAdvice = map[string]string{
	"command":      "SLOWLOG GET names the commands.",
	"fast-command": "Commands that do little work were slow: they read from the disk, or waited for a key or for a checkpoint.",
	"expire-cycle": "Many keys expired at once. Spread their deadlines.",
}

func latencyDoctor(c *executor.Call) error {
	events := c.Executor.Stats.Latency.Events()
	var report []byte
	for _, name := range slices.Sorted(maps.Keys(events)) {
		event := events[name]
		_, mean, _ := event.Summary()
		report = fmt.Appendf(report, "%s: %d recent delays of %d ms on average. The longest ever took %d ms. %s\n",
			name, len(event.Samples), mean, event.Longest, latencyAdvice[name])
	}
	switch {
	case len(report) > 0:
		c.Out.Text(string(report))
	case c.Config().LatencyMilliseconds == 0:
		c.Out.Text("Latency monitoring is disabled. Turn it on with CONFIG SET latency-monitor-threshold <milliseconds>.\n")
	default:
		c.Out.Text("No delay has reached latency-monitor-threshold.\n")
	}
	return nil
}

func latencyReset(c *executor.Call) error {
	c.Out.Int(c.Executor.Stats.Latency.Forget(command.ArgStrings(c.Args[2:])...))
	return nil
}

func latencyHistogram(c *executor.Call) error {
	c.SettleCounters()
	start, count := c.Out.Mark(), 0
	for _, spec := range c.Table.All() {
		container, _, _ := strings.Cut(spec.FullName, "|")
		asked := len(c.Args) == 2 || slices.ContainsFunc(c.Args[2:], func(name []byte) bool {
			return strings.EqualFold(string(name), spec.FullName) || strings.EqualFold(string(name), container)
		})
		if totals := c.Executor.Stats.Of(spec).Durations.RunningTotals(); asked && totals.Count() > 0 {
			c.Out.BulkString(spec.FullName)
			writeHistogram(c, totals)
			count++
		}
	}
	c.Out.Enclose(start, codec.Map, count)
	return nil
}

// writeHistogram gives a running total for each doubling of the duration at which it grew.
func writeHistogram(c *executor.Call, totals *stats.RunningTotals) {
	c.Out.Map(2)
	c.Out.IntField("calls", totals.Count())
	c.Out.BulkString("histogram_usec")
	start, count, previous := c.Out.Mark(), 0, int64(0)
	for bucket := 0; bucket < stats.BucketCount; bucket += stats.OctaveBuckets {
		if totals[bucket] > previous {
			c.Out.Int64(stats.BucketEnd(bucket).Microseconds())
			c.Out.Int64(totals[bucket])
			count, previous = count+1, totals[bucket]
		}
	}
	c.Out.Enclose(start, codec.Map, count)
}
