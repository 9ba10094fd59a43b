package server

import (
	"fmt"
	"math"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strings"
)

func init() {
	tips := []string{"nondeterministic_output", "request_policy:all_shards", "response_policy:special"}
	register("server", []command{
		{name: "memory", arity: -2, summary: "Holds the commands about memory.", subcommands: []command{
			{name: "usage", arity: -3, flags: readonly, keys: []keySpec{keyAt(2, keyRO)}, run: memoryUsage,
				usage: "key [SAMPLES count]", summary: "Estimates the bytes that a key takes in storage, before compression."},
			{name: "stats", arity: 2, tips: tips, run: memoryStats, summary: "Says what the process's memory holds."},
			{name: "doctor", arity: 2, tips: tips, run: memoryDoctor, summary: "Compares the memory in use with the budget."},
			{name: "malloc-stats", arity: 2, tips: tips, run: memoryMallocStats, summary: "Returns the memory classes of Go's runtime."},
			{name: "purge", arity: 2, tips: onEveryShard, run: memoryPurge,
				summary: "Returns free memory to the system."},
			helpRow(),
		}},
	})
}

func memoryUsage(c *call) (err error) {
	samples := int64(5)
	for option := range slices.Chunk(c.args[3:], 2) {
		if len(option) < 2 || !is(option[0], "SAMPLES") {
			return errSyntax
		}
		if samples, err = parseInt(option[1]); err != nil {
			return err
		}
		if samples < 0 {
			return errSyntax
		}
	}
	if key := c.tx.Key(c.args[2]); key.Exists() {
		c.out.Int64(key.Size(int(min(samples, math.MaxInt32))))
	} else {
		c.out.Null()
	}
	return nil
}

func memoryStats(c *call) error {
	used, resident := c.server.measureMemory()
	gauges, store := c.server.operations.gauges.values(), c.server.store.Stats()
	var keys int64
	for _, counts := range store.Databases {
		keys += counts.Keys
	}
	c.out.Map(11)
	c.intField("peak.allocated", gauges.peakMemory)
	c.intField("total.allocated", used)
	c.intField("startup.allocated", gauges.startupMemory)
	c.intField("clients.normal", c.server.measureClients().total)
	c.intField("cache.bytes", store.CacheBytes)
	c.intField("block-cache.bytes", store.BlockCacheBytes)
	c.intField("keys.count", keys)
	c.intField("dataset.bytes", store.CacheBytes+store.BlockCacheBytes)
	c.out.BulkString("peak.percentage")
	c.out.Double(100 * float64(used) / float64(gauges.peakMemory))
	c.out.BulkString("fragmentation")
	c.out.Double(float64(resident) / float64(used))
	c.intField("fragmentation.bytes", resident-used)
	return nil
}

func memoryDoctor(c *call) error {
	used, _ := c.server.measureMemory()
	budget := c.server.config.Load().MaxMemory
	verdict := "Nothing needs attention: the caches are meant to fill the budget."
	if used > budget {
		verdict = "That is over budget. Look for large requests and buffers in CLIENT LIST, or raise maxmemory."
	}
	c.out.Text(fmt.Sprintf("The process uses %d MB, and maxmemory is %d MB. %s\n", used>>20, budget>>20, verdict))
	return nil
}

func memoryMallocStats(c *call) error {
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
	c.out.Text(string(text))
	return nil
}

func memoryPurge(c *call) error {
	debug.FreeOSMemory()
	c.out.OK()
	return nil
}
