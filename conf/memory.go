package conf

import (
	"errors"
	"os"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	minMemory = 32 << 20
	maxMemory = 1 << 50 // Leaves room to compute shares of it.
)

var memoryBudget = syntax[int64]{format: formatInt, parse: func(s string) (int64, error) {
	n, err := size(0, maxMemory).parse(s)
	switch {
	case err != nil:
		return 0, err
	case n == 0:
		return defaultMemory(), nil
	case n < minMemory:
		return 0, errors.New("argument must be at least 32mb, or 0 for a quarter of the machine's memory")
	}
	return n, nil
}}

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
