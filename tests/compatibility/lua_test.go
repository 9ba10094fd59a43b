package compatibility

import (
	"flag"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"

	luavm "cairn/server/script/lua"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

var programCount = flag.Int("programs", harness.FewerUnderRace(200, 20), "how many random Lua programs of each kind are compared with Redis")

const luaTestdata = "../../server/script/lua/testdata/"

// luaPair runs source through show.lua, in Redis and in cairn's Lua.
type luaPair struct {
	t     *testing.T
	redis *harness.Client
	show  string
	state *luavm.State
	shown *lua.LFunction
}

func newLuaPair(t *testing.T) *luaPair {
	show, err := os.ReadFile(luaTestdata + "show.lua")
	if err != nil {
		t.Fatal(err)
	}
	chunk, err := luavm.Compile(string(show), "@user_script")
	if err != nil {
		t.Fatal(err)
	}
	state := luavm.New(luavm.Options{})
	return &luaPair{t, harness.Connect(t, harness.StartRedis(t).Address), string(show), state, state.Load(chunk)}
}

func (p *luaPair) inRedis(source string) string {
	return p.redis.Must("EVAL", p.show, "0", source).Text
}

func (p *luaPair) inCairn(source string) string {
	arguments := p.state.NewTable(1, 0)
	arguments.Append(lua.LString(source))
	p.state.SetGlobal("ARGV", arguments)
	result, err := p.state.Call(p.shown)
	if err != nil {
		p.t.Fatalf("%s\n%v", source, err)
	}
	return result.String()
}

// TestLuaCases checks that the results in the Lua package's cases are Redis's, or with -record writes them.
func TestLuaCases(t *testing.T) {
	p := newLuaPair(t)
	content, err := os.ReadFile(luaTestdata + "cases.txt")
	if err != nil {
		t.Fatal(err)
	}
	blocks := strings.Split(strings.TrimSpace(string(content)), "\n\n")
	for i, block := range blocks {
		source, _, _ := strings.Cut(block, "\n-->")
		if blocks[i] = source + "\n--> " + p.inRedis(source); blocks[i] != block && !*record {
			t.Errorf("recorded:\n%s\nRedis:\n%s", block, blocks[i])
		}
	}
	if *record {
		if err := os.WriteFile(luaTestdata+"cases.txt", []byte(strings.Join(blocks, "\n\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// TestLuaPrograms runs the same random programs in cairn's Lua and in Redis's.
func TestLuaPrograms(t *testing.T) {
	for name, generate := range map[string]func(luaWriter) string{
		"language":  luaWriter.program,
		"libraries": luaWriter.libraryCalls,
		"syntax":    luaWriter.damagedProgram,
	} {
		t.Run(name, func(t *testing.T) {
			p, failures := newLuaPair(t), 0
			for i := 0; i < *programCount && failures < 5; i++ {
				source := generate(luaWriter{rand.New(rand.NewPCG(*workload.Seed, uint64(i)))})
				got := luaResults(p.inCairn(source))
				want := luaResults(p.inRedis(source))
				for j := range max(len(got), len(want)) {
					if got, want := append(got, "nothing")[j], append(want, "nothing")[j]; got != want {
						failures++
						t.Errorf("program %d:\n%s\nresult %d:\ncairn %s\nRedis %s", i, source, j+1, got, want)
						break
					}
				}
			}
		})
	}
}

// looseSign matches the signs that may differ: gopher-lua drops that of zero, and
// which of two NaNs an operation passes on is the C compiler's choice.
var looseSign = regexp.MustCompile(`-(nan|0(?:[^.\d]|$))`)

func luaResults(shown string) []string {
	return strings.Split(looseSign.ReplaceAllString(shown, "$1"), "; ")
}

// luaRules is a grammar. Each $X stands for a choice from rule X. The first choice of
// each rule leads to an end. Programs avoid what Lua leaves open: addresses, the order
// of pairs, the length of a table with holes, and an operand
// that is assigned while its operation is evaluated.
var luaRules = map[byte][]string{
	// Variables that hold numbers, and those that hold anything.
	'n': {"a", "b", "c"},
	'v': {"x", "y", "z"},
	'T': {"$v", "$v", "t.k", "t[$n%2==0]", "u.k", "(t).j"},
	'N': {
		"$n", "$n", "1", "2", "7", "010", "0.5", "1e15", "0x10", "($N+$N)", "$N-$N", "$N*$N", "$N/4", "$N%3", "$N%-2.5", "(- $n)",
		"$n^2", "#($S)", "('3'+$N)", "($C and $N or $N)", "(id($N,$E))", "select('#',$L)", "math.floor($N)", "(m+($E))",
	},
	'S': {"'s'", "''", "'10'", "$S..$S", "$S..($N)", "($N)..$S", "type($E)", "('ab'):rep(2)", "(($S)..m)"},
	'C': {"$v", "true", "false", "nil", "$N<$N", "$N>=$N", "($S)<=($S)", "($E)==($E)", "$v~=$v", "not ($C)", "($C and $C)", "($C or $C)", "$C and $C", "$C or $C"},
	'E': {
		"$v", "$v", "nil", "$N", "$S", "$C", "$T", "($E and $E)", "($E or $E)", "$E and $E or $E", "(...)", "(id($L))", "id($L)",
		"{$L}", "{$E,k=$E,[$S]=$E;$L}", "{$E,k=id($L)}", "o:get($L)", "m[$S]", "m($L)", "emit($E)", "(function(...) $B return $L end)($L)",
	},
	'L': {"$E", "$E", "$E,$L", "...", "id()", "id($L)", "unpack({$E,$E},1,2)"},
	'B': {"$A", "$A $A", "$A\n$A $A"},
	'A': {
		"emit($v,$n);", "emit($L);", "$n=$N;", "$T=$E;", "$v=$E;", "$n,$n=$N,$N;", "$T,$T=$L;", "$v,$T,$v=$L;", "$T=$L;",
		"local $v=$L;", "local $v,$v=$L;", "local $n=$N;", "local $v;", "do $B end", "if $C then $B end",
		"if $C then $B elseif $C then $B else $B end",
		"for $n=1,$K do $B $X end", "for $n='3',1,-1 do $X $B end", "for $n,$v in ipairs{1,'a',$S} do $B $X end",
		"for $n in next,{5,6} do $X $B end", "while $C do $G $B $X end", "while true do $G $X $B end",
		"repeat $G $B $X until $C;", "repeat $X $G local $v=$E until $v;",
		"keep[#keep+1]=function() $n=$n+1 return $n,$v end;", "keep[#keep+1]=function() $v=$n return $v end;",
		"local function f($v,$n,...) $B return $L end emit(f($E,$N,$L));",
		"local function f($n) local $v=$n $n=($n..'')+1 return $n,$v end emit(f($N));",
		"local $v=function() return $v end emit(type($v));",
		"function o:put(...) $B self.k=... end o:put($L);",
		"emit(pcall(function(...) $B $F end,$L));", "emit(xpcall(function(...) $B $F end,function(...) $B return ... end));",
		"do local co=coroutine.wrap(function(...) $B emit(coroutine.yield($L)) $B return $L end) emit(co($L)) $B emit(co($L)) end",
		"emit(coroutine.resume(coroutine.create(function(...) $B $F end),$L));",
	},
	'K': {"2", "3", "'2'", "id(2,1)"},
	'G': {"fuel=fuel-1 if fuel<0 then break end"},
	'X': {"", "if $C then break end", "if $C then local $v=$E keep[#keep+1]=function() return $v end break end"},
	'F': {
		"return $L", "error($E)", "error($S,2)", "return $v+$v", "return $T.k", "$v.k.k=1", "return $v..$T..$v", "return $v<$v",
		"return $T()", "$v:nope()", "return -$T", "return #($v==nil)", "return $v%$T", "for i=$v,1,1e300 do break end", "t[$v and nil]=1",
	},

	// Calls of the libraries.
	'l': {
		"string.find($s,'$p',$i)", "string.find($s,$s,$i,true)", "string.match($s,'$p')", "string.gsub($s,'$p',$r)", "string.gsub($s,'$p',$r,$i)",
		"all(string.gmatch($s,'$p'))", "string.sub($s,$i,$i)", "string.byte($s,$i,$i)", "string.upper($s)", "($s):rep($i)", "($s):reverse()",
		"string.format('%$f$w$d',$x)", "string.format('%$f$w$d|%$f$ws|%q',$x,$s,$s)", "string.char($i,65)",
		"tonumber('$9$9$9')", "tonumber('$9$9',16)", "$x..'',$x%$x,$x^$i", "math.$m($x)", "math.fmod($x,$x)", "math.max($x,$x,$x)",
		"math.randomseed($x),math.random(),math.random($i)", "table.concat($t,$s,$i)", "select($i,1,2,3)", "unpack($t,$i,$i)",
		"after($t,table.insert,$i,0)", "after($t,table.remove,$i)", "after($t,table.sort)", "after($t,table.sort,function(a,b) return a%3<b%3 end)",
		"$g()", "$g($a)", "$g($a,$a)", "$g($a,$a,$a)",
	},
	's': {"''", "'abc'", "'a.b c'", "'(a(b))c'", "'aaab12'", `'A\0\200b'`, "' x=1, y=22 '", "']-^'", "12.5"},
	'p': {"$q", "$q$p", "$q$p", "^$p", "$q$$", "($p)", "($p)$p", "()$p", "($q)%1"},
	'q': {"$c", "$c", "$c*", "$c+", "$c-", "$c?", "%b()", "%f[%w]", "$c$c"},
	'c': {"a", "b", ".", ".", "%a", "%d", "%s", "%W", "%p", "%z", "%.", "[a-c]", "[^a]", "[%d_-]", "[]^]", "[^%s,]", " ", "[", "%", ")", "]"},
	'r': {"''", "'<%0>'", "'%1%1'", "'%2'", "'%%%'", "7", "{a='A',b=false,c={}}", "string.len", "function(a,b) return b end"},
	'i': {"1", "nil", "0", "2", "3", "5", "(-1)", "(-2)", "(-9)", "20", "2.7", "'2'"},
	'x': {"1", "0", "255", "(-3)", "0.1", "(-2.5)", "1e15", "1e100", "1e-7", "123456.789", "(2^63)", "(2^31)", "(1/0)", "'12'", "(1/3)"},
	'f': {"", "", "-", "+", " ", "#", "0", "$f$f"},
	'w': {"", "", "5", "12", ".0", ".3", "8.2", ".17", "100"},
	'd': {"d", "i", "u", "x", "X", "o", "e", "E", "f", "g", "G", "s", "c", "y"},
	'9': {"", "1", "0", "9", ".", "e", "-", "+", "0x", "f", " ", "inf", "nan", "p1", "_"},
	'm': {"floor", "ceil", "abs", "sqrt", "modf", "frexp", "deg", "rad"},
	't': {"{}", "{1}", "{3,1,2}", "{$e,$e,$e,$e,$e}", "{$e,$e,$e,$e,$e,$e,$e,$e,$e,$e,$e,$e}"},
	'e': {"1", "2", "3", "4", "5", "6", "7", "8.5"},
	'a': {"nil", "1", "'a'", "{}", "true", "'2'"},
	'g': {
		"assert", "error", "getmetatable", "ipairs", "pairs", "pcall", "rawequal", "rawget", "rawset", "select", "setmetatable", "tonumber",
		"type", "unpack", "xpcall", "loadstring", "load", "string.byte", "string.char", "string.find", "string.format", "string.gmatch",
		"string.gsub", "string.len", "string.match", "string.rep", "string.sub", "table.concat", "table.insert", "table.remove", "table.sort",
		"table.getn", "table.maxn", "table.foreach", "math.min", "math.pow", "math.fmod", "math.ldexp", "math.atan2",
		"coroutine.create", "coroutine.resume", "coroutine.status", "coroutine.wrap",
	},
	'$': {"$"},
}

type luaWriter struct{ *rand.Rand }

func (w luaWriter) expand(template string, depth int) string {
	before, after, found := strings.Cut(template, "$")
	if !found || after == "" {
		return template
	}
	choices, choice := luaRules[after[0]], 0
	// Variables are free to vary at any depth.
	if depth > 0 || len(choices[0]) == 1 {
		choice = w.IntN(len(choices))
	}
	return before + w.expand(choices[choice], depth-1) + w.expand(after[1:], depth)
}

func (w luaWriter) program() string {
	return `local emit=...
local a,b,c,x,y,z,t,u,keep,fuel=1,2,3,nil,'y',false,{},{},{},20
local function id(...) return ... end
local o={get=function(self,...) return ... end}
local m=setmetatable({},{__add=function() return 4 end,__concat=function() return 'm' end,__index=function(_,k) return k end,__call=id})
return (function(...)
` + w.expand("$B\n$B\n$B", 3+w.IntN(5)) + `
for i=1,#keep do emit(keep[i]()) end
return a,b,c,x,y,z,t,u end)(8,nil,9)`
}

func (w luaWriter) libraryCalls() string {
	return `local emit=...
local function all(step) local found={} for a,b in step do found[#found+1]={a,b} end return found end
local function after(t,change,...) return t,change(t,...) end
` + w.expand(strings.Repeat("emit(pcall(function() return $l end))\n", 10), 7)
}

// damagedProgram compiles, and does not run, a program in which a little has been replaced.
func (w luaWriter) damagedProgram() string {
	source := w.expand("$B\n$B", 4)
	debris := []string{"", "", "(", ")", "'", "\n", " end ", "=", ",", "..", "[[", "--", "--[[", "1", "{", "\\", ":", "@", " break ", " local "}
	at := w.IntN(len(source))
	source = source[:at] + debris[w.IntN(len(debris))] + source[min(at+w.IntN(4), len(source)):]
	return "return loadstring([====[" + source + "]====],'=damaged')"
}
