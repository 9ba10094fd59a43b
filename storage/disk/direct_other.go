//go:build !linux

package disk

import "github.com/cockroachdb/pebble/v2/vfs"

// BypassPageCache does nothing on this system.
func BypassPageCache(vfs.File) {}
