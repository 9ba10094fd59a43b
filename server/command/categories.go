package command

import "slices"

// CategorySet is a set of ACL categories. Bit i stands for AllCategoryNames[i].
type CategorySet uint32

// CategoryNames are those of a Redis without modules, in the order in which it lists them.
var CategoryNames = []string{
	"keyspace", "read", "write", "set", "sortedset", "list", "hash", "string", "array", "bitmap", "hyperloglog", "geo",
	"stream", "pubsub", "admin", "fast", "slow", "blocking", "dangerous", "connection", "transaction", "scripting",
}

// AllCategoryNames adds those of the modules that Redis 8 bundles.
var AllCategoryNames = slices.Concat(CategoryNames, []string{"bloom", "cuckoo", "cms", "topk", "tdigest", "search", "json", "timeseries"})

// groupCategories holds the groups whose category has another name. Any other
// group brings the category of its own name, if there is one.
var groupCategories = map[string]string{"generic": "keyspace", "sorted-set": "sortedset", "transactions": "transaction"}

var flagCategories = map[Flags]CategorySet{
	Write: CategoriesNamed("write"), ReadOnly: CategoriesNamed("read"), Admin: CategoriesNamed("admin", "dangerous"),
	PubSub: CategoriesNamed("pubsub"), Blocking: CategoriesNamed("blocking"), Fast: CategoriesNamed("fast"),
}

// CategoriesNamed takes names in lower case, and passes over unknown ones.
func CategoriesNamed(names ...string) (set CategorySet) {
	for _, name := range names {
		if i := slices.Index(AllCategoryNames, name); i >= 0 {
			set |= 1 << i
		}
	}
	return set
}

// Names lists the categories.
func (set CategorySet) Names() []string { return bitNames(set, AllCategoryNames) }

// ACLCategories depends only on the row, so it can be kept.
func (s *Spec) ACLCategories() CategorySet {
	set := CategoriesNamed(s.Categories...)
	// A mere container takes nothing from its group, nor does a row that names its own subject.
	// The category pubsub comes only with its flag.
	if s.Run != nil && s.Group != "pubsub" && set&CategoriesNamed("set", "sortedset", "list", "connection") == 0 {
		set |= CategoriesNamed(s.Group, groupCategories[s.Group])
	}
	for flag, implied := range flagCategories {
		if s.Flags&flag != 0 {
			set |= implied
		}
	}
	if s.Group == "scripting" { // Permission to read is not permission to run code.
		set &^= flagCategories[ReadOnly]
	}
	if s.Flags&Fast == 0 {
		set |= CategoriesNamed("slow")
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
