package script

import (
	"strings"
	"unsafe"

	lua "github.com/yuin/gopher-lua"

	"cairn/codec"
	"cairn/server/reply"
	luavm "cairn/server/script/lua"
	"cairn/types"
)

// A table may hold itself, or one table many times, so its reply needs bounds.
const (
	maxReplyDepth = 7995
	maxReplyBytes = 2 << 30

	errReplyTooLarge types.Error = "ERR the script's reply is larger than 2 GB, and the script was not applied"
)

// resultWriter converts what a script returned.
type resultWriter struct {
	*machine
	out    *reply.Writer
	end    reply.Mark
	values int
}

func (w *resultWriter) write(value lua.LValue, depth int) {
	w.checkProgress()
	if depth >= maxReplyDepth {
		w.out.Error("ERR reached lua stack limit")
		return
	}
	switch value := value.(type) {
	case lua.LString:
		w.bulk(string(value))
	case lua.LNumber:
		w.out.Int64(luavm.Truncate(float64(value)))
	case lua.LBool:
		switch {
		case w.replies.RESP3:
			w.out.Bool(bool(value))
		case bool(value):
			w.out.Int(1)
		default:
			w.out.Null()
		}
	case *lua.LTable:
		if !w.writeScalarTable(value) {
			w.writeAggregate(value, depth+1)
		}
	default:
		w.out.Null()
	}
}

func (w *resultWriter) checkProgress() {
	if w.out.Mark() > w.end {
		panic(&Abort{errReplyTooLarge})
	}
	const valuesPerCheck = 1024
	if w.values++; w.values%valuesPerCheck == 0 {
		w.engine.mu.Lock()
		stopped := w.stopped
		w.engine.mu.Unlock()
		if stopped != nil {
			panic(&Abort{stopped})
		}
	}
}

// bulk goes through Bulk, which spills a long string piece by piece and only reads it.
func (w *resultWriter) bulk(text string) {
	w.out.Bulk(unsafe.Slice(unsafe.StringData(text), len(text)))
}

// writeScalarTable writes a table that stands for a single value, or reports false.
func (w *resultWriter) writeScalarTable(table *lua.LTable) bool {
	if isError(table) {
		w.out.Error(returnedFailure(table).Error())
	} else if status, ok := table.RawGetString("ok").(lua.LString); ok {
		w.out.Status(beforeZero(string(status)))
	} else if number, ok := table.RawGetString("double").(lua.LNumber); ok {
		w.out.Double(float64(number))
	} else if number, ok := table.RawGetString("big_number").(lua.LString); ok {
		w.writeBigNumber(codec.OneLine(string(number)))
	} else {
		fields, ok := table.RawGetString("verbatim_string").(*lua.LTable)
		return ok && w.writeVerbatim(fields)
	}
	return true
}

func (w *resultWriter) writeBigNumber(number string) {
	if w.out.RESP3 {
		w.out.Raw([]byte(string(bigNumberKind) + number + "\r\n"))
	} else {
		w.bulk(number)
	}
}

func (w *resultWriter) writeVerbatim(fields *lua.LTable) bool {
	format, hasFormat := fields.RawGetString("format").(lua.LString)
	text, hasText := fields.RawGetString("string").(lua.LString)
	switch {
	case !hasFormat || !hasText:
		return false
	case w.out.RESP3:
		const formatBytes = 3
		body := (beforeZero(string(format)) + strings.Repeat(" ", formatBytes))[:formatBytes] + ":" + string(text)
		w.out.Raw(append(codec.AppendHeader(nil, codec.Verbatim, len(body)), body...))
		w.out.EndBulk()
	default:
		w.bulk(string(text))
	}
	return true
}

func (w *resultWriter) writeAggregate(table *lua.LTable, depth int) {
	if fields, ok := table.RawGetString("map").(*lua.LTable); ok {
		w.out.Map(countFields(fields))
		for key, value := luavm.Next(fields, lua.LNil); key != lua.LNil; key, value = luavm.Next(fields, key) {
			w.write(key, depth)
			w.write(value, depth)
		}
		return
	}
	if members, ok := table.RawGetString("set").(*lua.LTable); ok {
		w.out.Set(countFields(members))
		for key, _ := luavm.Next(members, lua.LNil); key != lua.LNil; key, _ = luavm.Next(members, key) {
			w.write(key, depth)
		}
		return
	}
	count := 0
	for table.RawGet(lua.LNumber(count+1)) != lua.LNil {
		count++
	}
	w.out.Array(count)
	for i := range count {
		w.write(table.RawGet(lua.LNumber(i+1)), depth)
	}
}

func countFields(table *lua.LTable) (count int) {
	table.ForEach(func(_, _ lua.LValue) { count++ })
	return count
}
