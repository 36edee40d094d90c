// Package lack says what a command that failed in the sandbox would have had in its
// owner's checkout, and which setting gives it that.
//
// It decides from the run's output and from what git and the host say, never from the
// command's words alone. A red baseline is normal, so each finding says how far it can be trusted.
package lack

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// Run is a command that failed.
type Run struct {
	Output   string
	ExitCode int
	Failing  int // how many tests a runner counted as failed, if one was read
}

// RunOf returns the run that a verdict tells of.
func RunOf(v dod.Verdict) Run {
	return Run{Output: v.Output, ExitCode: v.ExitCode, Failing: len(v.Failing)}
}

// Scene is where a command ran, and what its job may change.
type Scene struct {
	Source  mirror.Source
	Root    string // where commands see the repository
	Objects *git.Objects
	Commit  string // the source's own, which the job starts from

	Isolated, Online bool
	Hidden           *allowlist.List
	Blind            bool                           // the command had the hidden files
	HidesFiles       bool                           // Hidden covers some file
	Present          func(pathFromRoot string) bool // in the sandbox, or hidden from it on purpose
	Sees             func(hostPath string) bool     // likewise
	HasVariable      func(name string) bool
	Settings         string            // the job's command and variables, which may name a folder to look in
	Stranded         []string          // the processes that setup left running
	Temporary        []string          // what it left in the temporary folders
	Variables        map[string]string // those that the job sets, or that setup exports

	// These tell what the job may be meant to mend. They are empty for a command that no change comes before.
	Prompt   string
	Allow    *allowlist.List
	Writable iter.Seq2[string, string] // path from the root and text of the files that Allow covers
}

// Weight says how much of a failure a lack explains.
type Weight int

// The weights, from least to most.
const (
	Incidental Weight = iota // it is only a warning, or something else failed beside it
	Possible                 // nothing else is seen to fail, but the command may have gone on
	Decisive                 // the command failed of it, and of nothing else that its output shows
)

// Lack is one thing that a run missed.
type Lack struct {
	Kind    Kind
	Subject string // the file, variable, revision or host; it may be empty
	Weight  Weight
	// Mendable means that the job may be meant to make the thing, or to do without it.
	Mendable bool
	// Prompted means that the job's prompt names the thing, which also makes it Mendable.
	Prompted bool

	written string // the subject as the output spells it
	last    bool   // it is a file, and the output ends with it
}

// Conclusive reports whether no change that the job may make could pass.
func (l Lack) Conclusive() bool { return l.Weight == Decisive && !l.Mendable }

// Same reports whether two runs missed the same thing.
func (l Lack) Same(other Lack) bool { return l.Kind == other.Kind && l.Subject == other.Subject }

// Problem words the lack of the command that who names, such as "setup".
func (l Lack) Problem(who string) *problem.Problem {
	r := remedies[l.Kind]
	return &problem.Problem{
		Code: problem.Code(proto.ReasonEnvironment), Field: r.field,
		Cause: who + " needs " + fill(r.cause, l.Subject, r.unnamed), Fix: fill(r.fix, l.Subject, "it"),
	}
}

// Refusal is Problem for a job that is refused. Its fix adds how to say that the task is to end the need.
func (l Lack) Refusal(who string) *problem.Problem {
	p := l.Problem(who)
	if words := l.promptWords(); len(words) > 0 {
		p.Fix += fmt.Sprintf("; if the task is to do without it, say %q in the prompt", text.FitLine(words[0], 200))
	}
	return p
}

// Unnamed returns the lack without anything that came from the output, as is fit for a blind test.
func (l Lack) Unnamed() Lack { return Lack{Kind: l.Kind, Weight: l.Weight, Mendable: l.Mendable} }

// maxLacks bounds what one run is said to lack.
const maxLacks = 5

// Find returns what a run lacked, the most conclusive first. It starts no process
// unless the output shows something to be missing that the job could not write.
func Find(ctx context.Context, run Run, scene Scene) []Lack {
	out := read(run)
	if len(out.sightings) == 0 {
		return nil
	}
	s := &search{Scene: scene, output: out}
	var lacks []Lack
	explained := map[int]bool{}
	confirmed := map[clue][]Lack{}
	for _, seen := range out.sightings {
		found, asked := confirmed[seen.clue]
		if !asked && len(confirmed) < maxClues {
			found = s.confirm(ctx, seen.clue)
			confirmed[seen.clue] = found
		}
		for _, l := range found {
			explained[seen.line] = true
			l.Weight = min(l.Weight, out.weigh(seen))
			l.last = seen.sign.kind == "" && seen.line == len(out.lines)-1
			lacks = append(lacks, l)
		}
	}
	if len(lacks) == 0 {
		return nil
	}
	most := Decisive
	switch {
	case out.failsOtherwise(explained):
		most = Incidental
	case run.Failing > len(explained):
		most = Possible
	}
	slices.SortStableFunc(lacks, func(a, b Lack) int { return cmp.Compare(b.Weight, a.Weight) })
	var distinct []Lack
	for _, l := range lacks {
		if len(distinct) < maxLacks && !slices.ContainsFunc(distinct, l.repeats) {
			l.Weight = min(l.Weight, most)
			l.Prompted = slices.ContainsFunc(l.promptWords(), func(word string) bool { return text.HasWord(s.Prompt, word) })
			l.Mendable = l.Mendable || s.mayMend(l)
			distinct = append(distinct, l)
		}
	}
	// What the job cannot mend is conclusive by itself, so it goes first.
	conclusive := slices.DeleteFunc(slices.Clone(distinct), func(l Lack) bool { return !l.Conclusive() })
	return append(conclusive, slices.DeleteFunc(distinct, Lack.Conclusive)...)
}

// repeats reports whether l adds nothing to an earlier finding.
func (l Lack) repeats(earlier Lack) bool {
	return l.Same(earlier) || l.Kind == earlier.Kind && remedies[l.Kind].single
}

// Advice tells a model what works instead, if the output of its own command shows a limit
// of the sandbox. Otherwise it returns "". It says nothing of the host.
func Advice(output string, online bool) string {
	for _, seen := range read(Run{Output: output}).sightings {
		kind := seen.sign.kind
		if advice := remedies[kind].advice; advice != "" && (kind != Network || !online) {
			return advice
		}
	}
	return ""
}
