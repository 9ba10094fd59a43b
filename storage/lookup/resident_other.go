//go:build !linux

package lookup

func readResident(uintptr, []byte, int64) (filled, cold bool) { return false, false }
