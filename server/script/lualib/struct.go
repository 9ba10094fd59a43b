package lualib

import (
	"math"
	"math/bits"
	"strings"

	lua "github.com/yuin/gopher-lua"

	luavm "cairn/server/script/lua"
)

var structFunctions = map[string]lua.LGFunction{"pack": structPack, "unpack": structUnpack, "size": structSize}

const (
	numberOptions   = "bBhHlLTiIfd"
	signedOptions   = "bhli"
	maxIntegerBytes = 32
	naturalAlign    = 8
)

var fixedSizes = [256]int{'b': 1, 'B': 1, 'x': 1, 'h': 2, 'H': 2, 'f': 4, 'l': 8, 'L': 8, 'T': 8, 'd': 8}

// structFormat steps through a format. Option and size describe its current item.
type structFormat struct {
	L         *lua.LState
	rest      string
	bigEndian bool
	align     int
	option    byte
	size      int
}

func newStructFormat(L *lua.LState) structFormat {
	text, _, _ := strings.Cut(luavm.CheckString(L, 1), "\x00")
	return structFormat{L: L, rest: text, align: 1}
}

func (f *structFormat) next() bool {
	if f.rest == "" {
		return false
	}
	luavm.Poll(f.L)
	switch f.option, f.rest = f.rest[0], f.rest[1:]; f.option {
	case 'c':
		f.size = f.number(1)
	case 'i', 'I':
		if f.size = f.number(4); f.size > maxIntegerBytes {
			luavm.Raise(f.L, "integral size %d is larger than limit of %d", f.size, maxIntegerBytes)
		}
	default:
		f.size = fixedSizes[f.option]
	}
	return true
}

func (f *structFormat) number(fallback int) int {
	rest := strings.TrimLeft(f.rest, "0123456789")
	if len(rest) == len(f.rest) {
		return fallback
	}
	n := 0
	for _, digit := range f.rest[:len(f.rest)-len(rest)] {
		if n = n*10 + int(digit-'0'); n > math.MaxInt32 {
			luavm.Raise(f.L, "integral size overflow")
		}
	}
	f.rest = rest
	return n
}

// padding is how many bytes come before the current item, if it would begin at offset.
func (f *structFormat) padding(offset int) int {
	if f.size == 0 || f.option == 'c' {
		return 0
	}
	unit := min(f.size, f.align)
	return (unit - offset&(unit-1)) & (unit - 1)
}

func (f *structFormat) isNumber() bool { return strings.IndexByte(numberOptions, f.option) >= 0 }

// control applies an option that stands for no data.
func (f *structFormat) control() {
	switch f.option {
	case ' ':
	case '<', '>':
		f.bigEndian = f.option == '>'
	case '!':
		if f.align = f.number(naturalAlign); bits.OnesCount(uint(f.align)) != 1 {
			luavm.Raise(f.L, "alignment %d is not a power of 2", f.align)
		}
	default:
		luavm.ArgError(f.L, 1, "invalid format option '"+string([]byte{f.option})+"'")
	}
}

// shift is the place, in bits, of the current number's byte i.
func (f *structFormat) shift(i int) int {
	if f.bigEndian {
		return 8 * (f.size - 1 - i)
	}
	return 8 * i
}

func (f *structFormat) appendNumber(dst []byte, number float64) []byte {
	var word uint64
	switch {
	case f.option == 'f':
		word = uint64(math.Float32bits(float32(number)))
	case f.option == 'd':
		word = math.Float64bits(number)
	case number >= 1<<63:
		word = uint64(luavm.Truncate(number-(1<<63))) ^ 1<<63
	default:
		word = uint64(luavm.Truncate(number))
	}
	for i := range f.size {
		dst = append(dst, byte(word>>f.shift(i)))
	}
	return dst
}

func (f *structFormat) readNumber(data string) float64 {
	var word uint64
	for i := range f.size {
		word |= uint64(data[i]) << f.shift(i)
	}
	switch {
	case f.option == 'f':
		return float64(math.Float32frombits(uint32(word)))
	case f.option == 'd':
		return math.Float64frombits(word)
	case strings.IndexByte(signedOptions, f.option) >= 0:
		unused := max(0, 64-8*f.size)
		return float64(int64(word<<unused) >> unused)
	}
	return float64(word)
}

func structPack(L *lua.LState) int {
	f, arg := newStructFormat(L), 1
	L.Push(lua.LNil) // Redis calls the first missing argument nil.
	var packed []byte
	var tally luavm.Tally
	for f.next() {
		packed = append(packed, make([]byte, f.padding(len(packed)))...)
		switch {
		case f.isNumber():
			arg++
			packed = f.appendNumber(packed, luavm.CheckNumber(L, arg))
		case f.option == 'x':
			packed = append(packed, 0)
		case f.option == 'c' || f.option == 's':
			arg++
			text := luavm.CheckString(L, arg)
			checkArg(L, len(text) >= f.size, arg+1, "string too short")
			if f.size > 0 {
				text = text[:f.size]
			}
			if packed = append(packed, text...); f.option == 's' {
				packed = append(packed, 0)
			}
		default:
			f.control()
		}
		checkProgress(L, &tally, len(packed))
	}
	return luavm.Return(L, lua.LString(packed))
}

func structUnpack(L *lua.LState) int {
	f, data := newStructFormat(L), luavm.CheckString(L, 2)
	at, args := luavm.Opt(L, 3, luavm.CheckInteger, 1)-1, L.GetTop()
	checkArg(L, at != -1, 3, "offset must be 1 or greater")
	checkRoom := func() { checkArg(L, at >= 0 && f.size >= 0 && f.size <= len(data)-at, 2, "data string too short") }
	for ; f.next(); at += f.size {
		at += f.padding(at)
		checkRoom()
		luavm.CheckStack(L, 2, "too many results")
		switch {
		case f.isNumber():
			L.Push(lua.LNumber(f.readNumber(data[at:])))
		case f.option == 'c':
			if f.size == 0 {
				size, ok := luavm.ToNumber(L.Get(-1))
				if !ok || L.GetTop() == args {
					luavm.Raise(L, "format 'c0' needs a previous size")
				}
				L.Pop(1)
				f.size = int(luavm.Truncate(size))
				checkRoom()
			}
			L.Push(luavm.Substring(L, data, data[at:at+f.size]))
		case f.option == 's':
			text, _, ended := strings.Cut(data[at:], "\x00")
			if !ended {
				luavm.Raise(L, "unfinished string in data")
			}
			f.size = len(text) + 1
			L.Push(luavm.Substring(L, data, text))
		case f.option != 'x':
			f.control()
		}
	}
	L.Push(lua.LNumber(at + 1))
	return L.GetTop() - args
}

func structSize(L *lua.LState) int {
	size := 0
	for f := newStructFormat(L); f.next(); size += f.padding(size) + f.size {
		checkArg(L, f.option != 's', 1, "option 's' has no fixed size")
		checkArg(L, f.option != 'c' || f.size > 0, 1, "option 'c0' has no fixed size")
		if isLetter, isDigit := (f.option|0x20)-'a' < 26, f.option-'0' < 10; !isLetter && !isDigit {
			f.control()
		}
	}
	return luavm.Return(L, lua.LNumber(size))
}
