package disk

import (
	"math"
	"syscall"
)

// DescriptorLimit is how many files the process may have open. Go has raised it as far as it can.
func DescriptorLimit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}

// TableDescriptors is how many files Pebble may have open. It takes no less than 74.
func TableDescriptors() int { return min(max(DescriptorLimit()/16, 74), 1000) }

// LookupDescriptors is how many tables may be open for point reads.
func LookupDescriptors() int { return min(DescriptorLimit()/8, 1000) }

// Descriptors is how many a store needs: for its tables, the log, a checkpoint, compactions and sorts.
func Descriptors() int { return TableDescriptors() + LookupDescriptors() + 24 }
