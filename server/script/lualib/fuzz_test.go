package lualib

import (
	"testing"

	lua "github.com/yuin/gopher-lua"

	luavm "cairn/server/script/lua"
)

// fuzzScript runs a script on two fuzzed strings. It must raise no error of its own.
func fuzzScript(f *testing.F, source string, seeds ...[2]string) {
	chunk, err := luavm.Compile("local a, b = ... "+source, "@test")
	if err != nil {
		f.Fatal(err)
	}
	vm := luavm.New(luavm.Options{})
	Open(vm)
	for _, seed := range seeds {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		if _, err := vm.Call(vm.Load(chunk), lua.LString(a), lua.LString(b)); err != nil {
			t.Error(err)
		}
	})
}

func FuzzJSON(f *testing.F) {
	fuzzScript(f, `
		assert(cjson.decode(cjson.encode(b)) == b, 'a string changed')
		local ok, text = pcall(function() return cjson.encode(cjson.decode(a)) end)
		if ok then
			assert(cjson.encode(cjson.decode(text)) == text, text)
		else
			assert(text:find('Expected') or text:find('nested') or text:find('UTF') or text:find('NaN'), text)
		end`,
		[2]string{`{"a":[1,-2.5e3,null,true,"\ud83d\ude00\n"],"b":{}}`, "\x00\"\xff"}, [2]string{`[0x1p3,inf,"\u12`, ""})
}

func FuzzMessagePack(f *testing.F) {
	fuzzScript(f, `
		assert(cmsgpack.unpack(cmsgpack.pack(b)) == b, 'a string changed')
		local ok, value = pcall(cmsgpack.unpack, a)
		if not ok then
			assert(value:find('input') or value:find('table index') or value:find('stack overflow'), value)
		elseif type(value) == 'number' and value == value then
			assert(cmsgpack.unpack(cmsgpack.pack(value)) == value, value)
		end`,
		[2]string{"\x82\xa1a\xdc\x00\x02\xd1\xff\x00\xca\x3f\x80\x00\x00\x01\xc0", "x"}, [2]string{"\xdd\xff\xff\xff\xff", ""}, [2]string{"\xd2\x80\x00\x00\x00", ""})
}

func FuzzStruct(f *testing.F) {
	fuzzScript(f, `
		local ok, values = pcall(function() return {struct.unpack(a, b)} end)
		if ok then
			assert(values[#values] <= #b + 1, 'it read past the end')
		else
			assert(not values:find('internal'), values)
		end`,
		[2]string{">!4bi3c0 s<dx", "\x01\x00\x00\x00\x00\x01ab\x00\x00\x00\x0012345678x"}, [2]string{"bc0i0", "\xff"})
}
