package hll

// Same reports whether two strings are HyperLogLogs with equal registers, whatever their encodings and cached estimates.
func Same(a, b []byte) bool {
	var ranks [2]hllRanks
	for i, value := range []hllValue{a, b} {
		if !value.hasValidHeader() || value.mergeInto(&ranks[i]) != nil {
			return false
		}
	}
	return ranks[0] == ranks[1]
}
