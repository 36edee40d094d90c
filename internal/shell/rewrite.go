package shell

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Edit is shell text to put before a call's program name.
type Edit struct {
	Before string
	// Finite says that the call ends by itself, so `| head` must let it finish.
	Finite bool
}

// These functions keep to what bash 3.2 has, and to one line, so that bash's
// messages give the line numbers of the command as it was written.
const (
	// __pipe_status N STATUS... returns the first failure from stage N on. Death by SIGPIPE is none.
	pipeStatus = `__pipe_status() { shift "$1"; shift; while [ $# -gt 0 ]; do ` +
		`case $1 in 0|141) shift;; *) return "$1";; esac; done; }; `
	// __pipe_finish reads what head left, so that the writer ends with a status of its own.
	pipeFinish = `__pipe_finish() { cat >/dev/null; return "$1"; }; `
	// __pipe_drain does so for a writer that may never end: for 64 MiB or 5 seconds.
	pipeDrain = `__pipe_drain() { { head -c 67108864 <&9 & set -- "$1" $!; ` +
		`{ for _ in {1..25}; do sleep 0.2; done; kill "$2"; } 9<&- & wait "$2" || :; kill $! || :; wait $! || :; ` +
		`} 9<&0 >/dev/null 2>&1; return "$1"; }; `
)

// splice replaces source[from:to].
type splice struct {
	from, to uint
	text     string
}

type rewriter struct {
	script    *Script
	edit      func(Call) Edit
	splices   []splice
	functions []string
}

// Rewrite returns the script changed in two ways. A command that fails and is
// piped only into tail, head, tee or cat fails its pipeline; unlike pipefail,
// that leaves `cmd | grep -q x` and `yes | head` passing. And each call gets the
// text that edit returns for it. Everything else stays byte for byte.
func (s *Script) Rewrite(edit func(Call) Edit) string {
	text, _ := s.rewrite(edit)
	return text
}

func (s *Script) rewrite(edit func(Call) Edit) (text string, needsBash bool) {
	r := &rewriter{script: s, edit: edit}
	// A script that reads PIPESTATUS already handles its pipes, and would see ours.
	if !strings.Contains(s.source, "PIPESTATUS") {
		syntax.Walk(s.file, r.visit)
	}
	syntax.Walk(s.file, func(node syntax.Node) bool {
		if expr, ok := node.(*syntax.CallExpr); ok {
			r.call(expr)
		}
		return true
	})
	body, ok := r.spliced()
	if !ok {
		return s.source, false
	}
	slices.Sort(r.functions)
	return strings.Join(slices.Compact(r.functions), "") + body, len(r.functions) > 0
}

// ExitAfterEcho returns the script with a failing exit after each echo whose first word is chosen.
func (s *Script) ExitAfterEcho(chosen func(word string) bool) string {
	r := &rewriter{script: s}
	syntax.Walk(s.file, func(node syntax.Node) bool {
		call, ok := node.(*syntax.CallExpr)
		if !ok || len(call.Args) < 2 || call.Args[0].Lit() != "echo" {
			return true
		}
		if word, _ := s.text(call.Args[1]); !chosen(word) {
			return true
		}
		r.insert(call.Pos().Offset(), "{ ")
		r.insert(call.End().Offset(), "; exit 1; }")
		return false
	})
	text, _ := r.spliced()
	return text
}

// spliced returns the source with the splices made, or as it is if they do not fit.
func (r *rewriter) spliced() (text string, ok bool) {
	source := r.script.source
	slices.SortStableFunc(r.splices, func(a, b splice) int { return cmp.Compare(a.from, b.from) })
	var b strings.Builder
	var done uint
	for _, sp := range r.splices {
		if sp.from < done || sp.to > uint(len(source)) {
			return source, false
		}
		b.WriteString(source[done:sp.from] + sp.text)
		done = sp.to
	}
	return b.String() + source[done:], true
}

func (r *rewriter) visit(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.Word:
		return false // a substitution is wanted for its text: $(ls | head -1)
	case *syntax.Stmt:
		return !node.Background
	case *syntax.BinaryCmd:
		if isPipe(node) {
			r.pipeline(stages(node))
			return false
		}
	}
	return true
}

func (r *rewriter) pipeline(pipeline []*syntax.Stmt) {
	decider := r.script.decider(pipeline)
	from, _ := extent(pipeline[0])
	_, to := extent(pipeline[len(pipeline)-1])
	hides := decider < len(pipeline)-1
	if hides {
		r.insert(from, "{ ")
	}
	for i, stage := range pipeline {
		if i > decider && r.script.program(stage) == "head" {
			r.drain(stage, r.finite(from, to))
		}
		syntax.Walk(stage, r.visit)
	}
	if hides {
		r.insert(to, fmt.Sprintf(`; __pipe_status %d "${PIPESTATUS[@]}"; }`, decider))
		r.functions = append(r.functions, pipeStatus)
	}
}

func (r *rewriter) drain(head *syntax.Stmt, finite bool) {
	name, function := "__pipe_drain", pipeDrain
	if finite {
		name, function = "__pipe_finish", pipeFinish
	}
	from, to := extent(head)
	r.insert(from, "{ ")
	r.insert(to, "; "+name+" $?; }")
	r.functions = append(r.functions, function)
}

// finite reports whether a call between two offsets is known to end by itself.
func (r *rewriter) finite(from, to uint) bool {
	found := false
	syntax.Walk(r.script.file, func(node syntax.Node) bool {
		if expr, ok := node.(*syntax.CallExpr); ok && expr.Pos().Offset() >= from && expr.Pos().Offset() < to {
			calls := r.callsOf(expr)
			if inner, ok := r.script.nested[expr]; ok {
				calls = inner.script.calls
			}
			found = found || slices.ContainsFunc(calls, func(c Call) bool { return r.edit(c).Finite })
		}
		return !found
	})
	return found
}

func (r *rewriter) callsOf(expr *syntax.CallExpr) []Call {
	var calls []Call
	for _, c := range r.script.calls {
		if slices.Contains(expr.Args, c.word) {
			calls = append(calls, c)
		}
	}
	return calls
}

func (r *rewriter) call(expr *syntax.CallExpr) {
	for _, c := range r.callsOf(expr) {
		r.insert(c.word.Pos().Offset(), r.edit(c).Before)
	}
	inner, ok := r.script.nested[expr]
	if !ok {
		return
	}
	edit := r.edit
	if inner.cleanEnv {
		edit = func(c Call) Edit { return Edit{Finite: r.edit(c).Finite} }
	}
	text, needsBash := inner.script.rewrite(edit)
	name, _ := r.script.text(inner.shell)
	name = path.Base(name)
	if text == inner.script.source || name == "zsh" || name == "ksh" {
		return
	}
	if needsBash && name != "bash" {
		r.replace(inner.shell, `"${BASH:-bash}" --posix`)
	}
	r.replace(inner.word, Quote(text))
}

func (r *rewriter) insert(at uint, text string) {
	r.splices = append(r.splices, splice{at, at, text})
}

func (r *rewriter) replace(word *syntax.Word, text string) {
	r.splices = append(r.splices, splice{word.Pos().Offset(), word.End().Offset(), text})
}

// extent returns where a pipeline's stage starts and ends, leaving out a
// leading "!" and the bodies of here-documents.
func extent(stage *syntax.Stmt) (from, to uint) {
	from = ^uint(0)
	if stage.Cmd != nil {
		from, to = stage.Cmd.Pos().Offset(), stage.Cmd.End().Offset()
	}
	for _, redirect := range stage.Redirs {
		from = min(from, redirect.Pos().Offset())
		to = max(to, redirect.Word.End().Offset())
	}
	return from, to
}
