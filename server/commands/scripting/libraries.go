package scripting

import (
	"crypto/rand"
	"slices"

	"cairn/dump"
	"cairn/server/command"
	"cairn/server/executor"
	"cairn/server/script"
)

// minLibraryBytes of source may be stored under any budget.
const minLibraryBytes = 4 << 20

type stampedRegistry struct {
	*script.Registry
	stamp string
}

// functions returns the libraries as the running transaction sees them.
func (f *family) functions(c *executor.Call) (*script.Registry, error) {
	stamp := c.Tx.Global(dump.LibraryStamp)
	if latest := f.latest.Load(); latest != nil && latest.stamp == string(stamp) {
		return latest.Registry, nil
	}
	f.compiling.Lock()
	defer f.compiling.Unlock()
	known := &script.Registry{}
	if latest := f.latest.Load(); latest != nil {
		known = latest.Registry
	}
	var libraries []*script.Library
	for _, name := range c.Tx.GlobalNames(dump.LibraryPrefix) {
		library, source := known.Library(name[len(dump.LibraryPrefix):]), c.Tx.Global(name)
		if library == nil || library.Source != string(source) {
			var err error
			if library, err = c.Executor.Scripts.NewLibrary(string(source), 0); err != nil {
				return nil, err
			}
		}
		libraries = append(libraries, library)
	}
	registry, err := new(script.Registry).After(script.Change{Added: libraries})
	if err == nil {
		f.latest.Store(&stampedRegistry{registry, string(stamp)})
	}
	return registry, err
}

// readFunctions is functions for a command whose row gives it no transaction.
func (f *family) readFunctions(c *executor.Call) (registry *script.Registry, err error) {
	err = c.ReadStore(nil, func() (err error) {
		registry, err = f.functions(c)
		return err
	})
	return registry, err
}

// maxLibraryBytes bounds the sources of all libraries, which stay compiled in memory.
func maxLibraryBytes(c *executor.Call) int64 {
	return max(minLibraryBytes, c.Config().MaxMemory/128)
}

// changeFunctions makes the change that plan returns.
func (f *family) changeFunctions(c *executor.Call, plan func(current *script.Registry) (script.Change, error)) error {
	c.Tx.LockStore()
	current, err := f.functions(c)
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
	if size := next.SourceBytes(); size > maxLibraryBytes(c) && size > current.SourceBytes() {
		return command.Errorf("OOM the libraries would have more than %d bytes of source; raise maxmemory", maxLibraryBytes(c))
	}
	var records []string
	for _, library := range slices.Concat(change.Removed, change.Added) {
		records = append(records, dump.LibraryPrefix+library.Name)
	}
	f.storeFunctions(c, next, records)
	return nil
}

// storeFunctions needs the store's lock. It brings the named records, which are
// all that may differ, into line with a registry.
func (f *family) storeFunctions(c *executor.Call, registry *script.Registry, records []string) {
	var changed bool
	for _, name := range records {
		switch library := registry.Library(name[len(dump.LibraryPrefix):]); {
		case library == nil:
			c.Tx.DeleteGlobal(name)
			changed = true
		case string(c.Tx.Global(name)) != library.Source:
			c.Tx.SetGlobal(name, []byte(library.Source))
			changed = true
		}
	}
	if changed {
		c.Tx.SetGlobal(dump.LibraryStamp, []byte(rand.Text()))
	}
	f.latest.Store(&stampedRegistry{registry, string(c.Tx.Global(dump.LibraryStamp))})
}
