package luavm

import (
	"math"
	"slices"
	"strconv"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

// The parser builds with these functions what gopher-lua would miscompile if it
// were built as written. The locals that they add have names no script can spell.

func local(names []string, values ...ast.Expr) ast.Stmt {
	return &ast.LocalAssignStmt{Names: names, Exprs: values}
}

func identifier(name string) ast.Expr { return &ast.IdentExpr{Value: name} }

func temporaries(count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = "(value " + strconv.Itoa(i) + ")"
	}
	return names
}

// single cuts a call or ... down to one value.
func single(node ast.Expr) ast.Expr {
	switch node := node.(type) {
	case *ast.FuncCallExpr:
		node.AdjustRet = true
	case *ast.Comma3Expr:
		node.AdjustRet = true
	}
	return node
}

func isMultiple(node ast.Expr) bool {
	switch node := node.(type) {
	case *ast.FuncCallExpr:
		return !node.AdjustRet
	case *ast.Comma3Expr:
		return !node.AdjustRet
	}
	return false
}

func isConstant(node ast.Expr) bool {
	_, ok := node.(ast.ConstExpr)
	return ok
}

// mendLocal keeps the function in "local f = function" from seeing f.
func mendLocal(names []string, values []ast.Expr) ast.Stmt {
	if len(names) == 1 && len(values) == 1 {
		if _, ok := values[0].(*ast.FunctionExpr); ok {
			values = append(values, &ast.NilExpr{})
		}
	}
	return local(names, values...)
}

// mendAssignment evaluates targets and values into temporaries, then stores from
// right to left. gopher-lua stores into a local while it is still evaluating.
func mendAssignment(targets []expr, values []ast.Expr) ast.Stmt {
	if len(targets) == 1 && len(values) == 1 && assignsCorrectly(targets[0], values[0]) {
		return &ast.AssignStmt{Lhs: []ast.Expr{targets[0].node}, Rhs: values}
	}
	var steps []ast.Stmt
	hold := func(node ast.Expr) ast.Expr {
		name := "(target " + strconv.Itoa(len(steps)) + ")"
		steps = append(steps, local([]string{name}, node))
		return identifier(name)
	}
	for _, target := range targets {
		if field, ok := target.node.(*ast.AttrGetExpr); ok {
			if field.Object = hold(field.Object); !isConstant(field.Key) {
				field.Key = hold(field.Key)
			}
		}
	}
	names := temporaries(len(targets))
	steps = append(steps, local(names, values...))
	for i, target := range slices.Backward(targets) {
		steps = append(steps, &ast.AssignStmt{Lhs: []ast.Expr{target.node}, Rhs: []ast.Expr{identifier(names[i])}})
	}
	return &ast.DoBlockStmt{Stmts: steps}
}

func assignsCorrectly(target expr, value ast.Expr) bool {
	if field, ok := target.node.(*ast.AttrGetExpr); ok {
		return !isConstant(field.Object)
	}
	switch value.(type) {
	case *ast.LogicalOpExpr, *ast.FuncCallExpr, *ast.Comma3Expr:
		return target.from.kind != "local" || isMultiple(value)
	}
	return true
}

// padLoop keeps a loop's body from beginning with a jump: a jump back to one goes astray.
func padLoop(body []ast.Stmt) []ast.Stmt { return slices.Insert(body, 0, local([]string{"(pad)"})) }

// closeOnBreak makes break close upvalues. It does so only if a local of the loop's
// own block has been captured, so one is, by a closure that is never made.
func closeOnBreak(body []ast.Stmt) []ast.Stmt {
	use := []ast.Stmt{&ast.ReturnStmt{Exprs: []ast.Expr{identifier("(pad)")}}}
	capture := local([]string{"(closure)"}, &ast.FunctionExpr{ParList: &ast.ParList{}, Stmts: use})
	return padLoop(slices.Insert(body, 0, ast.Stmt(&ast.IfStmt{Condition: &ast.FalseExpr{}, Then: []ast.Stmt{capture}})))
}

// mendWhile moves a condition that may compile to a jump, or to nothing, into the padded body.
func mendWhile(condition ast.Expr, body []ast.Stmt) ast.Stmt {
	if !mayBeginWithJump(condition) {
		return &ast.WhileStmt{Condition: condition, Stmts: body}
	}
	leave := &ast.IfStmt{Condition: &ast.UnaryNotOpExpr{Expr: condition}, Then: []ast.Stmt{&ast.BreakStmt{}}}
	return &ast.WhileStmt{Condition: &ast.TrueExpr{}, Stmts: padLoop(slices.Insert(body, 0, ast.Stmt(leave)))}
}

func mayBeginWithJump(condition ast.Expr) bool {
	switch node := condition.(type) {
	case *ast.IdentExpr:
		return false
	case *ast.RelationalOpExpr:
		return mayBeginWithJump(node.Lhs) || mayBeginWithJump(node.Rhs) && !isConstant(node.Rhs)
	}
	return true
}

// mendGenericFor evaluates the iterator outside the loop, where gopher-lua counts
// registers correctly.
func mendGenericFor(loop *ast.GenericForStmt) ast.Stmt {
	names := temporaries(3)
	setup := local(names, loop.Exprs...)
	loop.Exprs = []ast.Expr{identifier(names[0]), identifier(names[1]), identifier(names[2])}
	loop.Stmts = padLoop(loop.Stmts)
	return &ast.DoBlockStmt{Stmts: []ast.Stmt{setup, loop}}
}

// forBound lets a string stand for a number.
func (p *parser) forBound(bound ast.Expr) ast.Expr {
	if _, ok := bound.(*ast.NumberExpr); ok {
		return bound
	}
	return p.callOperator("for", []ast.Expr{single(bound)})
}

// mendConstructor gives items explicit keys where gopher-lua would lose count of
// its batches: among keyed fields, before a call that begins one, and past 511.
func (p *parser) mendConstructor(fields []*ast.Field) ast.Expr {
	table := at(p, &ast.TableExpr{Fields: fields}, p.lastLine)
	var items []*ast.Field
	var tail ast.Expr
	for i, field := range fields {
		switch {
		case field.Key != nil:
			single(field.Value)
		case i == len(fields)-1 && isMultiple(field.Value):
			tail = field.Value
		default:
			items = append(items, field)
		}
	}
	batched := lua.FieldsPerFlush - 1
	if len(items) <= batched {
		return table
	}
	if keyless := !slices.ContainsFunc(fields, func(field *ast.Field) bool { return field.Key != nil }); keyless {
		// A keyed field must not come straight after a full batch.
		if batched = min(len(items), 511*lua.FieldsPerFlush); batched%lua.FieldsPerFlush == 0 {
			batched--
		}
	}
	for i, field := range items {
		if single(field.Value); i >= batched {
			field.Key = p.numberConstant(float64(i + 1))
		}
	}
	if tail == nil {
		return table
	}
	table.Fields = fields[:len(fields)-1]
	return p.callOperator("{}", []ast.Expr{table, p.numberConstant(float64(len(items))), tail})
}

// numberConstant writes a number so that gopher-lua, which takes 010 for eight, reads it back.
func (p *parser) numberConstant(value float64) ast.Expr {
	p.countConstant(token{number: value})
	return &ast.NumberExpr{Value: strconv.FormatFloat(value, 'e', -1, 64)}
}

func numberIn(node ast.Expr) (float64, bool) {
	if constant, ok := node.(*ast.NumberExpr); ok {
		return ParseNumber(constant.Value)
	}
	return 0, false
}

// arithmetic folds constants as Lua does, and leaves % and ^ to functions of ours.
func (p *parser) arithmetic(operator string, left, right expr) ast.Expr {
	x, leftKnown := numberIn(left.node)
	y, rightKnown := numberIn(right.node)
	if leftKnown && rightKnown {
		if result := arithmetics[operator].apply(x, y); !math.IsNaN(result) && (operator != "/" || y != 0) {
			return p.numberConstant(result)
		}
	} else if operator != "%" && operator != "^" {
		node := &ast.ArithmeticOpExpr{Operator: operator, Lhs: left.node, Rhs: right.node}
		return at(p, node, p.lastLine, left.from, right.from)
	}
	return p.callOperator(operator, []ast.Expr{left.node, single(right.node)}, left.from, right.from)
}

// concatenation makes one call of a whole chain of .. operators.
func (p *parser) concatenation(left, right expr) ast.Expr {
	if chain, ok := right.node.(*ast.FuncCallExpr); ok {
		if callee, ok := chain.Func.(*ast.StringExpr); ok && callee.Value == operatorPrefix+".." {
			where := &p.sites[chain.Line()-firstSite]
			where.operands = slices.Insert(where.operands, 0, left.from)
			chain.Args = slices.Insert(chain.Args, 0, left.node)
			return chain
		}
	}
	return p.callOperator("..", []ast.Expr{left.node, single(right.node)}, left.from, right.from)
}

// callOperator calls a string, which link replaces with the operator's function.
func (p *parser) callOperator(operator string, args []ast.Expr, operands ...variable) ast.Expr {
	call := &ast.FuncCallExpr{Func: p.stringConstant(operatorPrefix + operator), Args: args, AdjustRet: true}
	return at(p, call, p.lastLine, operands...)
}
