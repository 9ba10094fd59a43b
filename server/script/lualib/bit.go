package lualib

import (
	"fmt"
	"math"
	"math/bits"

	lua "github.com/yuin/gopher-lua"

	luavm "cairn/server/script/lua"
)

var bitFunctions = map[string]lua.LGFunction{
	"tobit":   bitMap(func(b uint32) uint32 { return b }),
	"bnot":    bitMap(func(b uint32) uint32 { return ^b }),
	"bswap":   bitMap(bits.ReverseBytes32),
	"band":    bitFold(func(a, b uint32) uint32 { return a & b }),
	"bor":     bitFold(func(a, b uint32) uint32 { return a | b }),
	"bxor":    bitFold(func(a, b uint32) uint32 { return a ^ b }),
	"lshift":  bitShift(func(b uint32, n int) uint32 { return b << n }),
	"rshift":  bitShift(func(b uint32, n int) uint32 { return b >> n }),
	"arshift": bitShift(func(b uint32, n int) uint32 { return uint32(int32(b) >> n) }),
	"rol":     bitShift(bits.RotateLeft32),
	"ror":     bitShift(func(b uint32, n int) uint32 { return bits.RotateLeft32(b, -n) }),
	"tohex":   bitToHex,
}

// checkBits rounds an argument to an integer, and returns its low 32 bits.
func checkBits(L *lua.LState, n int) uint32 {
	const unitInLastPlace = 1<<52 + 1<<51 // A sum with this has the integer in its lowest bits.
	return uint32(math.Float64bits(luavm.CheckNumber(L, n) + unitInLastPlace))
}

func returnBits(L *lua.LState, b uint32) int { return luavm.Return(L, lua.LNumber(int32(b))) }

func bitMap(apply func(uint32) uint32) lua.LGFunction {
	return func(L *lua.LState) int { return returnBits(L, apply(checkBits(L, 1))) }
}

func bitFold(combine func(a, b uint32) uint32) lua.LGFunction {
	return func(L *lua.LState) int {
		b := checkBits(L, 1)
		for n := L.GetTop(); n > 1; n-- {
			b = combine(b, checkBits(L, n))
		}
		return returnBits(L, b)
	}
}

func bitShift(shift func(b uint32, n int) uint32) lua.LGFunction {
	return func(L *lua.LState) int { return returnBits(L, shift(checkBits(L, 1), int(checkBits(L, 2)%32))) }
}

func bitToHex(L *lua.LState) int {
	const allDigits = 8
	b, digits, format := checkBits(L, 1), int64(allDigits), "%08x"
	if L.GetTop() > 1 {
		digits = int64(int32(checkBits(L, 2)))
	}
	if digits < 0 {
		digits, format = -digits, "%08X"
	}
	return luavm.Return(L, lua.LString(fmt.Sprintf(format, b)[allDigits-min(digits, allDigits):]))
}
