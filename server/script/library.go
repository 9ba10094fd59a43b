package script

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"

	"cairn/codec"
	luavm "cairn/server/script/lua"
	"cairn/types"
)

// LoadTimeout is how long a client's library may take to register its functions.
const LoadTimeout = 500 * time.Millisecond

const (
	errBadName     types.Error = "ERR Library names can only contain letters, numbers, or underscores(_) and must be at least one character long"
	errBadMetadata types.Error = "ERR Invalid library metadata"
	errLoadTimeout types.Error = "ERR Error registering functions: ERR FUNCTION LOAD timeout"
)

// Library is a compiled library. It never changes.
type Library struct {
	Name, Source string
	Functions    []*Function // By name.
	chunk        *luavm.Chunk
}

// Function is what a library registered.
type Function struct {
	Name        string
	Description *string
	Flags       Flags
	library     *Library
}

func validName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(c rune) bool {
		return c != '_' && (c < '0' || c > '9') && (c|0x20 < 'a' || c|0x20 > 'z')
	})
}

// LibraryName checks a library's first line, and returns the name that it gives.
func LibraryName(source string) (string, error) {
	if !strings.HasPrefix(source, shebangMark) {
		return "", types.Error("ERR Missing library metadata")
	}
	line, _, hasLine := cutShebang(source)
	words, ok := codec.SplitArgs([]byte(line))
	if !hasLine || !ok {
		return "", errBadMetadata
	}
	const option = "name="
	var names []string
	for _, word := range words[1:] {
		if len(word) < len(option) || !strings.EqualFold(string(word[:len(option)]), option) {
			return "", errorf("ERR Invalid metadata value given: %s", word)
		}
		if names = append(names, string(word[len(option):])); len(names) > 1 {
			return "", types.Error("ERR Invalid metadata value, name argument was given multiple times")
		}
	}
	switch engine := string(words[0][len(shebangMark):]); {
	case len(names) == 0:
		return "", types.Error("ERR Library name was not given")
	case !validName(names[0]):
		return "", errBadName
	case !strings.EqualFold(engine, "lua"):
		return "", errorf("ERR Engine '%s' not found", engine)
	}
	return names[0], nil
}

// NewLibrary compiles a library, and runs it to learn its functions. A timeout of 0 is none.
func (e *Engine) NewLibrary(source string, timeout time.Duration) (*Library, error) {
	name, err := LibraryName(source)
	if err != nil {
		return nil, err
	}
	library := &Library{Name: name, Source: source}
	_, code, _ := cutShebang(source)
	if library.chunk, err = luavm.Compile(code, "@user_function"); err != nil {
		return nil, errorf("ERR Error compiling function: %v", err)
	}
	err = e.run(KindFunction, name, &Request{}, func(m *machine) error {
		if timeout > 0 {
			defer e.stopAfter(m, timeout, errLoadTimeout)()
		}
		registered, err := m.instantiate(library)
		for _, name := range slices.Sorted(maps.Keys(registered)) {
			library.Functions = append(library.Functions, registered[name].Function)
		}
		return err
	})
	if abort, ok := errors.AsType[*Abort](err); ok {
		return nil, abort.Cause // It has called no command, so there is nothing to drop.
	}
	if err == nil && len(library.Functions) == 0 {
		err = types.Error("ERR No functions registered")
	}
	return library, err
}

// stopAfter stops the machine's run after a time, unless cancel is called first.
func (e *Engine) stopAfter(m *machine, timeout time.Duration, reason error) (cancel func()) {
	fired := make(chan struct{})
	timer := time.AfterFunc(timeout, func() {
		defer close(fired)
		e.mu.Lock()
		defer e.mu.Unlock()
		e.stop(m, reason)
	})
	return func() {
		if !timer.Stop() {
			<-fired
		}
	}
}

// Call runs a function of a registry, and writes its reply unless it returns an error.
func (e *Engine) Call(registry *Registry, f *Function, r *Request) error {
	if err := f.Flags.admit(r); err != nil {
		return err
	}
	return e.run(KindFunction, f.Name, r, func(m *machine) error {
		callback, err := m.callback(registry, f)
		if err != nil {
			return err
		}
		return m.answer(r, f.Name, f.Flags, callback, m.setList(new(lua.LTable), r.Keys), m.setList(new(lua.LTable), r.Args))
	})
}
