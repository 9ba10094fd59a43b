package kinds

import (
	"fmt"
	"math"

	"cairn/codec"
	"cairn/conf"
	"cairn/storage"
	"cairn/types"
)

var byType = func() (index [math.MaxUint8 + 1]*types.Kind) {
	for _, kind := range All {
		index[kind.Type] = kind
	}
	return index
}()

// Of returns the Kind with a stored number. It is nil for 0, which is a missing key's, and for a number that no type has.
func Of(t storage.Type) *types.Kind { return byType[t] }

// Name returns a type's name as TYPE gives it.
func Name(t storage.Type) string {
	switch kind := Of(t); {
	case kind != nil:
		return kind.Name
	case t == 0:
		return "none"
	}
	return ""
}

// Encoding names the form that Redis would give a key's value, with these settings.
func Encoding(key storage.Key, name []byte, config *conf.Config) string {
	kind := Of(key.Type())
	if kind == nil {
		return "raw"
	}
	return kind.Encoding(key, name, func(setting string) int64 {
		n, _ := codec.ParseInt([]byte(config.Get(setting)[0].Value)) // The setting has been validated.
		return n
	})
}

// HasValue reports whether a key exists, and not all parts of its value have expired.
func HasValue(key storage.Key) bool {
	kind := Of(key.Type())
	return key.Exists() && (kind == nil || kind.HasExpired == nil || !kind.HasExpired(key))
}

// Sweep deals with a key whose expiry hint has come due.
func Sweep(tx *storage.Tx, name []byte) {
	key := tx.Key(name) // This deletes it if it has expired.
	var next int64
	if kind := Of(key.Type()); kind != nil && kind.Sweep != nil {
		next = kind.Sweep(key)
	}
	key.Refile(next)
}

// Check verifies the invariants of a key's type.
func Check(key storage.Key) error {
	kind := Of(key.Type())
	if kind == nil {
		return fmt.Errorf("unknown type %d", key.Type())
	}
	return kind.Check(key)
}
