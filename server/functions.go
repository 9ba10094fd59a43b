package server

import (
	"crypto/rand"
	"slices"
	"sync"
	"sync/atomic"

	"cairn/dump"
	"cairn/server/script"
)

// minLibraryBytes of source may be stored under any budget.
const minLibraryBytes = 4 << 20

// functionStore keeps the stored libraries compiled. A transaction uses them only
// if it reads their stamp, so those of one that did not commit are never seen.
type functionStore struct {
	latest    atomic.Pointer[stampedRegistry]
	compiling sync.Mutex
}

type stampedRegistry struct {
	*script.Registry
	stamp string
}

// functions returns the libraries as the running transaction sees them.
func (c *call) functions() (*script.Registry, error) {
	store, stamp := &c.server.scripting.functions, c.tx.Global(dump.LibraryStamp)
	if latest := store.latest.Load(); latest != nil && latest.stamp == string(stamp) {
		return latest.Registry, nil
	}
	store.compiling.Lock()
	defer store.compiling.Unlock()
	known := &script.Registry{}
	if latest := store.latest.Load(); latest != nil {
		known = latest.Registry
	}
	var libraries []*script.Library
	for _, name := range c.tx.GlobalNames(dump.LibraryPrefix) {
		library, source := known.Library(name[len(dump.LibraryPrefix):]), c.tx.Global(name)
		if library == nil || library.Source != string(source) {
			var err error
			if library, err = c.server.scriptEngine().NewLibrary(string(source), 0); err != nil {
				return nil, err
			}
		}
		libraries = append(libraries, library)
	}
	registry, err := new(script.Registry).After(script.Change{Added: libraries})
	if err == nil {
		store.latest.Store(&stampedRegistry{registry, string(stamp)})
	}
	return registry, err
}

// readFunctions is functions for a command whose row gives it no transaction.
func (c *call) readFunctions() (registry *script.Registry, err error) {
	err = c.readStore(nil, func() (err error) {
		registry, err = c.functions()
		return err
	})
	return registry, err
}

// maxLibraryBytes bounds the sources of all libraries, which stay compiled in memory.
func (c *call) maxLibraryBytes() int64 {
	return max(minLibraryBytes, c.server.config.Load().MaxMemory/128)
}

// changeFunctions makes the change that plan returns.
func (c *call) changeFunctions(plan func(current *script.Registry) (script.Change, error)) error {
	c.tx.LockStore()
	current, err := c.functions()
	if err != nil {
		return err
	}
	change, err := plan(current)
	if err != nil {
		return err
	}
	next, err := current.After(change)
	if err != nil {
		return err
	}
	if size := next.SourceBytes(); size > c.maxLibraryBytes() && size > current.SourceBytes() {
		return errorf("OOM the libraries would have more than %d bytes of source; raise maxmemory", c.maxLibraryBytes())
	}
	var records []string
	for _, library := range slices.Concat(change.Removed, change.Added) {
		records = append(records, dump.LibraryPrefix+library.Name)
	}
	c.storeFunctions(next, records)
	return nil
}

// storeFunctions needs the store's lock. It brings the named records, which are
// all that may differ, into line with a registry.
func (c *call) storeFunctions(registry *script.Registry, records []string) {
	var changed bool
	for _, name := range records {
		switch library := registry.Library(name[len(dump.LibraryPrefix):]); {
		case library == nil:
			c.tx.DeleteGlobal(name)
			changed = true
		case string(c.tx.Global(name)) != library.Source:
			c.tx.SetGlobal(name, []byte(library.Source))
			changed = true
		}
	}
	if changed {
		c.tx.SetGlobal(dump.LibraryStamp, []byte(rand.Text()))
	}
	c.server.scripting.functions.latest.Store(&stampedRegistry{registry, string(c.tx.Global(dump.LibraryStamp))})
}
