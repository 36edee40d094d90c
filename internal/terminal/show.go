package terminal

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/coderunner/code-runner/internal/transcript"
	"github.com/coderunner/code-runner/proto"
)

// Show prints a job's verdicts, the model's closing words, any transcript and the diff.
func (s *Screen) Show(job *proto.ShowOutput) error {
	r := job.Result
	p := s.outcome(r)
	p.files(r)
	p.transcript(job.Transcript)
	if strings.TrimSpace(r.Answer) != "" {
		p.section("The model's closing words")
		p.indented(r.Answer)
	}
	if job.Diff != "" {
		p.section("The change")
		p.diff(job.Diff)
	}
	p.text.WriteString("\n")
	if r.Role == proto.RoleBlindTests {
		p.row(Yellow, "secret", "all that this job wrote and said. To look all the same:")
		for _, name := range job.SecretArtifacts {
			p.verbatim(Yellow, "", s.JobCommand("artifacts", r.JobID, name))
		}
	}
	p.next(r, s.afterShow(job))
	return p.flush()
}

// afterShow is the step of a summary, unless that leads back to what is being shown.
func (s *Screen) afterShow(job *proto.ShowOutput) nextStep {
	r := job.Result
	next := s.stepAfter(r)
	shown := s.JobCommand("show", r.JobID)
	switch {
	case next.command == s.JobCommand("apply", r.JobID):
		return nextStep{command: next.command}
	case next.command == shown && r.SourceCommit != "":
		return nextStep{command: "git show " + Quote(short(r.SourceCommit))}
	case next.command == shown && r.Role == proto.RoleTests:
		return nextStep{command: s.JobCommand("apply", r.JobID)}
	case next.command == shown, job.Transcript != nil && next.command == s.JobCommand("show", r.JobID, "--transcript"):
		return nextStep{command: s.JobCommand("logs", r.JobID)}
	}
	return next
}

func (p *page) section(title string) {
	p.text.WriteString("\n" + p.screen.Paint(Bold, title) + "\n")
}

// indented adds other people's text, set in so that none of it passes for ours.
func (p *page) indented(text string) {
	for line := range strings.Lines(strings.Trim(Clean(text), "\n")) {
		p.text.WriteString(strings.TrimRight("    "+line, " \n") + "\n")
	}
}

// diff adds a patch, without the encoded content of its binary files.
func (p *page) diff(patch string) {
	var inHunk, inBinary bool
	for line := range strings.Lines(patch) {
		line = strings.TrimSuffix(Clean(line), "\n")
		switch {
		case strings.HasPrefix(line, "diff --git "):
			inHunk, inBinary = false, false
			line = p.screen.Paint(Bold, line)
		case inBinary, !inHunk && strings.HasPrefix(line, "index "):
			continue
		case line == "GIT binary patch":
			inBinary = true
			line = "(a binary file)"
		case strings.HasPrefix(line, "@@"):
			inHunk = true
			line = p.screen.Paint(Cyan, line)
		case inHunk && strings.HasPrefix(line, "+"):
			line = p.screen.Paint(Green, line)
		case inHunk && strings.HasPrefix(line, "-"):
			line = p.screen.Paint(Red, line)
		}
		p.text.WriteString(line + "\n")
	}
}

func (p *page) transcript(lines []json.RawMessage) {
	if lines != nil && len(lines) == 0 {
		p.section("There is no transcript.")
	}
	for _, round := range transcript.Read(lines) {
		p.section(Line(fmt.Sprintf("Round %d %s", round.Number, round.Backend)))
		for _, e := range round.Entries {
			label := p.screen.Paint(Cyan, Line(e.Kind+" "+e.Tool))
			if e.Failed {
				label += p.screen.Paint(Red, " (failed)")
			}
			p.text.WriteString("  " + label + "\n")
			p.indented(e.Text)
		}
	}
}
