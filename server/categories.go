package server

import "slices"

// categorySet is a set of ACL categories. Bit i stands for categoryNames[i].
type categorySet uint32

// categoryNames are in the order in which Redis lists them.
var categoryNames = []string{
	"keyspace", "read", "write", "set", "sortedset", "list", "hash", "string", "array", "bitmap", "hyperloglog", "geo",
	"stream", "pubsub", "admin", "fast", "slow", "blocking", "dangerous", "connection", "transaction", "scripting",
}

// groupCategories holds the groups whose category has another name. Any other
// group brings the category of its own name, if there is one.
var groupCategories = map[string]string{"generic": "keyspace", "sorted-set": "sortedset", "transactions": "transaction"}

var flagCategories = map[commandFlags]categorySet{
	write: categoriesNamed("write"), readonly: categoriesNamed("read"), admin: categoriesNamed("admin", "dangerous"),
	pubsubFlag: categoriesNamed("pubsub"), blocking: categoriesNamed("blocking"), fast: categoriesNamed("fast"),
}

// categoriesNamed takes names in lower case, and passes over unknown ones.
func categoriesNamed(names ...string) (set categorySet) {
	for _, name := range names {
		if i := slices.Index(categoryNames, name); i >= 0 {
			set |= 1 << i
		}
	}
	return set
}

func (set categorySet) names() []string { return bitNames(set, categoryNames) }

// aclCategories depends only on the row, so it can be kept.
func (c *command) aclCategories() categorySet {
	set := categoriesNamed(c.categories...)
	// A mere container takes nothing from its group, nor does a row that names its own subject.
	// The category pubsub comes only with its flag.
	if c.run != nil && c.group != "pubsub" && set&categoriesNamed("set", "sortedset", "list", "connection") == 0 {
		set |= categoriesNamed(c.group, groupCategories[c.group])
	}
	for flag, implied := range flagCategories {
		if c.flags&flag != 0 {
			set |= implied
		}
	}
	if c.group == "scripting" { // Permission to read is not permission to run code.
		set &^= flagCategories[readonly]
	}
	if c.flags&fast == 0 {
		set |= categoriesNamed("slow")
	}
	return set
}

// bitNames returns the names of the bits that are set. The lowest bit's comes first in names.
func bitNames[Bits ~uint16 | ~uint32](bits Bits, names []string) []string {
	var set []string
	for i, name := range names {
		if bits>>i&1 != 0 {
			set = append(set, name)
		}
	}
	return set
}
