package script

import (
	"maps"
	"slices"
	"strings"
)

// Registry is a set of libraries whose functions have different names. It never
// changes. The zero value is empty.
type Registry struct {
	libraries map[string]*Library
	functions map[string]*Function // By name in lower case.
}

// NewRegistry fails if two libraries have a function of one name. Of two
// libraries with one name, the later counts.
func NewRegistry(libraries []*Library) (*Registry, error) {
	r := &Registry{libraries: map[string]*Library{}, functions: map[string]*Function{}}
	for _, library := range libraries {
		r.libraries[library.Name] = library
	}
	for _, library := range libraries {
		if r.libraries[library.Name] != library {
			continue
		}
		for _, f := range library.Functions {
			name := strings.ToLower(f.Name)
			if other := r.functions[name]; other != nil && other.library != library {
				return nil, errorf("ERR Function %s already exists", f.Name)
			}
			r.functions[name] = f
		}
	}
	return r, nil
}

// Library returns the library of a name, or nil.
func (r *Registry) Library(name string) *Library { return r.libraries[name] }

// Libraries lists the libraries by name.
func (r *Registry) Libraries() []*Library {
	return slices.SortedFunc(maps.Values(r.libraries), func(a, b *Library) int { return strings.Compare(a.Name, b.Name) })
}

// Function returns the function of a name in any case, or nil.
func (r *Registry) Function(name []byte) *Function {
	lower := make([]byte, 0, 64)
	for _, c := range name {
		if c-'A' < 26 {
			c += 'a' - 'A'
		}
		lower = append(lower, c)
	}
	return r.functions[string(lower)]
}

// Counts returns how many libraries and functions there are.
func (r *Registry) Counts() (libraries, functions int) {
	for _, library := range r.libraries {
		functions += len(library.Functions)
	}
	return len(r.libraries), functions
}

// SourceBytes is the size of all libraries' sources.
func (r *Registry) SourceBytes() (size int64) {
	for _, library := range r.libraries {
		size += int64(len(library.Source))
	}
	return size
}
