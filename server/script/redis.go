package script

import (
	"context"
	"crypto/sha1"
	"encoding/hex"
	"log/slog"
	"math"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"cairn/codec"
	"cairn/conf"
	luavm "cairn/server/script/lua"
)

// logLevels are indexed by the numbers that scripts use.
var logLevels = []struct {
	name  string
	level slog.Level
}{{"LOG_DEBUG", slog.LevelDebug}, {"LOG_VERBOSE", conf.LevelVerbose}, {"LOG_NOTICE", slog.LevelInfo}, {"LOG_WARNING", slog.LevelWarn}}

const (
	replicateToAOF      = 1
	replicateToReplicas = 2
	replicateToAll      = replicateToAOF | replicateToReplicas
)

func (m *machine) openRedis() {
	functions := map[string]lua.LGFunction{
		"call":          func(L *lua.LState) int { return m.callCommand(L, true) },
		"pcall":         func(L *lua.LState) int { return m.callCommand(L, false) },
		"error_reply":   m.replyMaker(func(text string) *lua.LTable { return m.errorTable(strings.TrimPrefix(text, "-")) }),
		"status_reply":  m.replyMaker(func(text string) *lua.LTable { return m.record("ok", lua.LString(text)) }),
		"acl_check_cmd": m.checkPermission, "log": m.log, "setresp": m.setProtocol, "set_repl": m.setReplication, "sha1hex": m.sha1Hex,
	}
	if m.kind == KindScript {
		functions["replicate_commands"] = func(L *lua.LState) int { return luavm.Return(L, lua.LTrue) }
		// These two act only under Redis's debugger.
		functions["breakpoint"] = func(L *lua.LState) int { return luavm.Return(L, lua.LFalse) }
		functions["debug"] = func(*lua.LState) int { return 0 }
	}
	redis := m.vm.AddLibrary("redis", functions)
	m.addConstants(redis)
	redis.RawSetString("REPL_NONE", lua.LNumber(0))
	redis.RawSetString("REPL_AOF", lua.LNumber(replicateToAOF))
	redis.RawSetString("REPL_SLAVE", lua.LNumber(replicateToReplicas))
	redis.RawSetString("REPL_REPLICA", lua.LNumber(replicateToReplicas))
	redis.RawSetString("REPL_ALL", lua.LNumber(replicateToAll))
	m.vm.SetGlobal("pcall", m.vm.Function(protectedCall))
}

// addConstants adds those that a library may use while it loads, too.
func (m *machine) addConstants(redis *lua.LTable) {
	for number, level := range logLevels {
		redis.RawSetString(level.name, lua.LNumber(number))
	}
	version, number := m.engine.Options.RedisVersion, 0
	for part := range strings.SplitSeq(version, ".") {
		n, _ := strconv.Atoi(part)
		number = number<<8 | n
	}
	redis.RawSetString("REDIS_VERSION", lua.LString(version))
	redis.RawSetString("REDIS_VERSION_NUM", lua.LNumber(number))
}

func (m *machine) callCommand(L *lua.LState, raises bool) int {
	var result lua.LValue
	var failed bool
	if problem := m.takeArgs(L); problem != "" {
		result, failed = m.errorTable(problem), true
	} else {
		m.replies.Reset()
		if err := m.host.Call(m.args, m.replies, m.readOnly); err != nil {
			panic(&Abort{err})
		}
		result, failed = m.readReply(L)
		if m.verbatim {
			m.sortIfUnordered(result)
		}
	}
	if failed && raises {
		luavm.RaiseValue(L, result)
	}
	L.Push(result)
	return 1
}

// takeArgs makes a command of a function's arguments, or says why they are none.
func (m *machine) takeArgs(L *lua.LState) (problem string) {
	count := L.GetTop()
	if count == 0 {
		return "ERR Please specify at least one argument for this redis lib call"
	}
	args, text := m.args[:0], m.argText[:0]
	for n := 1; n <= count; n++ {
		from := len(text)
		switch value := L.Get(n).(type) {
		case lua.LString:
			if int64(from+len(value)) > m.memoryBytes { // One string may be passed thousands of times.
				panic(&Abort{errMemory})
			}
			if size := from + len(value); size > keptArgBytes {
				m.needMemory(2 * size) // The string and its copy.
			}
			text = append(text, value...)
		case lua.LNumber:
			text = appendNumberArg(text, float64(value))
		default:
			return "ERR Lua redis lib command arguments must be strings or integers"
		}
		args = append(args, text[from:len(text):len(text)])
	}
	m.args, m.argText = args, text
	return ""
}

func appendNumberArg(dst []byte, number float64) []byte {
	if number == 0 {
		return append(dst, '0')
	}
	if math.IsNaN(number) && math.Signbit(number) {
		dst = append(dst, '-')
	}
	return codec.AppendFloat(dst, number)
}

func (m *machine) checkPermission(L *lua.LState) int {
	if problem := m.takeArgs(L); problem != "" {
		m.raise(L, problem)
	}
	permitted, err := m.host.Permits(m.args)
	if err != nil {
		m.raise(L, err.Error())
	}
	return luavm.Return(L, lua.LBool(permitted))
}

func (m *machine) replyMaker(build func(text string) *lua.LTable) lua.LGFunction {
	return func(L *lua.LState) int {
		text, ok := L.Get(1).(lua.LString)
		if !ok || L.GetTop() != 1 {
			return luavm.Return(L, m.errorTable("ERR wrong number or type of arguments"))
		}
		return luavm.Return(L, build(string(text)))
	}
}

func (m *machine) sha1Hex(L *lua.LState) int {
	if L.GetTop() != 1 {
		m.raise(L, "ERR wrong number of arguments")
	}
	text, _ := luavm.ToString(L.Get(1))
	sum := sha1.Sum([]byte(text))
	return luavm.Return(L, lua.LString(hex.EncodeToString(sum[:])))
}

func (m *machine) log(L *lua.LState) int {
	number, ok := luavm.ToNumber(L.Get(1))
	index := luavm.Truncate(number)
	switch {
	case L.GetTop() < 2:
		m.raise(L, "ERR redis.log() requires two arguments or more.")
	case !ok:
		m.raise(L, "ERR First argument must be a number (log level).")
	case index < 0 || index >= int64(len(logLevels)):
		m.raise(L, "ERR Invalid log level.")
	}
	const maxLoggedBytes = 64 << 10
	var text []byte
	for n := 2; n <= L.GetTop() && len(text) < maxLoggedBytes; n++ {
		if word, ok := luavm.ToString(L.Get(n)); ok {
			text = append(append(text, ' '), word[:min(len(word), maxLoggedBytes-len(text))]...)
		}
	}
	m.engine.Options.Log.Log(context.Background(), logLevels[index].level, "a script says", "text", strings.TrimPrefix(string(text), " "))
	return 0
}

// onlyNumber returns a function's one argument. What is no number counts as 0.
func (m *machine) onlyNumber(L *lua.LState, function string) int64 {
	if L.GetTop() != 1 {
		m.raise(L, "ERR redis."+function+"() requires one argument.")
	}
	number, _ := luavm.ToNumber(L.Get(1))
	return luavm.Truncate(number)
}

func (m *machine) setProtocol(L *lua.LState) int {
	version := m.onlyNumber(L, "setresp")
	if version != 2 && version != 3 {
		m.raise(L, "ERR RESP version must be 2 or 3.")
	}
	m.replies.RESP3 = version == 3
	return 0
}

// setReplication only checks its argument: the log is the data, so no write can stay out of it.
func (m *machine) setReplication(L *lua.LState) int {
	if m.onlyNumber(L, "set_repl")&^replicateToAll != 0 {
		m.raise(L, "ERR Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.")
	}
	return 0
}
