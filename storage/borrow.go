package storage

import (
	"cmp"

	"cairn/storage/datadir"
	"cairn/storage/disk"
)

// Borrow lets a stopped server's store be opened without a write to its directory, though a store
// recovers and takes checkpoints. The options that it returns are for a working copy in the empty
// folder scratch, which holds only what changes. No server can start until release is called.
func Borrow(options Options, scratch string) (borrowed Options, release func() error, err error) {
	options = options.withDefaults()
	dir, err := datadir.Lock(disk.Untouched(options.FS), options.Dir, options.Mode, false)
	if err != nil {
		return options, nil, err
	}
	options.Dir = scratch
	if options.FS, err = disk.CopyOnWrite(options.FS, dir.Root, datadir.In(options.FS, scratch).Root); err != nil {
		return options, nil, cmp.Or(err, dir.Unlock())
	}
	return options, dir.Unlock, nil
}
