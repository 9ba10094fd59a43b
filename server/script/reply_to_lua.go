package script

import (
	"math"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"cairn/codec"
	luavm "cairn/server/script/lua"
)

const bigNumberKind = '('

// readReply converts the reply of the command just called.
func (m *machine) readReply(L *lua.LState) (value lua.LValue, failed bool) {
	encoded, whole := m.replies.Bytes()
	if whole && len(encoded) == 4 && encoded[0] == ':' {
		return digits[encoded[1]-'0'], false
	}
	r := replyReader{machine: m, L: L}
	size := int(m.replies.Mark())
	if r.tally.Add(L, size); whole {
		r.all = string(encoded)
	} else {
		const headerBytes = 4 << 10 // Marks leave out those of aggregates whose length came late.
		var all strings.Builder
		all.Grow(size + headerBytes)
		if _, err := m.replies.WriteTo(&all); err != nil {
			panic(&Abort{err})
		}
		r.all = all.String()
	}
	if r.rest = r.all; r.rest == "" {
		return lua.LFalse, false
	}
	failed = r.rest[0] == '-'
	return r.read(), failed
}

// digits spare the commonest replies an allocation.
var digits = func() (values [10]lua.LValue) {
	for n := range values {
		values[n] = lua.LNumber(n)
	}
	return values
}()

// replyReader reads RESP that the server wrote, and so trusts it.
type replyReader struct {
	*machine
	L         *lua.LState
	all, rest string
	tally     luavm.Tally
}

func (r *replyReader) read() lua.LValue {
	end := strings.IndexByte(r.rest, '\r')
	kind, line := r.rest[0], r.rest[1:end]
	r.rest = r.rest[end+2:]
	switch kind {
	case '+':
		return r.record("ok", lua.LString(line))
	case '-':
		table := r.errorTable(line)
		table.RawSetString(relayedField, lua.LTrue)
		return table
	case '_':
		return lua.LNil
	case '#':
		return lua.LBool(line == "t")
	case ',':
		number, err := strconv.ParseFloat(line, 64)
		if err != nil {
			number = math.NaN()
		}
		return r.record("double", lua.LNumber(number))
	case bigNumberKind:
		return r.record("big_number", lua.LString(line))
	}
	n, _ := strconv.ParseInt(line, 10, 64)
	switch {
	case kind == ':':
		return lua.LNumber(n)
	case n < 0:
		return lua.LFalse
	}
	return r.readSized(kind, int(n))
}

func (r *replyReader) readSized(kind byte, n int) lua.LValue {
	switch kind {
	case codec.Bulk:
		return r.readText(n)
	case codec.Verbatim:
		text := r.readText(n)
		fields := r.record("string", text[len("txt:"):])
		fields.RawSetString("format", text[:len("txt")])
		return r.record("verbatim_string", fields)
	case codec.Map:
		r.tally.AddTable(r.L, 0, n)
		fields := r.vm.NewTable(0, n)
		for range n {
			fields.RawSet(r.read(), r.read())
		}
		return r.record("map", fields)
	case codec.Set:
		r.tally.AddTable(r.L, 0, n)
		members := r.vm.NewTable(0, n)
		for range n {
			members.RawSet(r.read(), lua.LTrue)
		}
		return r.record("set", members)
	}
	r.tally.AddTable(r.L, 2*n, 0) // An item has a header besides its slot.
	items := r.vm.NewTable(n, 0)
	for i := range n {
		items.RawSetInt(i+1, r.read())
	}
	return items
}

func (r *replyReader) readText(n int) lua.LString {
	text := r.rest[:n]
	r.rest = r.rest[n+2:]
	return luavm.Substring(r.L, r.all, text)
}
