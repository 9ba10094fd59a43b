// Package scripting has the commands of Lua scripts and functions.
package scripting

import (
	"slices"
	"sync"
	"sync/atomic"

	"cairn/server/command"
	"cairn/server/script"
)

// family is what the handlers are given.
type family struct {
	cache *script.Cache
	// latest is the stored libraries, compiled. A transaction uses them only if it reads
	// their stamp, so those of one that did not commit are never seen.
	latest    atomic.Pointer[stampedRegistry]
	compiling sync.Mutex
}

// Rows returns the family's part of the command table.
func Rows(cache *script.Cache) []command.Spec {
	f := &family{cache: cache}
	return slices.Concat(f.functionRows(), f.scriptRows())
}
