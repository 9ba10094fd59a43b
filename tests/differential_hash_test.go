package tests

import "strings"

func init() {
	comparers["hgetall"] = unordered(2)
	comparers["hkeys"] = unordered(1)
	comparers["hvals"] = unordered(1)
	comparers["hscan"] = wholeScan(2, hscanWidth)
	compareAsRandom("hrandfield", "HMGET")
	valueReaders["hash"] = func(key string) [][]string { return [][]string{{"HGETALL", key}, {"HLEN", key}} }
}

// hscanWidth is 1 with NOVALUES, unless that word is another option's value.
func hscanWidth(args []string) int {
	for i := 3; i < len(args); i += 2 {
		if strings.EqualFold(args[i], "NOVALUES") {
			return 1
		}
	}
	return 2
}
