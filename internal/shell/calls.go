package shell

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/text"
)

// Call is one use of a program. Quotes are removed from its words, and expansions stay as typed.
type Call struct {
	Name string // as typed: "pytest", "./run.sh" or "/usr/bin/curl"
	Args []string

	Builtin    bool // a shell builtin, or a function that the script defines
	Dynamic    bool // Name holds an expansion
	Wrapper    bool // env, timeout, bash -c and the like: what it runs follows in the list
	Optional   bool // the script can succeed without it: beside ||, or inside if, case, a loop or a function
	Fallback   bool // a failure may be why it runs: after ||, in a branch of if, or in a loop that a success ends
	Inverted   bool // the script expects it to fail, as in `! cmd` or `cmd | grep FAIL`
	Diverted   bool // its output goes to a pipe, a file or a substitution
	Background bool

	word *syntax.Word // where Name stands; nil if text cannot be put there
}

// Program returns Name without its folder.
func (c Call) Program() string { return path.Base(c.Name) }

// Calls returns every call in the order written, including those behind
// wrappers, inside `bash -c` and in substitutions.
func (s *Script) Calls() []Call { return slices.Clone(s.calls) }

// place is what a statement's surroundings say about the calls in it.
type place struct {
	optional, inverted, diverted, background bool
	fallback, backquoted                     bool
	depth                                    int
}

// collector walks a script, and fills in its calls.
type collector struct {
	script    *Script
	functions map[string]bool
}

func (s *Script) collect(at place) {
	c := collector{s, map[string]bool{}}
	c.list(s.file.Stmts, at)
}

func (c collector) list(stmts []*syntax.Stmt, at place) {
	for i, stmt := range stmts {
		here := at
		if i+1 < len(stmts) && wantsFailure.MatchString(c.script.typed(stmts[i+1])) {
			here.inverted = !here.inverted
		}
		c.stmt(stmt, here)
	}
}

var (
	wantsFailure = lazyregexp.New(`^(if )?(test|\[\[?) +"?\$\?"? +((-ne|!=|-gt) +"?0|(-eq|==?) +"?[1-9])"?( +\]\]?)?;?\s*($|&&|\|\|)`)
	leavesLoop   = lazyregexp.New(`\b(break|exit 0)\b|&& exit\b`)
	namesFailure = lazyregexp.New(`(?i)fail|error|not ok|panic`)
	namesSuccess = lazyregexp.New(`(?i)\b(0|no) (fail|error)|(fail|error)\w*[:= ]+0|pass`)
	greps        = text.Set("grep egrep fgrep rg")
)

func (c collector) stmt(stmt *syntax.Stmt, at place) {
	at.inverted = at.inverted != stmt.Negated
	at.background = at.background || stmt.Background
	for _, redirect := range stmt.Redirs {
		at.diverted = at.diverted || strings.Contains(redirect.Op.String(), ">") && redirect.Op != syntax.DplOut
		c.inside(redirect, at)
	}
	maybe := at
	maybe.optional = true
	switch cmd := stmt.Cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		c.call(cmd, at)
		c.inside(cmd, at)
	case *syntax.BinaryCmd:
		c.binary(cmd, at)
	case *syntax.IfClause:
		for clause := cmd; clause != nil; clause = clause.Else {
			condition := maybe
			condition.inverted = at.inverted != (len(clause.Then) > 0 && c.fails(clause.Then[len(clause.Then)-1]))
			c.list(clause.Cond, condition)
			branch := maybe
			branch.fallback = true
			c.list(clause.Then, branch)
		}
	case *syntax.ForClause:
		maybe.fallback = at.fallback || leavesLoop.MatchString(c.script.typed(stmt))
		c.inside(cmd, maybe)
	case *syntax.WhileClause:
		awaitsSuccess := cmd.Until || slices.ContainsFunc(cmd.Cond, func(s *syntax.Stmt) bool { return s.Negated })
		maybe.fallback = at.fallback || awaitsSuccess || leavesLoop.MatchString(c.script.typed(stmt))
		c.inside(cmd, maybe)
	case *syntax.Block:
		c.list(cmd.Stmts, at)
	case *syntax.Subshell:
		c.list(cmd.Stmts, at)
	case *syntax.TimeClause:
		c.inside(cmd, at)
	case *syntax.FuncDecl:
		if cmd.Name != nil {
			c.functions[cmd.Name.Value] = true
		}
		c.inside(cmd, maybe)
	default:
		c.inside(cmd, maybe)
	}
}

// inside visits the statements and substitutions directly below a node.
func (c collector) inside(node syntax.Node, at place) {
	syntax.Walk(node, func(node syntax.Node) bool {
		substituted := at
		substituted.diverted = true
		switch node := node.(type) {
		case *syntax.Stmt:
			c.stmt(node, at)
		case *syntax.CmdSubst:
			substituted.backquoted = at.backquoted || node.Backquotes
			c.list(node.Stmts, substituted)
		case *syntax.ProcSubst:
			c.list(node.Stmts, substituted)
		default:
			return true
		}
		return false
	})
}

func (c collector) binary(cmd *syntax.BinaryCmd, at place) {
	if isPipe(cmd) {
		c.pipeline(stages(cmd), at)
		return
	}
	at.optional = at.optional || cmd.Op == syntax.OrStmt
	left := at
	if cmd.Op == syntax.AndStmt && c.fails(cmd.Y) {
		left.inverted = !left.inverted
	}
	c.stmt(cmd.X, left)
	at.fallback = at.fallback || cmd.Op == syntax.OrStmt
	c.stmt(cmd.Y, at)
}

func (c collector) pipeline(pipeline []*syntax.Stmt, at place) {
	decider := c.script.decider(pipeline)
	seeksFailure := slices.ContainsFunc(pipeline[1:], func(stmt *syntax.Stmt) bool {
		words := c.script.words(stmt)
		text := strings.Join(words, " ")
		return greps[c.script.program(stmt)] && !slices.Contains(words, "-v") && namesFailure.MatchString(text) && !namesSuccess.MatchString(text)
	})
	for i, stage := range pipeline {
		here := at
		here.diverted = at.diverted || i < len(pipeline)-1
		if i < decider {
			here.inverted = seeksFailure && !at.inverted
		}
		c.stmt(stage, here)
	}
}

// fails reports whether a statement is `false`, `exit 1` or a group that ends in one.
func (c collector) fails(stmt *syntax.Stmt) bool {
	if block, ok := stmt.Cmd.(*syntax.Block); ok && len(block.Stmts) > 0 {
		return c.fails(block.Stmts[len(block.Stmts)-1])
	}
	words := c.script.words(stmt)
	return len(words) == 1 && words[0] == "false" ||
		len(words) == 2 && words[0] == "exit" && words[1] != "0" && !strings.Contains(words[1], "$")
}

func (c collector) call(expr *syntax.CallExpr, at place) {
	words := c.script.words(&syntax.Stmt{Cmd: expr})
	cleanEnv := false
	for i := 0; i < len(words); {
		_, literal := c.script.text(expr.Args[i])
		call := Call{
			Name: words[i], Args: words[i+1:], Dynamic: !literal,
			Builtin:  builtins[words[i]] || i == 0 && c.functions[words[i]],
			Optional: at.optional, Fallback: at.fallback, Inverted: at.inverted, Diverted: at.diverted, Background: at.background,
		}
		if !at.backquoted {
			call.word = expr.Args[i]
		}
		if inner := c.nest(expr, i, words, at); inner != nil {
			call.Wrapper = true
			c.script.calls = append(c.script.calls, call)
			c.script.calls = append(c.script.calls, inner.script.calls...)
			if _, literal := c.script.text(inner.word); literal && !at.backquoted {
				inner.cleanEnv = cleanEnv
				c.script.nested[expr] = *inner
			}
			return
		}
		skip := wrapped(words[i:])
		call.Wrapper = skip > 0
		c.script.calls = append(c.script.calls, call)
		if skip == 0 {
			return
		}
		cleanEnv = cleanEnv || clearsEnv(words[i:i+skip])
		i += skip
	}
}

// nest parses the script of the `bash -c` that starts at words[i], if that is what stands there.
func (c collector) nest(expr *syntax.CallExpr, i int, words []string, at place) *nestedScript {
	n := scriptArgument(words[i:])
	if n == 0 || at.depth >= maxNesting {
		return nil
	}
	at.depth++
	inner, err := parse(words[i+n], at)
	if err != nil {
		return nil
	}
	return &nestedScript{script: inner, shell: expr.Args[i], word: expr.Args[i+n]}
}

var builtins = text.Set(`. : [ alias bg bind break builtin caller cd command compgen complete continue declare dirs disown
	echo enable eval exec exit export false fc fg getopts hash help history jobs kill let local logout mapfile popd printf
	pushd pwd read readarray readonly return set shift shopt source suspend test times trap true type typeset ulimit umask
	unalias unset wait`)
