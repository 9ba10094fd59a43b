package server

import (
	"crypto/rand"
	"sync"
	"sync/atomic"

	"cairn/dump"
	"cairn/server/script"
	"cairn/storage"
)

// An import writes these global records too.
const (
	libraryPrefix = dump.LibraryPrefix
	libraryStamp  = dump.LibraryStamp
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
	store, stamp := &c.server.scripting.functions, c.tx.Global(libraryStamp)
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
	for _, name := range c.tx.GlobalNames(libraryPrefix) {
		library, source := known.Library(name[len(libraryPrefix):]), c.tx.Global(name)
		if library == nil || library.Source != string(source) {
			var err error
			if library, err = c.server.scriptEngine().NewLibrary(string(source), 0); err != nil {
				return nil, err
			}
		}
		libraries = append(libraries, library)
	}
	registry, err := script.NewRegistry(libraries)
	if err == nil {
		store.latest.Store(&stampedRegistry{registry, string(stamp)})
	}
	return registry, err
}

// readFunctions is functions for a command whose row gives it no transaction.
func (c *call) readFunctions() (registry *script.Registry, err error) {
	if c.within != topLevel {
		return c.functions()
	}
	err = c.tx.Run(storage.Read, c.client.db, nil, func() (err error) {
		registry, err = c.functions()
		return err
	})
	return registry, err
}

// maxLibraryBytes bounds the sources of all libraries, which stay compiled in memory.
func (c *call) maxLibraryBytes() int64 {
	return max(minLibraryBytes, c.server.config.Load().MaxMemory/128)
}

// changeFunctions replaces the libraries with those that change returns.
func (c *call) changeFunctions(change func(current *script.Registry) ([]*script.Library, error)) error {
	c.tx.LockStore()
	current, err := c.functions()
	if err != nil {
		return err
	}
	libraries, err := change(current)
	if err != nil {
		return err
	}
	next, err := script.NewRegistry(libraries)
	if err != nil {
		return err
	}
	if size := next.SourceBytes(); size > c.maxLibraryBytes() && size > current.SourceBytes() {
		return errorf("OOM the libraries would have more than %d bytes of source; raise maxmemory", c.maxLibraryBytes())
	}
	c.storeFunctions(next)
	return nil
}

// storeFunctions writes what differs between the store and a registry.
func (c *call) storeFunctions(registry *script.Registry) {
	c.tx.LockStore()
	var changed bool
	for _, name := range c.tx.GlobalNames(libraryPrefix) {
		if registry.Library(name[len(libraryPrefix):]) == nil {
			c.tx.DeleteGlobal(name)
			changed = true
		}
	}
	for _, library := range registry.Libraries() {
		if name := libraryPrefix + library.Name; string(c.tx.Global(name)) != library.Source {
			c.tx.SetGlobal(name, []byte(library.Source))
			changed = true
		}
	}
	if changed {
		c.tx.SetGlobal(libraryStamp, []byte(rand.Text()))
	}
	c.server.scripting.functions.latest.Store(&stampedRegistry{registry, string(c.tx.Global(libraryStamp))})
}
