package shell

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var stopsOnError = regexp.MustCompile(`^(-[a-z]*e[a-z]*|errexit)$`)

// Gates returns, in no order, the parts of the script whose failure keeps a later part from
// running: what stands before && or before || exit, and under set -e each loop and each statement but the last.
// A later part that cannot fail, such as an echo, does not count.
func (s *Script) Gates() []*Script {
	var gates []*Script
	note := func(gate *syntax.Stmt, later ...*syntax.Stmt) {
		mayFail := func(stmt *syntax.Stmt) bool { return !s.stmtSucceeds(stmt, true) }
		if !slices.ContainsFunc(later, mayFail) {
			return
		}
		if part, err := Parse(s.typed(gate)); err == nil {
			gates = append(gates, part)
		}
	}
	strict := slices.ContainsFunc(s.calls, func(c Call) bool {
		return c.Name == "set" && slices.ContainsFunc(c.Args, stopsOnError.MatchString)
	})
	for i, stmt := range s.file.Stmts {
		later := s.file.Stmts[i+1:]
		if _, loops := stmt.Cmd.(*syntax.ForClause); loops {
			later = s.file.Stmts[i:]
		}
		cmd, binary := stmt.Cmd.(*syntax.BinaryCmd)
		if strict || binary && cmd.Op == syntax.OrStmt && s.program(cmd.Y) == "exit" {
			note(stmt, later...)
		}
	}
	syntax.Walk(s.file, func(node syntax.Node) bool {
		if cmd, ok := node.(*syntax.BinaryCmd); ok && cmd.Op == syntax.AndStmt {
			note(cmd.X, cmd.Y)
		}
		return true
	})
	for inner := range maps.Values(s.nested) {
		gates = append(gates, inner.script.Gates()...)
	}
	return gates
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
