package observe

import (
	"fmt"
	"math"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strings"

	"cairn/server/command"
	"cairn/server/executor"
)

func (f *family) memoryRows() []command.Spec {
	tips := []string{"nondeterministic_output", "request_policy:all_shards", "response_policy:special"}
	return command.Group("server", []command.Spec{
		{Name: "memory", Arity: -2, Summary: "Holds the commands about memory.", Subcommands: []command.Spec{
			{Name: "usage", Arity: -3, Flags: command.ReadOnly, Keys: []command.KeySpec{command.KeyAt(2, command.KeyRO)}, Lookups: command.LooksUpNothing,
				Run:   executor.Bind(memoryUsage),
				Usage: "key [SAMPLES count]", Summary: "Estimates the bytes that a key takes in storage, before compression."},
			{Name: "stats", Arity: 2, Tips: tips, Run: executor.Bind(f.memoryStats), Summary: "Says what the process's memory holds."},
			{Name: "doctor", Arity: 2, Tips: tips, Run: executor.Bind(f.memoryDoctor), Summary: "Compares the memory in use with the budget."},
			{Name: "malloc-stats", Arity: 2, Tips: tips, Run: executor.Bind(memoryMallocStats), Summary: "Returns the memory classes of Go's runtime."},
			{Name: "purge", Arity: 2, Tips: command.OnEveryShard, Run: executor.Bind(memoryPurge),
				Summary: "Returns free memory to the system."},
			command.HelpRow(),
		}},
	})
}

func memoryUsage(c *executor.Call) (err error) {
	samples := int64(5)
	for option := range slices.Chunk(c.Args[3:], 2) {
		if len(option) < 2 || !command.Is(option[0], "SAMPLES") {
			return command.ErrSyntax
		}
		if samples, err = command.ParseInt(option[1]); err != nil {
			return err
		}
		if samples < 0 {
			return command.ErrSyntax
		}
	}
	if key := c.Tx.Key(c.Args[2]); key.Exists() {
		c.Out.Int64(key.Size(int(min(samples, math.MaxInt32))))
	} else {
		c.Out.Null()
	}
	return nil
}

func (f *family) memoryStats(c *executor.Call) error {
	used, resident := f.status.MeasureMemory()
	gauges, store := f.status.Gauges(), c.Store.Stats()
	var keys int64
	for _, counts := range store.Databases {
		keys += counts.Keys
	}
	c.Out.Map(11)
	c.Out.IntField("peak.allocated", gauges.PeakMemory)
	c.Out.IntField("total.allocated", used)
	c.Out.IntField("startup.allocated", gauges.StartupMemory)
	c.Out.IntField("clients.normal", f.status.MeasureClients().Total)
	c.Out.IntField("cache.bytes", store.CacheBytes)
	c.Out.IntField("block-cache.bytes", store.BlockCacheBytes)
	c.Out.IntField("keys.count", keys)
	c.Out.IntField("dataset.bytes", store.CacheBytes+store.BlockCacheBytes)
	c.Out.BulkString("peak.percentage")
	c.Out.Double(100 * float64(used) / float64(gauges.PeakMemory))
	c.Out.BulkString("fragmentation")
	c.Out.Double(float64(resident) / float64(used))
	c.Out.IntField("fragmentation.bytes", resident-used)
	return nil
}

func (f *family) memoryDoctor(c *executor.Call) error {
	used, _ := f.status.MeasureMemory()
	budget := c.Config().MaxMemory
	verdict := "Nothing needs attention: the caches are meant to fill the budget."
	if used > budget {
		verdict = "That is over budget. Look for large requests and buffers in CLIENT LIST, or raise maxmemory."
	}
	c.Out.Text(fmt.Sprintf("The process uses %d MB, and maxmemory is %d MB. %s\n", used>>20, budget>>20, verdict))
	return nil
}

func memoryMallocStats(c *executor.Call) error {
	var samples []metrics.Sample
	for _, metric := range metrics.All() {
		if strings.HasPrefix(metric.Name, "/memory/classes/") {
			samples = append(samples, metrics.Sample{Name: metric.Name})
		}
	}
	metrics.Read(samples)
	var text []byte
	for _, sample := range samples {
		text = fmt.Appendf(text, "%s %d\n", sample.Name, sample.Value.Uint64())
	}
	c.Out.Text(string(text))
	return nil
}

func memoryPurge(c *executor.Call) error {
	debug.FreeOSMemory()
	c.Out.OK()
	return nil
}
