package lualib

import (
	"math"

	lua "github.com/yuin/gopher-lua"

	luavm "cairn/server/script/lua"
)

// The first bytes of MessagePack's values. Each sized form is followed by those twice as wide.
const (
	packFixMap    = 0x80
	packFixArray  = 0x90
	packFixString = 0xa0
	packNil       = 0xc0
	packFalse     = 0xc2
	packTrue      = 0xc3
	packFloat32   = 0xca
	packFloat64   = 0xcb
	packUint8     = 0xcc
	packInt8      = 0xd0
	packString8   = 0xd9
	packArray16   = 0xdc
	packMap16     = 0xde
	packNegative  = 0xe0
)

// maxPackedDepth is the nesting at which a table is packed as nil.
const maxPackedDepth = 16

func openMessagePack(vm *luavm.State) {
	library := vm.AddLibrary("cmsgpack", map[string]lua.LGFunction{
		"pack":       pack,
		"unpack":     func(L *lua.LState) int { return unpack(L, 0, 0) },
		"unpack_one": func(L *lua.LState) int { return unpack(L, 1, luavm.Opt(L, 2, luavm.CheckInteger, 0)) },
		"unpack_limit": func(L *lua.LState) int {
			return unpack(L, luavm.CheckInteger(L, 2), luavm.Opt(L, 3, luavm.CheckInteger, 0))
		},
	})
	library.RawSetString("_NAME", lua.LString("cmsgpack"))
	library.RawSetString("_VERSION", lua.LString("lua-cmsgpack 0.4.0"))
}

func pack(L *lua.LState) int {
	checkArg(L, L.GetTop() > 0, 0, "MessagePack pack needs input.")
	p := packer{L: L, out: make([]byte, 0, 128)}
	for n := 1; n <= L.GetTop(); n++ {
		p.value(L.Get(n), 0)
	}
	return luavm.Return(L, lua.LString(p.out))
}

type packer struct {
	L     *lua.LState
	out   []byte
	tally luavm.Tally
}

func (p *packer) value(value lua.LValue, depth int) {
	checkProgress(p.L, &p.tally, len(p.out))
	switch value := value.(type) {
	case lua.LString:
		p.header(len(value), packFixString, 32, packString8, 1)
		p.out = append(p.out, value...)
	case lua.LNumber:
		p.number(float64(value))
	case lua.LBool:
		if value {
			p.out = append(p.out, packTrue)
		} else {
			p.out = append(p.out, packFalse)
		}
	case *lua.LTable:
		p.table(luavm.Contents(p.L, value), depth)
	default:
		p.out = append(p.out, packNil)
	}
}

// word writes a first byte, and the low bytes of a number.
func (p *packer) word(first byte, n uint64, width int) {
	p.out = append(p.out, first)
	for shift := 8 * (width - 1); shift >= 0; shift -= 8 {
		p.out = append(p.out, byte(n>>shift))
	}
}

// narrowest writes n in the first form, from that of the given width on, that holds magnitude.
func (p *packer) narrowest(first byte, width int, n, magnitude uint64) {
	for magnitude>>(8*width) != 0 {
		first, width = first+1, 2*width
	}
	p.word(first, n, width)
}

// header writes a length: within the first byte if it is below fixedLimit.
func (p *packer) header(length int, fixed byte, fixedLimit int, sized byte, width int) {
	if length < fixedLimit {
		p.out = append(p.out, fixed|byte(length))
	} else {
		p.narrowest(sized, width, uint64(length), uint64(length))
	}
}

func (p *packer) number(number float64) {
	switch n := luavm.Truncate(number); {
	case float64(n) != number && float64(float32(number)) == number:
		p.word(packFloat32, uint64(math.Float32bits(float32(number))), 4)
	case float64(n) != number:
		p.word(packFloat64, math.Float64bits(number), 8)
	case -32 <= n && n <= math.MaxInt8:
		p.out = append(p.out, byte(n))
	case n > 0:
		p.narrowest(packUint8, 1, uint64(n), uint64(n))
	default:
		p.narrowest(packInt8, 1, uint64(n), uint64(^n)<<1)
	}
}

func (p *packer) table(table *lua.LTable, depth int) {
	if depth == maxPackedDepth {
		p.out = append(p.out, packNil)
		return
	}
	if count, highest, isList := listShape(table); isList && count == highest {
		p.header(count, packFixArray, 16, packArray16, 2)
		for i := range count {
			p.value(table.RawGet(lua.LNumber(i+1)), depth+1)
		}
		return
	}
	count := 0
	for range fields(table) {
		count++
	}
	p.header(count, packFixMap, 16, packMap16, 2)
	for key, value := range fields(table) {
		p.value(key, depth+1)
		p.value(value, depth+1)
	}
}

// unpack returns up to limit values from offset on, after the offset of what is
// left. If both are 0, it returns just all values.
func unpack(L *lua.LState, limit, offset int) int {
	data := luavm.CheckString(L, 1)
	switch {
	case offset < 0 || limit < 0:
		luavm.Raise(L, "Invalid request to unpack with offset of %d and limit of %d.", int32(offset), len(data))
	case offset > len(data):
		luavm.Raise(L, "Start offset %d greater than input length %d.", int32(offset), len(data))
	}
	all, u := limit == 0 && offset == 0, unpacker{L: L, data: data, rest: data[offset:]}
	L.SetTop(1)
	for u.rest != "" && (all || L.GetTop() <= limit) {
		luavm.CheckStack(L, 1, "too many return values at once; use unpack_one or unpack_limit instead.")
		L.Push(u.value(0))
	}
	if all {
		return L.GetTop() - 1
	}
	if offset = len(data) - len(u.rest); u.rest == "" {
		offset = -1
	}
	L.Replace(1, lua.LNumber(offset))
	return L.GetTop()
}

type unpacker struct {
	L          *lua.LState
	data, rest string
	tally      luavm.Tally
}

func (u *unpacker) take(n uint64) string {
	if n > uint64(len(u.rest)) {
		luavm.Raise(u.L, "Missing bytes in input.")
	}
	taken := u.rest[:n]
	u.rest = u.rest[n:]
	return taken
}

func (u *unpacker) word(width uint64) (n uint64) {
	for _, b := range []byte(u.take(width)) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (u *unpacker) value(depth int) lua.LValue {
	luavm.Poll(u.L)
	switch first := u.take(1)[0]; {
	case first < packFixMap || first >= packNegative:
		return lua.LNumber(int8(first))
	case first < packFixArray:
		return u.fields(uint64(first-packFixMap), depth+1)
	case first < packFixString:
		return u.items(uint64(first-packFixArray), depth+1)
	case first < packNil:
		return luavm.Substring(u.L, u.data, u.take(uint64(first-packFixString)))
	case first == packNil:
		return lua.LNil
	case first == packFalse || first == packTrue:
		return lua.LBool(first == packTrue)
	case first == packFloat32:
		return lua.LNumber(math.Float32frombits(uint32(u.word(4))))
	case first == packFloat64:
		return lua.LNumber(math.Float64frombits(u.word(8)))
	case first-packUint8 < 4: // Redis reads the widest as signed.
		return lua.LNumber(int64(u.word(1 << (first - packUint8))))
	case first-packInt8 < 4:
		width := uint64(1) << (first - packInt8)
		return lua.LNumber(int64(u.word(width)<<(64-8*width)) >> (64 - 8*width))
	case first-packString8 < 3:
		return luavm.Substring(u.L, u.data, u.take(u.word(1<<(first-packString8))))
	case first-packArray16 < 2:
		return u.items(u.word(2<<(first-packArray16)), depth+1)
	case first-packMap16 < 2:
		return u.fields(u.word(2<<(first-packMap16)), depth+1)
	}
	luavm.Raise(u.L, "Bad data format in input.")
	return nil
}

// room is how many of a claimed number of entries to allocate ahead.
func (u *unpacker) room(claimed uint64, depth int) int {
	if depth >= maxDepth {
		luavm.Raise(u.L, "stack overflow (in function mp_decode_to_lua_array)")
	}
	return int(min(claimed, 32))
}

func (u *unpacker) items(count uint64, depth int) lua.LValue {
	table := u.L.CreateTable(u.room(count, depth), 0)
	u.tally.AddTable(u.L, 0, 0)
	for i := range int(count) {
		u.tally.Add(u.L, itemBytes)
		table.RawSetInt(i+1, u.value(depth))
	}
	return table
}

func (u *unpacker) fields(count uint64, depth int) lua.LValue {
	table := u.L.CreateTable(0, u.room(count, depth))
	u.tally.AddTable(u.L, 0, 1)
	for range count {
		u.tally.Add(u.L, fieldBytes)
		key, value := u.value(depth), u.value(depth)
		if number, ok := key.(lua.LNumber); ok && math.IsNaN(float64(number)) {
			luavm.RaiseValue(u.L, lua.LString("table index is NaN"))
		} else if key == lua.LNil {
			luavm.RaiseValue(u.L, lua.LString("table index is nil"))
		}
		table.RawSet(key, value)
	}
	return table
}
