package luavm

import (
	"errors"
	"runtime"
	"testing"
)

func TestEveryWayOfHoardingMeetsTheLimit(t *testing.T) {
	s := New(Options{MemoryLimit: 4 << 20})
	for _, step := range []string{
		"t[i] = i + 0.5",
		"t = {t}",
		"t[big()] = true",
		"local key = big() t[key] = true t[key] = nil", // gopher-lua keeps the key.
		"t = setmetatable({}, {t, big()})",
		"local outer, text = t, big() t = function() return outer, text end",
		"t[i] = big():gmatch('.')",
		"local text = big() t[i] = coroutine.wrap(function() return text end)",
		"t[i] = coroutine.create(function() local text = big() coroutine.yield() end) coroutine.resume(t[i])",
		"t[i] = loadstring('return [[' .. big() .. ']]')",
		"local function f(...) return pcall(f, big(), ...) end f()",
		"local text = big() local function f() return (('ab'):gsub('.', function(c) return c == 'a' and text or f() end)) end f()",
		"local text = big() for j = 1, 100 do t[j] = text end table.concat(t)",
	} {
		source := "local function big() return ('x'):rep(1e5) .. math.random() end local t = {} for i = 1, 1e6 do " + step + " end"
		if _, err := s.Call(load(t, s, source)); !errors.Is(err, ErrMemory) {
			t.Errorf("%s: got %v", step, err)
		}
	}
}

func TestTheLimitCountsOnlyWhatTheCallHolds(t *testing.T) {
	var others [][]byte
	var most int
	s := New(Options{MemoryLimit: 4 << 20, NeedMemory: func(bytes int) {
		if most = max(most, bytes); len(others) < 8 {
			others = append(others, make([]byte, 4<<20))
			runtime.GC()
		}
	}})
	expectResult(t, s, `
		local text, t = ('x'):rep(1e6), {}
		for i = 1, 1000 do t[i] = text end
		t.self = t
		for i = 1, 100 do local garbage = text:upper():sub(1, 10) t[i] = garbage end
		return #t`, "1000")
	if most < 1e6 || most > 4e6 || len(others) < 8 {
		t.Errorf("it was measured %d times, and held up to %d bytes", len(others), most)
	}
}

func TestAnIdleStateKeepsNoLargeStacks(t *testing.T) {
	s := New(Options{})
	expectResult(t, s, `
		local function deep(n) return n == 0 and 0 or 1 + deep(n - 1) end
		local function nest(n) return n == 0 or select(2, pcall(nest, n - 1)) end
		return nest(100) and deep(10000)`, "10000")
	kept := 0
	for _, thread := range s.threads {
		if thread != nil {
			kept += cap(registers(thread))
		}
	}
	if kept > keptThreads*initialRegisters {
		t.Errorf("%d registers are kept", kept)
	}
}
