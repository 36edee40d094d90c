package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/text"
)

// Gates returns, in no order, the parts of the script whose failure may hide another's:
// by keeping it from running, as in `a && b`, or by giving the status that it would have
// given, as in `a; s=$?; b && exit $s`. A part that checks nothing, such as an echo, has no failure to hide.
func (s *Script) Gates() []*Script { return s.gates(s.stopsOnError()) }

func (s *Script) gates(strict bool) []*Script {
	gates := s.parts(s.gateStatements(strict))
	for _, inner := range s.nested {
		gates = append(gates, inner.script.gates(strict)...)
	}
	return gates
}

// Steps returns, in the order written, the simple commands and conditions that may fail because of the code.
func (s *Script) Steps() []*Script { return s.parts(s.steps(s.file)) }

// Loops reports whether the script has a loop.
func (s *Script) Loops() bool { return len(loopsOf(s.file)) > 0 }

// parts returns each statement as a script of its own.
func (s *Script) parts(stmts []*syntax.Stmt) (parts []*Script) {
	for _, stmt := range stmts {
		if part, err := Parse(s.typed(stmt)); err == nil {
			parts = append(parts, part)
		}
	}
	return parts
}

// computesStatus matches a script that reads a status, or that ends with one from a variable.
var computesStatus = lazyregexp.New(`\$\{?(\?|PIPESTATUS)|\b(exit|return) +"?\$`)

func (s *Script) gateStatements(strict bool) (gates []*syntax.Stmt) {
	steps := s.steps(s.file)
	loops := loopsOf(s.file)
	// A part that stops the script hides the steps after it, and its own later turns in a loop.
	stops := func(part *syntax.Stmt) {
		followed := slices.ContainsFunc(steps, func(step *syntax.Stmt) bool { return !part.End().After(step.Pos()) })
		repeated := slices.ContainsFunc(loops, func(loop syntax.Node) bool { return holds(loop, part) })
		if followed || repeated {
			gates = append(gates, part)
		}
	}
	// A part whose status is kept for later may hide any step that is not within it.
	keeps := func(part *syntax.Stmt, within syntax.Node) {
		if slices.ContainsFunc(steps, func(step *syntax.Stmt) bool { return !holds(within, step) }) {
			gates = append(gates, part)
		}
	}
	computed := computesStatus.MatchString(s.source)
	for _, step := range steps {
		if strict {
			stops(step)
		}
		if computed {
			keeps(step, step)
		}
	}
	for node := range syntax.Preorder(s.file) {
		switch node := node.(type) {
		case *syntax.IfClause:
			for _, condition := range node.Cond {
				stops(condition)
			}
		case *syntax.FuncDecl: // its callers are not followed
			keeps(node.Body, node)
		case *syntax.BinaryCmd:
			switch {
			case node.Op == syntax.AndStmt && len(s.steps(node.Y)) > 0:
				gates = append(gates, node.X)
			case node.Op == syntax.OrStmt && s.leaves(node.Y):
				stops(node.X)
			case node.Op == syntax.OrStmt && !succeeds[s.program(node.Y)]:
				keeps(node.X, node)
			}
		}
	}
	return gates
}

// steers holds commands that only choose what runs next, or with which status the script ends.
var steers = text.Set("cd pushd popd exit return break continue false tee")

func (s *Script) steps(under syntax.Node) (steps []*syntax.Stmt) {
	for node := range syntax.Preorder(under) {
		stmt, ok := node.(*syntax.Stmt)
		if !ok {
			continue
		}
		switch stmt.Cmd.(type) {
		case *syntax.CallExpr, *syntax.TestClause, *syntax.ArithmCmd:
			if !s.stmtSucceeds(stmt, true) && !steers[s.program(stmt)] {
				steps = append(steps, stmt)
			}
		}
	}
	return steps
}

// leaves reports whether a statement has an exit or a return in it.
func (s *Script) leaves(stmt *syntax.Stmt) bool {
	for node := range syntax.Preorder(stmt) {
		inner, ok := node.(*syntax.Stmt)
		if ok && slices.Contains([]string{"exit", "return"}, s.program(inner)) {
			return true
		}
	}
	return false
}

func loopsOf(file *syntax.File) (loops []syntax.Node) {
	for node := range syntax.Preorder(file) {
		switch node.(type) {
		case *syntax.ForClause, *syntax.WhileClause:
			loops = append(loops, node)
		}
	}
	return loops
}

func holds(outer, inner syntax.Node) bool {
	return !outer.Pos().After(inner.Pos()) && !inner.End().After(outer.End())
}

// Tolerating returns the script's text, changed so that the failure of a chosen simple command stops nothing.
func (s *Script) Tolerating(chosen func(command *Script) bool) string {
	var text strings.Builder
	var done uint
	syntax.Walk(s.file, func(node syntax.Node) bool {
		stmt, ok := node.(*syntax.Stmt)
		if !ok {
			return true
		}
		call, simple := stmt.Cmd.(*syntax.CallExpr)
		if !simple || stmt.Negated || call.Pos().Offset() < done {
			return !simple
		}
		if command, err := Parse(s.typed(call)); err == nil && chosen(command) {
			text.WriteString(s.source[done:call.Pos().Offset()] + "{ " + s.typed(call) + " || true; }")
			done = call.End().Offset()
		}
		return false
	})
	return text.String() + s.source[done:]
}
