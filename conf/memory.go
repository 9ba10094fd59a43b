package conf

import (
	"cmp"
	"errors"
	"os"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	minMemory = 32 << 20
	maxMemory = 1 << 50 // Leaves room to compute shares of it.
)

var errTooLittleMemory = errors.New("argument must be at least 32mb, or 0 for a quarter of the machine's memory")

// memoryBudget takes less than minMemory only from CONFIG SET. See Config.UnmetMemory.
var memoryBudget = &setting{
	name: "maxmemory", initial: "0",
	doc: "[Memory budget](#memory) of the process, at least 32mb. 0 is a quarter of the machine's or container's memory.",
	get: func(c *Config) string { return formatInt(c.StatedMemory()) },
	set: func(c *Config, text string) error {
		switch n, err := size(0, maxMemory).parse(text); {
		case err != nil:
			return err
		case n == 0:
			c.MaxMemory, c.UnmetMemory = defaultMemory(), 0
		case n < minMemory:
			c.MaxMemory, c.UnmetMemory = minMemory, n
		default:
			c.MaxMemory, c.UnmetMemory = n, 0
		}
		return nil
	},
}

// StatedMemory is maxmemory as it was set.
func (c *Config) StatedMemory() int64 { return cmp.Or(c.UnmetMemory, c.MaxMemory) }

var defaultMemory = sync.OnceValue(func() int64 {
	return quarterOfLeast(memlimit.FromSystem, func() (uint64, error) { return cgroupMemoryLimit(os.DirFS("/")) })
})

// quarterOfLeast passes over limits that are unknown, as a cgroup's is outside a container.
func quarterOfLeast(limits ...memlimit.Provider) int64 {
	least := uint64(maxMemory)
	for _, limit := range limits {
		if bytes, err := limit(); err == nil {
			least = min(least, bytes)
		}
	}
	if least == maxMemory {
		return 1 << 30
	}
	return max(int64(least/4), minMemory)
}
