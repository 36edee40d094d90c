package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/coderunner/code-runner/internal/text"
)

var (
	// succeeds holds commands that exit 0 whatever state the code is in.
	succeeds = text.Set("true : echo printf pwd date sleep set unset")
	// digests holds commands that exit 0 whatever they read from a pipe.
	digests = text.Set("wc sort uniq cut tr tac nl column")
	// looks holds commands that inspect files without running any code.
	looks = text.Set("grep egrep fgrep rg test [ ls stat find cat head tail wc awk sed jq diff cmp")
	// glue holds commands that neither check nor run anything.
	glue = text.Set("cd pushd popd exit false tee xargs basename dirname")
)

// CannotFail reports whether the script exits 0 whatever the state of the code,
// as `cmd || true` and `cmd; echo done` do. A pipe into tail, head, tee or cat
// can fail, since Rewrite sees to that.
func (s *Script) CannotFail() bool { return s.alwaysZero(s.stopsOnError()) }

// stopsOnError reports whether any part of the script runs under set -e.
func (s *Script) stopsOnError() bool {
	return slices.ContainsFunc(s.calls, func(c Call) bool {
		return (c.Name == "set" || shells[c.Program()]) && slices.ContainsFunc(c.Args, isErrexit)
	})
}

func isErrexit(arg string) bool {
	return arg == "errexit" || strings.HasPrefix(arg, "-") && !strings.ContainsAny(arg[1:], "- ") && strings.Contains(arg, "e")
}

func (s *Script) alwaysZero(strict bool) bool {
	for _, c := range s.calls {
		leaves := c.Name == "exit" && !slices.Equal(c.Args, []string{"0"})
		if leaves || slices.Contains([]string{"exec", "source", ".", "eval", "trap"}, c.Name) {
			return false
		}
	}
	return s.listSucceeds(s.file.Stmts, strict)
}

func (s *Script) listSucceeds(stmts []*syntax.Stmt, strict bool) bool {
	for i, stmt := range stmts {
		if slices.Equal(s.words(stmt), []string{"exit", "0"}) {
			return true
		}
		if (strict || i == len(stmts)-1) && !s.stmtSucceeds(stmt, strict) {
			return false
		}
	}
	return true
}

func (s *Script) stmtSucceeds(stmt *syntax.Stmt, strict bool) bool {
	if stmt.Background || stmt.Negated {
		return stmt.Background
	}
	switch cmd := stmt.Cmd.(type) {
	case *syntax.CallExpr:
		if inner, ok := s.nested[cmd]; ok {
			return inner.script.alwaysZero(strict)
		}
		if len(cmd.Args) == 0 {
			return !strings.ContainsAny(s.typed(cmd), "(`")
		}
		return succeeds[s.program(stmt)] || s.program(stmt) == "exit"
	case *syntax.BinaryCmd:
		return s.binarySucceeds(cmd, strict)
	case *syntax.Block:
		return s.listSucceeds(cmd.Stmts, strict)
	case *syntax.Subshell:
		return s.listSucceeds(cmd.Stmts, strict)
	case *syntax.IfClause:
		for ; cmd != nil; cmd = cmd.Else {
			if !s.listSucceeds(cmd.Then, strict) {
				return false
			}
		}
		return true
	case *syntax.ForClause:
		return s.listSucceeds(cmd.Do, strict)
	}
	return false
}

func (s *Script) binarySucceeds(cmd *syntax.BinaryCmd, strict bool) bool {
	switch cmd.Op {
	case syntax.OrStmt:
		return s.stmtSucceeds(cmd.X, false) || s.stmtSucceeds(cmd.Y, strict)
	case syntax.AndStmt:
		// A leading cd says where to look, not what to check.
		return (s.program(cmd.X) == "cd" || s.stmtSucceeds(cmd.X, false)) && s.stmtSucceeds(cmd.Y, strict)
	}
	if strings.Contains(s.source, "pipefail") {
		return false
	}
	pipeline := stages(cmd)
	i := s.decider(pipeline)
	return i > 0 && digests[s.program(pipeline[i])] || s.stmtSucceeds(pipeline[i], strict)
}

// OnlyGreps reports whether the script looks at files, with grep, test, ls and
// the like, and runs none of the project's code.
func (s *Script) OnlyGreps() bool {
	looked := strings.Contains(s.source, "[[ ")
	for _, c := range s.calls {
		name := c.Program()
		switch {
		case name == "find" && slices.ContainsFunc(c.Args, func(arg string) bool { return strings.HasPrefix(arg, "-exec") }):
			return false
		case looks[name], name == "git" && slices.Contains(c.Args, "grep"):
			looked = true
		case !c.Wrapper && !succeeds[name] && !digests[name] && !glue[name]:
			return false
		}
	}
	return looked
}
