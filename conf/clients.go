package conf

import "strings"

// minClientMemory is the default of maxmemory-clients under any budget.
const minClientMemory = 32 << 20

var maxMemoryClients = effective("maxmemory-clients", "0", sizeOrPercent, func(c *Config) *string { return &c.MaxMemoryClients },
	"[Memory of all clients](operating.md#slow-and-greedy-clients), as a size or a percentage of `maxmemory`. 0 is a quarter of it, and at least 32mb.")

// ClientMemoryBytes is maxmemory-clients in bytes.
func (c *Config) ClientMemoryBytes() int64 {
	number, isPercent := strings.CutSuffix(c.MaxMemoryClients, "%")
	switch n, _ := longNatural.parse(number); { // It has been validated.
	case n == 0:
		return max(c.MaxMemory/4, minClientMemory)
	case isPercent:
		return c.MaxMemory * n / 100
	default:
		return n
	}
}
