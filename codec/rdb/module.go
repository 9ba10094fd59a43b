package rdb

import "strings"

// A module's data is a series of values, each after one of these as a length.
const (
	ModuleEnd = iota
	ModuleSigned
	ModuleUnsigned
	ModuleFloat
	ModuleDouble
	ModuleString
)

const (
	moduleAlphabet    = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
	ModuleNameLetters = 9
	moduleVersionBits = 10
)

// ModuleID stands for a module's type of value, by its name of nine letters.
func ModuleID(name string, version uint64) (id uint64) {
	for i := range ModuleNameLetters {
		id = id<<6 | uint64(strings.IndexByte(moduleAlphabet, name[i]))
	}
	return id<<moduleVersionBits | version
}

// ModuleName returns the name in a ModuleID.
func ModuleName(id uint64) string {
	var name [ModuleNameLetters]byte
	for i := range name {
		name[i] = moduleAlphabet[id>>(64-6*(i+1))&63]
	}
	return string(name[:])
}

// SkipModuleData reads a module's values up to their end.
func (r *Reader) SkipModuleData() {
	for {
		switch r.Length() {
		case ModuleEnd:
			return
		case ModuleSigned, ModuleUnsigned:
			r.Length()
		case ModuleFloat:
			r.Fixed(4)
		case ModuleDouble:
			r.Fixed(8)
		case ModuleString:
			r.SkipString()
		default:
			r.Fail(Malformed("a module's data has an unknown kind of value"))
		}
	}
}
