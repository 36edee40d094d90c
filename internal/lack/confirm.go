package lack

import (
	"cmp"
	"context"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/text"
)

// search holds one output against git and the host. It asks each costly question once.
type search struct {
	Scene
	output output

	named     []string // the files that the output names, from the root; nil until asked
	untracked []string // nil until asked
}

// confirm returns the lacks that a clue points to, if git and the host bear it out.
// Their weight is the most that this evidence allows.
func (s *search) confirm(ctx context.Context, c clue) []Lack {
	l := Lack{Kind: c.sign.kind, Subject: c.subject, Weight: Decisive, written: c.subject}
	real := s.Isolated
	switch l.Kind {
	case "":
		return s.missingFiles(ctx, c)
	case Network:
		real = s.Isolated && !s.Online
	case Variable:
		real = os.Getenv(c.subject) != "" && !s.HasVariable(c.subject)
	case Server:
		real = len(s.Stranded) > 0
		l.Subject = strings.Join(s.Stranded, "; ")
	case Clone:
		real = s.HidesFiles
	case Tags, History:
		real = s.Source.Common == "" || s.sourceHas(ctx, l)
		if s.Source.Common == "" { // a mirror has no tags, so nothing here can say
			l.Weight = Possible
		}
	}
	if !real {
		return nil
	}
	return []Lack{l}
}

// git runs git in a source on this host.
func (s *search) git() git.Repo {
	if s.Source.Root == "" {
		return git.Repo{Dir: s.Source.Common}.With("GIT_DIR=" + s.Source.Common)
	}
	return git.Repo{Dir: s.Source.Root}
}

// sourceHas reports whether the source has the tag or the revision that the sandbox's git did not.
func (s *search) sourceHas(ctx context.Context, l Lack) bool {
	if l.Kind == Tags {
		tags, err := s.git().Run(ctx, "for-each-ref", "--count=1", "--merged="+s.Commit, "refs/tags")
		return err == nil && tags != ""
	}
	for revision := range strings.SplitSeq(strings.ReplaceAll(l.Subject, "...", ".."), "..") {
		if rest, relative := strings.CutPrefix(cmp.Or(revision, "HEAD"), "HEAD"); relative {
			revision = s.Commit + rest
		}
		if _, err := s.git().Run(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", revision+"^{commit}"); err != nil {
			return false
		}
	}
	return true
}

// namedFiles returns the repository's files that the output names, from the root.
func (s *search) namedFiles() []string {
	if s.named != nil {
		return s.named
	}
	s.named = []string{}
	for _, name := range s.output.namedFiles() {
		if file, inside := hostpath.Below(s.Root, hostpath.From(s.cwd(), name)); inside && s.Present(file) {
			s.named = append(s.named, file)
		}
	}
	return s.named
}

func (s *search) cwd() string { return path.Join(s.Root, s.Source.Dir) }

// mayMend reports whether the job could be meant to supply a lack, or to end the need for it.
// That is a guess, which only ever keeps a job from being refused.
func (s *search) mayMend(l Lack) bool {
	if l.Prompted {
		return true
	}
	switch l.Kind {
	case Uncommitted, Submodule, Server, Temporary:
		return false
	case Ignored:
		// Code that spells out the file's name, and did not fail for want of it, may be what makes it.
		return s.anyWritable(func(name, content string) bool {
			return !slices.Contains(s.namedFiles(), name) && text.HasWord(content, path.Base(l.Subject))
		})
	case Network, Docker, Rename, Tags, Clone:
		if slices.ContainsFunc(s.namedFiles(), s.Allow.Allows) {
			return true
		}
	}
	return s.anyWritable(func(_, content string) bool { return l.AskedForIn(content) })
}

func (s *search) anyWritable(matches func(name, content string) bool) bool {
	if s.Writable == nil {
		return false
	}
	for name, content := range s.Writable {
		if matches(name, content) {
			return true
		}
	}
	return false
}

// calls holds what code says when it needs a kind of thing that has no name of its own.
var calls = map[Kind][]string{Docker: {"docker"}, Tags: {"describe", "setuptools_scm"}, Rename: {"rename", "renameSync"}}

// AskedForIn reports whether a file's text names what is lacking.
func (l Lack) AskedForIn(content string) bool {
	return slices.ContainsFunc(slices.Concat(calls[l.Kind], l.spellings()), func(word string) bool { return text.HasWord(content, word) })
}

// promptWords lists the words by which a prompt may ask for the need to go.
func (l Lack) promptWords() []string {
	if l.Kind == Uncommitted {
		return nil
	}
	return slices.Concat(remedies[l.Kind].topics, l.spellings())
}

// spellings lists the words by which code or a prompt would refer to the subject.
func (l Lack) spellings() []string {
	var words []string
	for _, name := range []string{l.Subject, l.written} {
		if name != "" && l.Kind != Server {
			words = append(words, path.Base(name))
		}
	}
	return words
}
