package kinds

import (
	"math"
	"slices"

	"cairn/types"
)

var byValueType = func() (index [math.MaxUint8 + 1]*types.Kind) {
	for _, kind := range All {
		for _, valueType := range kind.RDB.Reads {
			index[valueType] = kind
		}
	}
	return index
}()

// OfValueType returns the Kind that reads one of RDB's value types, or nil.
func OfValueType(valueType byte) *types.Kind { return byValueType[valueType] }

// OfModule returns the Kind that reads the values with a module's ID, or nil.
func OfModule(id uint64) *types.Kind {
	for _, kind := range All {
		if slices.Contains(kind.RDB.Modules, id) {
			return kind
		}
	}
	return nil
}
