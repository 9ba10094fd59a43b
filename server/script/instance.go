package script

import lua "github.com/yuin/gopher-lua"

// machineFunctions is a machine's own instances of libraries.
type machineFunctions struct {
	registry  *Registry
	instances map[*Library]instance

	loadGlobals *lua.LTable
	loading     *Library // Whose code is running, if any.
	registered  instance
}

// instance is what one run of a library's code registered, by name.
type instance map[string]registration

type registration struct {
	*Function
	callback *lua.LFunction
}

// callback returns a function as this machine has it, first running its library if need be.
func (m *machine) callback(registry *Registry, f *Function) (*lua.LFunction, error) {
	own := &m.functions
	if own.registry != registry {
		kept := map[*Library]instance{}
		for library, registered := range own.instances {
			if registry.Library(library.Name) == library {
				kept[library] = registered
			}
		}
		own.registry, own.instances = registry, kept
	}
	if own.instances[f.library] == nil {
		registered, err := m.instantiate(f.library)
		if err != nil {
			return nil, err
		}
		own.instances[f.library] = registered
	}
	callback := own.instances[f.library][f.Name].callback
	if callback == nil {
		return nil, errorf("ERR library '%s' registers different functions each time it runs", f.library.Name)
	}
	return callback, nil
}

// instantiate runs a library's code, which sees only the globals for loading.
func (m *machine) instantiate(library *Library) (instance, error) {
	own := &m.functions
	if own.loadGlobals == nil {
		own.loadGlobals = m.newLoadGlobals()
	}
	own.loading, own.registered = library, instance{}
	globals := m.vm.SwapGlobals(own.loadGlobals)
	defer func() {
		m.vm.SwapGlobals(globals)
		own.loading, own.registered = nil, nil
	}()
	if _, raised := m.call(m.vm.Load(library.chunk)); raised != nil {
		return nil, errorf("ERR Error registering functions: %v", failureOf(raised.Value))
	}
	return own.registered, nil
}
