package preflight

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/repofile"
	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/proto"
)

// Reading a script takes more than linear time, as each call is compared with those before it.
const (
	maxWords = 2000 // in one check; a quoted text or a here-document is one word
	maxCalls = 100  // how far into a script the search for missing programs goes
)

// command is the definition of done, a blind test, the regression check or format.
type command struct {
	field string
	spec  proto.Check
	blind *proto.BlindTest // nil for any other command

	inherited bool // it comes from the repository's file

	// These are set once the check has been read.
	script       *shell.Script
	calls        []shell.Call
	descriptions []string // the assertions that are sentences, and so go unchecked
}

func (r *Report) readCommands() {
	if _, err := syntax.NewParser().Parse(strings.NewReader(r.job.Setup), ""); err != nil {
		r.refuse(proto.ReasonSetupFailed, "setup", "shell syntax error at "+err.Error(), "correct the command, which runs under bash -c")
	}
	for _, c := range r.checks() {
		r.readScript(c)
		r.readAssertions(c)
		switch {
		case c.script == nil:
		case c.blind == nil:
			r.done = c
		default:
			r.blind = append(r.blind, c)
		}
	}
	for _, c := range r.supporting() {
		r.readSupporting(c)
	}
}

func (r *Report) readScript(c *command) {
	file, err := syntax.NewParser().Parse(strings.NewReader(c.spec.Command), "")
	switch {
	case c.spec.Command == "":
	case shell.IsProse(c.spec.Command):
		r.broken(c, "it is a sentence, not a command, so it cannot run", "write a shell command that exits 0 when that holds")
	case err != nil && c.blind != nil:
		r.broken(c, "it has a shell syntax error", "correct the command; bash -n shows the place")
	case err != nil:
		r.broken(c, "shell syntax error at "+err.Error(), "correct the command, which runs under bash -c")
	case countWords(file) > maxWords:
		r.refuse(proto.ReasonInvalidJob, c.commandField(), fmt.Sprintf("it has more than the limit of %d shell words", maxWords), "move it into a script, and run that")
	default:
		if script, err := shell.Parse(c.spec.Command); err == nil {
			c.script = script
			c.calls = script.Calls()
		}
	}
}

func countWords(file *syntax.File) (words int) {
	syntax.Walk(file, func(node syntax.Node) bool {
		if _, ok := node.(*syntax.Word); ok {
			words++
		}
		return words <= maxWords
	})
	return words
}

func (r *Report) readAssertions(c *command) {
	spec := c.spec
	if c.script == nil {
		spec.Command = "true" // so that only the assertions can be at fault
	}
	check, err := dod.New(spec)
	switch {
	case err == nil:
		c.descriptions = check.Descriptions()
	case c.blind != nil:
		r.refuse(proto.ReasonInvalidJob, c.field+".assertion", "an assertion or junit_xml is malformed",
			"write a form such as exit_code == 0, contains:TEXT or stdout_regex:RE, with a valid RE2 expression")
	default:
		r.refuseInvalid(c.field+".assertion", err)
	}
}

// broken refuses a check that cannot run.
func (r *Report) broken(c *command, what, fix string) {
	reason := proto.ReasonDoDBroken
	switch {
	case c.blind != nil:
		reason = proto.ReasonBlindTestBroken
	case c.field == "format":
		reason = proto.ReasonSetupFailed
	}
	if c.inherited {
		fix += "; the command comes from " + repofile.Name + ", and the job's own " + c.field + " overrides it"
	}
	r.refuse(reason, c.commandField(), what, fix)
}

// commandField is the field that holds the command's text.
func (c *command) commandField() string {
	if c.field == "format" {
		return c.field
	}
	return c.field + ".command"
}

// name is how a sentence refers to the command.
func (c *command) name() string {
	if c.field == "definition_of_done" {
		return "the definition of done"
	}
	return c.field
}

var errexit = lazyregexp.New(`\bset\s+(-\w+\s+)*(-\w*e|-o\s+errexit)`)

// needs returns the indexes of the calls that must succeed for the check to pass.
func (c *command) needs() []int {
	first := 0
	if statements := statements(c.spec.Command); len(statements) > 1 && !errexit.MatchString(c.spec.Command) {
		first = len(c.calls) // only the last statement decides
		if last, err := shell.Parse(source(c.spec.Command, statements[len(statements)-1])); err == nil {
			first = max(first-len(last.Calls()), 0)
		}
	}
	var needed []int
	for i := first; i < min(len(c.calls), maxCalls); i++ {
		if call := c.calls[i]; !call.Optional && !call.Inverted && !call.Background {
			needed = append(needed, i)
		}
	}
	return needed
}

// callsAny reports whether the command runs one of the programs.
func (c *command) callsAny(programs map[string]bool) bool {
	return slices.ContainsFunc(c.calls, func(call shell.Call) bool { return programs[call.Program()] && !call.Builtin })
}

// statements returns a command's top-level statements, or none if it is malformed.
func statements(text string) []*syntax.Stmt {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return nil
	}
	return file.Stmts
}

func source(text string, statement *syntax.Stmt) string {
	end := min(int(statement.End().Offset()), len(text))
	if statement.Semicolon.IsValid() && !statement.Background {
		end = int(statement.Semicolon.Offset())
	}
	return strings.TrimSpace(text[min(int(statement.Pos().Offset()), end):end])
}
