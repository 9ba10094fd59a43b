package luavm

import (
	"fmt"
	"slices"

	"github.com/yuin/gopher-lua/ast"
)

const (
	maxLocals   = 200
	maxUpvalues = 60

	// gopher-lua's compiler needs these bounds: it recurses over expressions, has
	// 17 bits for a jump's label, finds each constant by a linear search, and takes
	// 16 KiB for each function.
	maxFunctions    = 1 << 14
	maxTokens       = 1 << 20
	maxHeight       = 5000
	maxBranches     = 30000
	maxConstantWork = 1 << 29
)

// parser builds gopher-lua's syntax tree. gopher-lua's own parser accepts another
// language than Lua 5.1, has other messages, and lets nesting exhaust Go's stack.
type parser struct {
	lexer
	fn           *function
	sites        []site
	nesting      int
	height       int // Of the tallest expression so far within the current one.
	constantWork int
	functions    int
}

// function is what is known of a function while it is parsed.
type function struct {
	outer      *function
	line       int
	locals     []string
	upvalues   []string
	constants  map[token]int
	branches   int
	loop       *loop
	isVararg   bool
	usesVararg bool
}

type loop struct{ breaks, hasClosure bool }

// at gives a node a new site.
func at[Node ast.PositionHolder](p *parser, node Node, line int, operands ...variable) Node {
	node.SetLine(firstSite + len(p.sites))
	p.sites = append(p.sites, site{line: line, operands: operands})
	return node
}

func (p *parser) reject(message string) {
	if p.kind == "\x00" {
		p.fail(message)
	}
	p.failNear(message, p.text)
}

func (p *parser) accept(kind string) bool {
	found := p.kind == kind
	if found {
		p.advance()
	}
	return found
}

func (p *parser) expect(kind string) {
	if !p.accept(kind) {
		p.reject("'" + kind + "' expected")
	}
}

func (p *parser) expectClosing(kind, opening string, line int) {
	if p.kind != kind && line != p.line {
		p.reject(fmt.Sprintf("'%s' expected (to close '%s' at line %d)", kind, opening, line))
	}
	p.expect(kind)
}

func (p *parser) name() string {
	name := p.text
	p.expect(tokenName)
	return name
}

func (p *parser) checkLimit(fn *function, count, limit int, what string) {
	if count <= limit {
		return
	}
	if fn.outer == nil {
		p.fail(fmt.Sprintf("main function has more than %d %s", limit, what))
	}
	p.fail(fmt.Sprintf("function at line %d has more than %d %s", fn.line, limit, what))
}

// descend enters a level of syntax. Its result is for ascend.
func (p *parser) descend() (outerHeight int) {
	if p.nesting++; p.nesting >= maxNesting {
		p.fail("chunk has too many syntax levels")
	}
	outerHeight, p.height = p.height, 0
	return outerHeight
}

func (p *parser) ascend(outerHeight int) {
	p.nesting--
	p.height = max(p.height, outerHeight)
}

// grow counts an operator or a suffix.
func (p *parser) grow() {
	if p.height++; p.height > maxHeight {
		p.reject("function or expression too complex")
	}
}

func (p *parser) countBranch() {
	if p.fn.branches++; p.fn.branches > maxBranches {
		p.reject("control structure too long")
	}
}

func (p *parser) countConstant(constant token) {
	index, known := p.fn.constants[constant]
	if !known {
		index = len(p.fn.constants)
		p.fn.constants[constant] = index
	}
	if p.constantWork += index; p.constantWork > maxConstantWork {
		p.fail("constant table overflow")
	}
}

func (p *parser) declare(names ...string) {
	p.fn.locals = append(p.fn.locals, names...)
	p.checkLimit(p.fn, len(p.fn.locals), maxLocals, "local variables")
}

// resolve returns what kind of variable a name is within fn.
func (p *parser) resolve(fn *function, name string) string {
	switch {
	case slices.Contains(fn.locals, name):
		return "local"
	case fn.outer == nil || p.resolve(fn.outer, name) == "global":
		return "global"
	case !slices.Contains(fn.upvalues, name):
		fn.upvalues = append(fn.upvalues, name)
		p.checkLimit(fn, len(fn.upvalues), maxUpvalues, "upvalues")
	}
	return "upvalue"
}
