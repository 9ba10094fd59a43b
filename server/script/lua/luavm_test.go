package luavm

import (
	"errors"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	lua "github.com/yuin/gopher-lua"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func load(t testing.TB, s *State, source string) *lua.LFunction {
	t.Helper()
	chunk, err := Compile(source, "@user_script")
	if err != nil {
		t.Fatal(err)
	}
	return s.Load(chunk)
}

func expectResult(t *testing.T, s *State, source, want string) {
	t.Helper()
	if got, err := s.Call(load(t, s, source)); err != nil || got.String() != want {
		t.Errorf("%s\n got %v, %v\nwant %s", source, got, err, want)
	}
}

func readTestdata(t testing.TB, name string) string {
	t.Helper()
	content, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// recordedCases maps sources to what Redis made of them. TestLuaCases in the
// compatibility suite records them.
func recordedCases(t testing.TB) map[string]string {
	cases := map[string]string{}
	for block := range strings.SplitSeq(strings.TrimSpace(readTestdata(t, "cases.txt")), "\n\n") {
		source, want, _ := strings.Cut(block, "\n--> ")
		cases[source] = want
	}
	return cases
}

func TestRecordedCases(t *testing.T) {
	s := New(Options{})
	show, arguments := load(t, s, readTestdata(t, "show.lua")), s.NewTable(1, 0)
	s.SetGlobal("ARGV", arguments)
	for source, want := range recordedCases(t) {
		arguments.RawSetInt(1, lua.LString(source))
		if got, err := s.Call(show); err != nil || got.String() != want {
			t.Errorf("%s\n got %v, %v\nwant %s", source, got, err, want)
		}
	}
}

func TestErrorHasValueAndPlace(t *testing.T) {
	s := New(Options{})
	value := s.NewTable(0, 0)
	s.SetGlobal("fail", s.Function(func(L *lua.LState) int {
		RaiseValue(L, value)
		return 0
	}))
	_, err := s.Call(load(t, s, "local function f()\n return fail()\nend\nf()"))
	var failure *Error
	if !errors.As(err, &failure) || *failure != (Error{value, "@user_script", 2}) {
		t.Fatalf("got %#v", err)
	}
}

// shelters are the ways in which a script might catch what unwinds from f.
var shelters = []string{
	"f()",
	"pcall(f)",
	"xpcall(f, function() end)",
	"xpcall(error, f)",
	"coroutine.resume(coroutine.create(function() pcall(f) end))",
	"pcall(coroutine.wrap(function() coroutine.wrap(function() f() end)() end))",
	"pcall(table.sort, {1, 2}, f)",
	"load(f)",
}

func TestForeignPanicPassesThrough(t *testing.T) {
	s, thrown := New(Options{}), new(int)
	s.SetGlobal("f", s.Function(func(*lua.LState) int { panic(thrown) }))
	kept := s.NewTable(0, 0)
	s.SetGlobal("kept", kept)
	for _, source := range shelters {
		func() {
			defer func() {
				if got := recover(); got != thrown {
					t.Errorf("%s: recovered %v", source, got)
				}
			}()
			_, _ = s.Call(load(t, s, "local x = 5 kept.get = function() return x end "+source))
		}()
		expectResult(t, s, "local y = 6 return kept.get() .. y .. tostring(coroutine.running())", "56nil")
	}
}

func TestCancelCannotBeCaught(t *testing.T) {
	s := New(Options{})
	for _, endless := range []string{"while true do end", "('a'):rep(99):find(('a*'):rep(20) .. 'b')"} {
		for _, source := range shelters {
			fn := load(t, s, "local function f() "+endless+" end "+source)
			time.AfterFunc(time.Millisecond, s.Cancel)
			if _, err := s.Call(fn); !errors.Is(err, ErrCancelled) {
				t.Errorf("%s: got %v", source, err)
			}
			s.ClearCancel()
			expectResult(t, s, "return 1", "1")
		}
	}
}

func TestLimitsGiveErrors(t *testing.T) {
	s := New(Options{})
	for source, want := range map[string]string{
		"return ('x'):rep(2^30)":                                                       "not enough memory",
		"return ('a'):rep(2e4):find(('a?'):rep(2e4))":                                  "pattern too complex",
		"return setmetatable({}, {__index = function(t, k) return t[k] end}).x":        "stack overflow",
		"local function f(...) return 1 + f(1, ...) end f(unpack({}, 1, 5000))":        "stack overflow",
		"local function f() error(select(2, pcall(f)), 0) end f()":                     "C stack overflow",
		"local function f() coroutine.wrap(f)() end f()":                               "C stack overflow",
		"assert(loadstring('return ' .. ('{'):rep(1e5)))":                              "too many syntax levels",
		"assert(loadstring('return a' .. ('+a'):rep(1e5)))":                            "too complex",
		"assert(loadstring('return a' .. ('.a'):rep(1e5)))":                            "too complex",
		"assert(loadstring('return f(' .. ('a,'):rep(300) .. 'a)'))":                   "too complex",
		"assert(loadstring('if a then ' .. ('elseif a then '):rep(1e5) .. 'end'))":     "too complex",
		"assert(loadstring(('a = function() end '):rep(2e4)))":                         "too many functions",
		"assert(loadstring(('do end '):rep(6e5)))":                                     "too many tokens",
		"assert(loadstring(('if true then end '):rep(5e4)))":                           "control structure too long",
		"assert(loadstring('for i = 1, 2 do ' .. ('i = i + 1 '):rep(1.4e5) .. 'end'))": "control structure too long",
	} {
		if _, err := s.Call(load(t, s, source)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got %v\nwant %s", source, err, want)
		}
		expectResult(t, s, "return 1", "1")
	}
}

func TestMemoryLimitCannotBeCaught(t *testing.T) {
	s := New(Options{MemoryLimit: 32 << 20})
	hoard := load(t, s, "pcall(function() local t = {} for i = 1, 5000 do t[i] = ('x'):rep(1e5) end end)")
	for range 5 {
		if _, err := s.Call(hoard); !errors.Is(err, ErrMemory) {
			t.Fatalf("got %v", err)
		}
	}
	expectResult(t, s, "for i = 1, 500 do local garbage = ('x'):rep(1e5) end return 1", "1")
}

func TestNothingOutlivesACall(t *testing.T) {
	s := New(Options{})
	expectResult(t, s, "math.randomseed(1) return coroutine.wrap(function() coroutine.yield(1) end)()", "1")
	expectResult(t, s, "local x = math.random() math.randomseed(1) return x == math.random()", "false")
	// No table that a script can reach accepts a store.
	expectResult(t, s, `
		local seen = {}
		local function visit(t)
			if type(t) ~= 'table' or seen[t] then return end
			seen[t] = true
			assert(not pcall(rawset, t, 'x', 1) and not pcall(setmetatable, t, {}))
			for k, v in pairs(t) do
				assert(not pcall(function() t[k] = v end))
				visit(v)
			end
			visit(getmetatable(t))
			visit((select(2, pairs(t))))
		end
		visit(_G)
		visit(getmetatable(''))
		return seen[string]`, "true")
}

func TestListOutgrowsTheArrayPart(t *testing.T) {
	s := New(Options{})
	full := s.NewTable(lua.MaxArrayIndex, 0)
	for range lua.MaxArrayIndex - 1 {
		full.Append(lua.LTrue)
	}
	s.SetGlobal("t", full)
	expectResult(t, s, `local n = #t t[#t + 1] = 'a' table.insert(t, 'b') t[#t + 1] = 'c'
		return table.remove(t, n + 1) .. table.concat(t, '', n + 1) .. #t - n`, "abc2")
}

func TestSwapGlobals(t *testing.T) {
	s := New(Options{})
	few := s.NewTable(0, 1)
	few.RawSetString("pcall", s.Global("pcall"))
	const source = "return (pcall(function() return math end))"
	all := s.SwapGlobals(few)
	expectResult(t, s, source, "false")
	s.SwapGlobals(all)
	expectResult(t, s, source, "true")
}

func TestStatesShareAChunk(t *testing.T) {
	chunk, err := Compile("local s = '' for i = 1, 100 do s = s .. i % 2 pcall(error) end return #s", "=shared")
	if err != nil {
		t.Fatal(err)
	}
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			s := New(Options{})
			if got, err := s.Call(s.Load(chunk)); got != lua.LNumber(100) {
				t.Errorf("got %v, %v", got, err)
			}
		})
	}
	group.Wait()
}

// FuzzCompile requires that source is refused with a position, or runs without upsetting the machine.
func FuzzCompile(f *testing.F) {
	for source := range recordedCases(f) {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		chunk, err := Compile(source, "=fuzz")
		if err != nil {
			if !strings.HasPrefix(err.Error(), "fuzz:") {
				t.Fatal(err)
			}
			return
		}
		s := New(Options{MemoryLimit: 64 << 20})
		defer time.AfterFunc(20*time.Millisecond, s.Cancel).Stop()
		if _, err := s.Call(s.Load(chunk)); err != nil && strings.HasPrefix(err.Error(), "internal error") {
			t.Fatal(err)
		}
	})
}

func BenchmarkCall(b *testing.B) {
	s := New(Options{})
	fn := load(b, s, "return 1")
	for b.Loop() {
		if _, err := s.Call(fn); err != nil {
			b.Fatal(err)
		}
	}
}
