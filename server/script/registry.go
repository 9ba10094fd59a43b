package script

import (
	"slices"
	"strings"

	"github.com/tidwall/btree"
)

// Registry is a set of libraries whose functions have different names. It never
// changes, and shares its trees with those made from it. The zero value is empty.
type Registry struct {
	libraries   btree.Map[string, *Library]
	functions   btree.Map[string, *Function] // By name in lower case.
	sourceBytes int64
	// functionCount tells apart a library's functions whose names differ only in case.
	functionCount int
}

// Change is libraries to remove and to add. An added one replaces one of its name.
type Change struct{ Removed, Added []*Library }

// After returns the registry that a change gives, at a cost that follows the
// change's size. It fails if two libraries would have a function of one name.
// Only one goroutine at a time may call it on a registry.
func (r *Registry) After(change Change) (*Registry, error) {
	next := &Registry{*r.libraries.Copy(), *r.functions.Copy(), r.sourceBytes, r.functionCount}
	for _, library := range slices.Concat(change.Removed, change.Added) {
		next.remove(library.Name)
	}
	for _, library := range change.Added {
		if err := next.add(library); err != nil {
			return nil, err
		}
	}
	return next, nil
}

func (r *Registry) remove(name string) {
	library, found := r.libraries.Delete(name)
	if !found {
		return
	}
	for _, f := range library.Functions {
		r.functions.Delete(strings.ToLower(f.Name))
	}
	r.sourceBytes -= int64(len(library.Source))
	r.functionCount -= len(library.Functions)
}

func (r *Registry) add(library *Library) error {
	r.libraries.Set(library.Name, library)
	for _, f := range library.Functions {
		if other, found := r.functions.Set(strings.ToLower(f.Name), f); found && other.library != library {
			return errorf("ERR Function %s already exists", f.Name)
		}
	}
	r.sourceBytes += int64(len(library.Source))
	r.functionCount += len(library.Functions)
	return nil
}

// Library returns the library of a name, or nil.
func (r *Registry) Library(name string) *Library {
	library, _ := r.libraries.Get(name)
	return library
}

// Libraries lists the libraries by name.
func (r *Registry) Libraries() []*Library { return r.libraries.Values() }

// Function returns the function of a name in any case, or nil.
func (r *Registry) Function(name []byte) *Function {
	lower := make([]byte, 0, 64)
	for _, c := range name {
		if c-'A' < 26 {
			c += 'a' - 'A'
		}
		lower = append(lower, c)
	}
	f, _ := r.functions.Get(string(lower))
	return f
}

// Counts returns how many libraries and functions there are.
func (r *Registry) Counts() (libraries, functions int) { return r.libraries.Len(), r.functionCount }

// SourceBytes is the size of all libraries' sources.
func (r *Registry) SourceBytes() int64 { return r.sourceBytes }
