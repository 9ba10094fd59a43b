package types

import "cairn/storage"

func init() {
	kinds[TypeString] = kind{name: "string", check: func(storage.Key) error { return nil }}
}

// String is a string key, which may be missing and then reads as empty.
type String struct {
	storage.Bytes
	Key storage.Key
}

// OpenString fails with ErrWrongType for a key of another type.
func OpenString(tx *storage.Tx, name []byte) (String, error) {
	key, err := open(tx, name, TypeString)
	return String{key.Bytes(), key}, err
}
