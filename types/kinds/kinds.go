// Package kinds has the one list of types, and finds the Kind that a key or an event belongs to.
package kinds

import (
	"cairn/types"
	"cairn/types/bloom"
	"cairn/types/hash"
	"cairn/types/list"
	"cairn/types/set"
	"cairn/types/str"
	"cairn/types/stream"
	"cairn/types/zset"
)

// All has every type of value.
var All = []*types.Kind{&str.Kind, &list.Kind, &set.Kind, &zset.Kind, &hash.Kind, &stream.Kind, &bloom.Kind}
