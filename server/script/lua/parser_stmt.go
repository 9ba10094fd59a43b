package luavm

import (
	"slices"

	"github.com/yuin/gopher-lua/ast"
)

func (p *parser) atBlockEnd() bool {
	return slices.Contains([]string{"else", "elseif", "end", "until", tokenEnd}, p.kind)
}

// statements parses to the end of a block, and leaves its locals in scope.
func (p *parser) statements() []ast.Stmt {
	defer p.ascend(p.descend())
	var list []ast.Stmt
	tallest := 0
	for last := false; !last && !p.atBlockEnd(); p.accept(";") {
		last, p.height = p.kind == "return" || p.kind == "break", 0
		list = append(list, p.statement())
		tallest = max(tallest, p.height)
	}
	p.height = tallest
	return list
}

// block parses statements in a scope that begins with the given locals.
func (p *parser) block(locals ...string) []ast.Stmt {
	defer p.leaveScope(len(p.fn.locals))
	p.declare(locals...)
	return p.statements()
}

func (p *parser) leaveScope(locals int) { p.fn.locals = p.fn.locals[:min(locals, len(p.fn.locals))] }

func (p *parser) statement() ast.Stmt {
	switch line := p.line; {
	case p.accept("if"):
		return p.ifStatement(line)
	case p.accept("while"):
		condition := p.expression()
		p.expect("do")
		return mendWhile(condition.node, p.loopBody("while", line))
	case p.accept("do"):
		body := p.block()
		p.expectClosing("end", "do", line)
		return &ast.DoBlockStmt{Stmts: body}
	case p.accept("for"):
		return p.forStatement(line)
	case p.accept("repeat"):
		return p.repeatStatement(line)
	case p.accept("function"):
		return p.functionStatement(line)
	case p.accept("local"):
		return p.localStatement()
	case p.accept("return"):
		if p.atBlockEnd() || p.kind == ";" {
			return &ast.ReturnStmt{}
		}
		return &ast.ReturnStmt{Exprs: p.expressions()}
	case p.accept("break"):
		if p.fn.loop == nil {
			p.reject("no loop to break")
		}
		p.fn.loop.breaks = true
		return &ast.BreakStmt{}
	}
	return p.callOrAssignment()
}

func (p *parser) ifStatement(line int) ast.Stmt {
	clause := func() *ast.IfStmt {
		p.countBranch()
		condition := p.expression()
		p.expect("then")
		return &ast.IfStmt{Condition: condition.node, Then: p.block()}
	}
	first := clause()
	last := first
	for p.accept("elseif") {
		p.grow()
		next := clause()
		last.Else, last = []ast.Stmt{next}, next
	}
	if p.accept("else") {
		last.Else = p.block()
	}
	p.expectClosing("end", "if", line)
	return first
}

// inLoop mends the body that parse returns.
func (p *parser) inLoop(parse func() []ast.Stmt) []ast.Stmt {
	p.countBranch()
	outer, inner := p.fn.loop, &loop{}
	p.fn.loop = inner
	body := parse()
	if p.fn.loop = outer; outer != nil && inner.hasClosure {
		outer.hasClosure = true
	}
	if inner.breaks && inner.hasClosure {
		return closeOnBreak(body)
	}
	return body
}

func (p *parser) loopBody(opening string, line int, locals ...string) []ast.Stmt {
	body := p.inLoop(func() []ast.Stmt { return p.block(locals...) })
	p.expectClosing("end", opening, line)
	return body
}

func (p *parser) repeatStatement(line int) ast.Stmt {
	defer p.leaveScope(len(p.fn.locals))
	repeat := &ast.RepeatStmt{}
	repeat.Stmts = padLoop(p.inLoop(func() []ast.Stmt {
		body := p.statements()
		p.expectClosing("until", "repeat", line)
		repeat.Condition = p.expression().node
		return body
	}))
	return repeat
}

func (p *parser) forStatement(line int) ast.Stmt {
	names := []string{p.name()}
	if p.accept("=") {
		return p.numericFor(names[0], line)
	}
	if p.kind != "," && p.kind != "in" {
		p.reject("'=' or 'in' expected")
	}
	for p.accept(",") {
		names = append(names, p.name())
	}
	p.expect("in")
	loop := at(p, &ast.GenericForStmt{Names: names}, p.line)
	loop.Exprs = p.expressions()
	p.expect("do")
	loop.Stmts = p.loopBody("for", line, names...)
	return mendGenericFor(loop)
}

func (p *parser) numericFor(name string, line int) ast.Stmt {
	loop := &ast.NumberForStmt{Name: name, Init: p.forBound(p.expression().node)}
	p.expect(",")
	loop.Limit = p.forBound(p.expression().node)
	if p.accept(",") {
		loop.Step = p.forBound(p.expression().node)
	}
	p.expect("do")
	at(p, loop, p.lastLine)
	loop.Stmts = p.loopBody("for", line, name)
	return loop
}

func (p *parser) functionStatement(line int) ast.Stmt {
	target := p.variable()
	for p.accept(".") {
		target = p.field(target)
	}
	var self []string
	if p.accept(":") {
		target, self = p.field(target), []string{"self"}
	}
	return mendAssignment([]expr{target}, []ast.Expr{p.functionBody(line, self)})
}

func (p *parser) localStatement() ast.Stmt {
	if p.accept("function") {
		name := p.name()
		p.declare(name)
		// gopher-lua takes this form, and only this, for a function that sees itself.
		return local([]string{name}, p.functionBody(p.line, nil))
	}
	var names []string
	for more := true; more; more = p.accept(",") {
		names = append(names, p.name())
		p.checkLimit(p.fn, len(p.fn.locals)+len(names), maxLocals, "local variables")
	}
	var values []ast.Expr
	if p.accept("=") {
		values = p.expressions()
	}
	p.declare(names...)
	return mendLocal(names, values)
}

func (p *parser) callOrAssignment() ast.Stmt {
	target := p.suffixed()
	if call, ok := target.node.(*ast.FuncCallExpr); ok && !target.enclosed {
		return &ast.FuncCallStmt{Expr: call}
	}
	var targets []expr
	for {
		if target.from.kind == "" || target.enclosed {
			p.reject("syntax error")
		}
		targets = append(targets, target)
		if !p.accept(",") {
			break
		}
		target = p.suffixed()
		p.checkLimit(p.fn, len(targets), maxNesting-1-p.nesting, "variables in assignment")
	}
	p.expect("=")
	values := p.expressions()
	for _, target := range targets {
		p.sites[target.node.Line()-firstSite].line = p.lastLine
	}
	return mendAssignment(targets, values)
}

func (p *parser) functionBody(line int, parameters []string) ast.Expr {
	if p.functions++; p.functions > maxFunctions {
		p.fail("chunk has too many functions")
	}
	if p.fn.loop != nil {
		p.fn.loop.hasClosure = true
	}
	fn := &function{outer: p.fn, line: line, constants: map[token]int{}}
	p.fn = fn
	p.expect("(")
	for more := p.kind != ")"; more; more = !fn.isVararg && p.accept(",") {
		switch {
		case p.kind == tokenName:
			parameters = append(parameters, p.name())
		case p.accept("..."):
			fn.isVararg = true
			p.declare("arg")
		default:
			p.reject("<name> or '...' expected")
		}
	}
	p.expect(")")
	body := p.block(parameters...)
	p.expectClosing("end", "function", line)
	p.fn = fn.outer
	return at(p, &ast.FunctionExpr{ParList: &ast.ParList{Names: parameters, HasVargs: fn.isVararg}, Stmts: body}, line)
}
