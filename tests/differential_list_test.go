package tests

import "strconv"

func init() {
	valueReaders["list"] = func(key string) [][]string { return [][]string{{"LRANGE", key, "0", "-1"}} }
	// In a small list, Redis cuts LSET's index to 32 bits and so overwrites some
	// other element. cairn reports that the index is out of range.
	unfitCommands["lset"] = func(args []string) bool {
		if len(args) < 3 {
			return false
		}
		index, err := strconv.ParseInt(args[2], 10, 64)
		return err == nil && index != int64(int32(index))
	}
}
