package luavm

import (
	"reflect"
	"unsafe"

	lua "github.com/yuin/gopher-lua"
)

// What things take in gopher-lua, roughly.
const (
	slotBytes       = 16
	numberBytes     = 8
	stringBytes     = 16 // Besides the text.
	emptyTableBytes = 96
	fieldBytes      = 96  // In a table's two maps and its list of keys.
	firstFieldBytes = 512 // For the maps themselves.
	functionBytes   = 64
	upvalueBytes    = 64
	codeBytes       = 12 // For an instruction and its line.
	handleBytes     = 400
	coroutineBytes  = 16 << 10 // For the stacks of one that has begun.

	// Strings shorter than this are not worth an entry in a map.
	shortString = 256
)

func tableBytes(items, fields int) int {
	return emptyTableBytes + items*slotBytes + min(fields, 1)*firstFieldBytes + fields*fieldBytes
}

// gopher-lua does not show how much room a table has, nor the keys that it keeps
// of deleted fields, nor a thread's registers.
var (
	tableItems        = privateField[[]lua.LValue](reflect.TypeFor[lua.LTable](), "array")
	tableKeys         = privateField[[]lua.LValue](reflect.TypeFor[lua.LTable](), "keys")
	threadRegistry, _ = reflect.TypeFor[lua.LState]().FieldByName("reg")
	registryValues    = privateField[[]lua.LValue](threadRegistry.Type.Elem(), "array")
	registryTop       = privateField[int](threadRegistry.Type.Elem(), "top")
)

// registers returns those of a thread that are in use, with room for the others.
func registers(thread *lua.LState) []lua.LValue {
	registry := *(*unsafe.Pointer)(unsafe.Add(unsafe.Pointer(thread), threadRegistry.Offset))
	values := registryValues(registry)
	return values[:min(registryTop(registry), len(values))]
}

// privateField returns the reader of a field. It panics if another version of gopher-lua has no such field.
func privateField[T any](owner reflect.Type, name string) func(unsafe.Pointer) T {
	field, _ := owner.FieldByName(name)
	if field.Type != reflect.TypeFor[T]() {
		panic("luavm: " + owner.String() + " has no field " + name + " of the expected type")
	}
	offset := field.Offset
	return func(p unsafe.Pointer) T { return *(*T)(unsafe.Add(p, offset)) }
}

// census adds up the values that it is shown, and all that they refer to, each once.
type census struct {
	state   *State
	bytes   int
	seen    map[unsafe.Pointer]struct{}
	recent  [256]*byte // Short strings, by their address.
	pending []lua.LValue
}

// census returns about how many bytes the running call can reach. It stops counting past most.
func (s *State) census(most int) int {
	c := census{state: s, seen: make(map[unsafe.Pointer]struct{}, s.watch.objects)}
	c.add(s.globals)
	for _, thread := range s.active {
		c.addRegisters(thread)
	}
	for co := range s.coroutines.begun {
		c.bytes += coroutineBytes
		c.addRegisters(co.thread)
	}
	for len(c.pending) > 0 && c.bytes <= most {
		value := c.pending[len(c.pending)-1]
		c.pending = c.pending[:len(c.pending)-1]
		c.open(value)
	}
	s.watch.objects = len(c.seen)
	return c.bytes
}

func (c *census) isNew(p unsafe.Pointer) bool {
	before := len(c.seen)
	c.seen[p] = struct{}{}
	return len(c.seen) > before
}

func (c *census) addRegisters(thread *lua.LState) {
	const frameBytes = 3 * slotBytes // For a register, and its share of a call's frame.
	inUse := registers(thread)
	c.bytes += len(inUse) * frameBytes
	c.addAll(inUse)
}

func (c *census) addAll(values []lua.LValue) {
	for _, value := range values {
		c.add(value)
	}
}

func (c *census) add(value lua.LValue) {
	var p unsafe.Pointer
	switch value := value.(type) {
	case lua.LNumber:
		c.bytes += numberBytes
	case lua.LString:
		c.addString(string(value))
	case *lua.LTable:
		p = unsafe.Pointer(value)
	case *lua.LFunction:
		p = unsafe.Pointer(value)
	case *lua.LState:
		p = unsafe.Pointer(value)
	case *lua.LUserData:
		p = unsafe.Pointer(value)
	}
	if p != nil && c.isNew(p) {
		c.pending = append(c.pending, value)
	}
}

func (c *census) addString(text string) {
	data := unsafe.StringData(text)
	if len(text) < shortString {
		slot := &c.recent[uintptr(unsafe.Pointer(data))>>3%uintptr(len(c.recent))]
		if *slot == data {
			return
		}
		*slot = data
	} else if !c.isNew(unsafe.Pointer(data)) {
		return
	}
	c.bytes += stringBytes + len(text)
}

func (c *census) open(value lua.LValue) {
	switch value := value.(type) {
	case *lua.LTable:
		c.openTable(value)
	case *lua.LFunction:
		c.bytes += functionBytes + len(value.Upvalues)*upvalueBytes
		c.addCode(value.Proto)
		for _, upvalue := range value.Upvalues {
			if upvalue != nil {
				c.add(upvalue.Value())
			}
		}
	case *lua.LState:
		c.bytes += handleBytes
		c.add(coroutineOf(value).body)
	case *lua.LUserData:
		c.bytes += functionBytes
		c.add(value.Metatable)
	}
}

func (c *census) openTable(table *lua.LTable) {
	if table.Metatable != lua.LNil {
		if _, readOnly := c.state.views[table]; readOnly { // It is the same for every call.
			return
		}
		c.add(table.Metatable)
	}
	items, keys := tableItems(unsafe.Pointer(table)), tableKeys(unsafe.Pointer(table))
	c.bytes += tableBytes(cap(items), len(keys))
	c.addAll(items)
	for _, key := range keys {
		c.add(key)
		c.add(table.RawGetH(key))
	}
}

func (c *census) addCode(proto *lua.FunctionProto) {
	if proto == nil || !c.isNew(unsafe.Pointer(proto)) {
		return
	}
	c.bytes += int(unsafe.Sizeof(*proto)) + len(proto.Code)*codeBytes + len(proto.Constants)*slotBytes
	c.addAll(proto.Constants)
	for _, inner := range proto.FunctionPrototypes {
		c.addCode(inner)
	}
}
