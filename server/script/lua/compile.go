package luavm

import (
	"crypto/rand"
	"fmt"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

const (
	// machineChunkName marks the messages that gopher-lua has put a position before.
	machineChunkName = "\x00"

	// maxInstructions is as far as a jump reaches, which gopher-lua does not always check.
	maxInstructions = 1<<17 - 1
	maxSourceSize   = 16 << 20

	// How much of a chunk's name fits in a message.
	syntaxNameSize  = 80
	runtimeNameSize = 60
)

// operatorPrefix begins the constants that stand for operators. No script can guess it.
var operatorPrefix = rand.Text()

// Chunk is compiled source. Any number of States may share it.
type Chunk struct{ proto *lua.FunctionProto }

// Compile compiles source. The name follows Lua's custom: "@user_script" appears as
// user_script in messages. The error's text is Lua's, such as
// "user_script:1: unexpected symbol near '+'".
func Compile(source, name string) (chunk *Chunk, err error) {
	defer func() {
		switch thrown := recover().(type) {
		case nil:
		case syntaxError:
			err = thrown
		default:
			panic(thrown)
		}
	}()
	main := &function{isVararg: true, constants: map[token]int{}}
	p := &parser{lexer: lexer{chunk: shortName(name, syntaxNameSize), rest: source, line: 1}, fn: main}
	if len(source) > maxSourceSize {
		p.fail(fmt.Sprintf("chunk has more than %d bytes", maxSourceSize))
	}
	p.advance()
	tree := p.statements()
	p.expect(tokenEnd)
	// The compiler makes up a line after the last statement's, which must not be a site.
	proto, err := lua.Compile(append(tree, &ast.DoBlockStmt{}), machineChunkName)
	if err != nil {
		p.reject("function or expression too complex")
	}
	if !main.usesVararg {
		proto.IsVarArg = 0 // Which spares each call a table.
	}
	p.link(proto, &lua.LUserData{Value: &origin{name, shortName(name, runtimeNameSize), p.sites}})
	return &Chunk{proto}, nil
}

// link puts operators and the origin among the constants of a function and of those within it.
func (p *parser) link(proto *lua.FunctionProto, from lua.LValue) {
	if len(proto.Code) > maxInstructions {
		p.reject("control structure too long")
	}
	for i, constant := range proto.Constants {
		if text, ok := constant.(lua.LString); ok {
			if operator, ok := strings.CutPrefix(string(text), operatorPrefix); ok {
				proto.Constants[i] = &lua.LFunction{IsG: true, GFunction: operatorFunction(operator)}
			}
		}
	}
	proto.Constants = append(proto.Constants, from)
	for pc, instruction := range proto.Code {
		if number := proto.DbgSourcePositions[pc]; number >= firstSite {
			p.sites[number-firstSite].noteRegister(instruction)
		}
	}
	// The compiler leaves room for a thousand instructions in each function.
	proto.Code = append([]uint32(nil), proto.Code...)
	proto.DbgSourcePositions = append([]int(nil), proto.DbgSourcePositions...)
	proto.DbgCalls = nil
	for _, inner := range proto.FunctionPrototypes {
		p.link(inner, from)
	}
}

// shortName is a chunk's name as it appears in messages.
func shortName(name string, size int) string {
	name = beforeNUL(name)
	if literal, ok := strings.CutPrefix(name, "="); ok {
		return literal[:min(len(literal), size-1)]
	}
	if path, ok := strings.CutPrefix(name, "@"); ok {
		if excess := len(path) - (size - 8); excess > 0 {
			return "..." + path[excess:]
		}
		return path
	}
	if end := min(strings.IndexAny(name+"\n", "\r\n"), size-17); end < len(name) {
		name = name[:end] + "..."
	}
	return `[string "` + name + `"]`
}
