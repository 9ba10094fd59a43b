package luavm

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"
)

const machineChunkName = "\x00"

// Chunk is compiled source. Any number of States may share it.
type Chunk struct{ proto *lua.FunctionProto }

// Compile compiles source. The name follows Lua's custom: "@user_script" appears as
// user_script in messages. The error's text is Lua's, such as
// "user_script:1: unexpected symbol near '+'".
func Compile(source, name string) (*Chunk, error) {
	tree, err := parse.Parse(strings.NewReader(source), name)
	if err != nil {
		return nil, err
	}
	proto, err := lua.Compile(tree, machineChunkName)
	if err != nil {
		return nil, err
	}
	link(proto, &lua.LUserData{Value: &origin{source: name, short: strings.TrimPrefix(name, "@")}})
	return &Chunk{proto}, nil
}

func link(proto *lua.FunctionProto, from lua.LValue) {
	proto.Constants = append(proto.Constants, from)
	for _, inner := range proto.FunctionPrototypes {
		link(inner, from)
	}
}
