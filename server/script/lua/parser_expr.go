package luavm

import "github.com/yuin/gopher-lua/ast"

// expr is an expression, with what messages and assignments need to know of it.
type expr struct {
	node     ast.Expr
	from     variable
	enclosed bool // In parentheses.
}

const unaryPriority = 8

// priorities says how tightly each binary operator binds on either side.
var priorities = map[string]struct{ left, right int }{
	"or": {1, 1}, "and": {2, 2},
	"<": {3, 3}, ">": {3, 3}, "<=": {3, 3}, ">=": {3, 3}, "==": {3, 3}, "~=": {3, 3},
	"..": {5, 4}, "+": {6, 6}, "-": {6, 6}, "*": {7, 7}, "/": {7, 7}, "%": {7, 7}, "^": {10, 9},
}

func (p *parser) expression() expr { return p.operation(0) }

func (p *parser) expressions() []ast.Expr {
	list := []ast.Expr{p.expression().node}
	for p.accept(",") {
		list = append(list, p.expression().node)
	}
	return list
}

// operation parses as far as operators bind more tightly than limit.
func (p *parser) operation(limit int) expr {
	defer p.ascend(p.descend())
	var left expr
	if operator := p.kind; p.accept("not") || p.accept("-") || p.accept("#") {
		left.node = p.unary(operator, p.operation(unaryPriority))
	} else {
		left = p.simple()
	}
	for priorities[p.kind].left > limit {
		operator := p.kind
		p.advance()
		left = expr{node: p.binary(operator, left, p.operation(priorities[operator].right))}
		p.grow()
	}
	return left
}

func (p *parser) unary(operator string, operand expr) ast.Expr {
	switch operator {
	case "not":
		return &ast.UnaryNotOpExpr{Expr: operand.node}
	case "#":
		return p.callOperator("#", []ast.Expr{single(operand.node)}, operand.from)
	}
	if value, ok := numberIn(operand.node); ok {
		return p.numberConstant(-value)
	}
	return at(p, &ast.UnaryMinusOpExpr{Expr: operand.node}, p.lastLine, operand.from)
}

func (p *parser) binary(operator string, left, right expr) ast.Expr {
	switch operator {
	case "and", "or":
		p.countBranch()
		return &ast.LogicalOpExpr{Operator: operator, Lhs: left.node, Rhs: right.node}
	case "<", ">", "<=", ">=", "==", "~=":
		p.countBranch()
		return at(p, &ast.RelationalOpExpr{Operator: operator, Lhs: left.node, Rhs: right.node}, p.lastLine)
	case "..":
		return p.concatenation(left, right)
	}
	return p.arithmetic(operator, left, right)
}

func (p *parser) simple() expr {
	var node ast.Expr
	switch p.kind {
	case tokenNumber:
		node = p.numberConstant(p.number)
	case tokenString:
		node = p.stringConstant(p.value)
	case "nil":
		node = &ast.NilExpr{}
	case "true":
		node = &ast.TrueExpr{}
	case "false":
		node = &ast.FalseExpr{}
	case "...":
		if !p.fn.isVararg {
			p.reject("cannot use '...' outside a vararg function")
		}
		node, p.fn.usesVararg = &ast.Comma3Expr{}, true
	case "{":
		return expr{node: p.constructor()}
	case "function":
		p.advance()
		return expr{node: p.functionBody(p.line, nil)}
	default:
		return p.suffixed()
	}
	p.advance()
	return expr{node: node}
}

func (p *parser) stringConstant(value string) ast.Expr {
	p.countConstant(token{value: value})
	return &ast.StringExpr{Value: value}
}

func (p *parser) variable() expr {
	name := p.name()
	kind := p.resolve(p.fn, name)
	if kind == "global" {
		p.countConstant(token{value: name})
	}
	return expr{node: at(p, &ast.IdentExpr{Value: name}, p.lastLine), from: variable{kind, name}}
}

func (p *parser) primary() expr {
	if p.kind == tokenName {
		return p.variable()
	}
	line := p.line
	if !p.accept("(") {
		p.reject("unexpected symbol")
	}
	inner := p.expression()
	p.expectClosing(")", "(", line)
	return expr{node: single(inner.node), from: inner.from, enclosed: true}
}

// suffixed parses a primary expression with its indexes and calls.
func (p *parser) suffixed() expr {
	e := p.primary()
	for {
		switch {
		case p.accept("."):
			e = p.field(e)
		case p.accept("["):
			key := p.expression()
			p.expect("]")
			e = p.index(e, key.node)
		case p.accept(":"):
			method := p.name()
			p.countConstant(token{value: method})
			e = p.call(&ast.FuncCallExpr{Receiver: e.node, Method: method}, variable{"method", method}, e.from)
		case p.kind == "(" || p.kind == "{" || p.kind == tokenString:
			e = p.call(&ast.FuncCallExpr{Func: e.node}, e.from)
		default:
			return e
		}
	}
}

func (p *parser) field(object expr) expr { return p.index(object, p.stringConstant(p.name())) }

func (p *parser) index(object expr, key ast.Expr) expr {
	p.grow()
	from := variable{"field", "?"}
	if name, ok := key.(*ast.StringExpr); ok {
		from.name = beforeNUL(name.Value)
	}
	return expr{node: at(p, &ast.AttrGetExpr{Object: object.node, Key: key}, p.lastLine, object.from), from: from}
}

// call parses arguments. The operands are the function, then the receiver if there is one.
func (p *parser) call(call *ast.FuncCallExpr, operands ...variable) expr {
	line := p.line
	switch p.kind {
	case "(":
		if line != p.lastLine {
			p.reject("ambiguous syntax (function call x new statement)")
		}
		if p.advance(); p.kind != ")" {
			call.Args = p.expressions()
		}
		p.expectClosing(")", "(", line)
	case "{", tokenString:
		call.Args = []ast.Expr{p.simple().node}
	default:
		p.reject("function arguments expected")
	}
	p.grow()
	return expr{node: at(p, call, line, operands...)}
}

func (p *parser) constructor() ast.Expr {
	line := p.line
	p.expect("{")
	var fields []*ast.Field
	for more := true; more && p.kind != "}"; more = p.accept(",") || p.accept(";") {
		field := &ast.Field{}
		if p.accept("[") {
			field.Key = p.expression().node
			p.expect("]")
		} else if p.kind == tokenName && p.peekKind() == "=" {
			field.Key = p.stringConstant(p.name())
		}
		if field.Key != nil {
			p.expect("=")
		}
		field.Value = p.expression().node
		fields = append(fields, field)
	}
	p.expectClosing("}", "{", line)
	return p.mendConstructor(fields)
}
