package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/proto"
)

// Judge runs a check on the base plus the change, and keeps nothing that it writes.
func (t *Task) Judge(ctx context.Context, check *dod.Check, baseline *dod.Verdict) (dod.Verdict, error) {
	return t.judge(ctx, check, checkCommand(check), baseline, nil)
}

// judge runs a check as a clone would after setup. If setup rewrites tracked files, a change
// must also pass on those as the commit has them. The error may be a problem of the environment.
func (t *Task) judge(ctx context.Context, check *dod.Check, cmd sandbox.Command, baseline *dod.Verdict, top stack) (dod.Verdict, error) {
	once := func(top stack) (dod.Verdict, error) {
		r, err := t.run(ctx, cmd, top...)
		defer r.discard()
		if err != nil {
			return dod.Verdict{}, err
		}
		return t.withRewrites(t.verdict(check, r, baseline), check, r), nil
	}
	rewritten := t.installed.rewritten
	afterSetup, err := once(slices.Concat(top, t.installed.rewriteLayers()))
	if err != nil || !afterSetup.Passed || len(rewritten) == 0 || len(t.edits) == 0 {
		return afterSetup, err
	}
	verdict, err := once(top)
	if err != nil || verdict.Passed {
		return verdict, err
	}
	cause := fmt.Sprintf("it passes only with what setup does to %s, which git tracks", t.inWords(rewritten))
	if slices.ContainsFunc(rewritten, t.writable) {
		verdict.Why = cause + "; make that part of the change"
		return verdict, nil
	}
	return dod.Verdict{}, &problem.Problem{
		Code: problem.Code(proto.ReasonEnvironment), Field: "allowlist", Cause: "a check cannot be trusted: " + cause,
		Fix: "add that to the allowlist, so that it can land; or commit what setup writes there, or have git ignore it",
	}
}

// withRewrites adds to a pass the tracked files that its check has changed. A clone may not make them
// again: make goes by the files' times, and only here is a changed file sure to be the newer.
// A model's check that does the change's own work has shown nothing, and so does not pass. Its verdict
// lists those files even if it is red.
func (t *Task) withRewrites(verdict dod.Verdict, check *dod.Check, r run) dod.Verdict {
	isByModel := check.Origin() == proto.OriginModel
	passesAChange := verdict.Passed && len(t.edits) > 0
	if !isByModel && !passesAChange {
		return verdict
	}
	_, changed, _ := t.writtenOver(r.upper()) // without them, the verdict stands as the runner gave it
	if isByModel {
		verdict.Rewritten = changed
	}
	switch {
	case !passesAChange, len(changed) == 0:
	case slices.ContainsFunc(verdict.Rewritten, t.writable):
		verdict.Passed, verdict.Score = false, 0
		verdict.Why = fmt.Sprintf("the check itself changed %s, which does not land; make that part of the change", t.inWords(changed))
	default:
		verdict.Warnings = append(verdict.Warnings, fmt.Sprintf("the check changed %s, which git tracks, and that does not land, so a clone may see other results; "+
			"have format or setup write it, or have git ignore it", t.inWords(changed)))
	}
	return verdict
}

// JudgeUnmasked is Judge with the hidden files in place, and with files, a map
// from path to text, that exist for this run only.
func (t *Task) JudgeUnmasked(ctx context.Context, check *dod.Check, files map[string]string) (dod.Verdict, error) {
	layer, err := os.MkdirTemp(t.dir, "blind-")
	if err != nil {
		return dod.Verdict{}, fmt.Errorf("make a blind test's layer: %w", err)
	}
	defer func() { _ = sandbox.RemoveAll(layer) }()
	for name, content := range files {
		at := path.Join(t.cwd(), name)
		f := file{mode: filemode.Regular, content: content}
		if !filepath.IsLocal(at) || path.IsAbs(name) {
			return dod.Verdict{}, errors.New("a blind test's file lies outside the repository")
		}
		if strings.HasPrefix(content, "#!") {
			f.mode = filemode.Executable
		}
		if f.store(filepath.Join(layer, at)) != nil {
			return dod.Verdict{}, errors.New("a blind test's files could not be written")
		}
	}
	cmd := checkCommand(check)
	cmd.Blind = true
	return t.judge(ctx, check, cmd, nil, stack{layer})
}

func checkCommand(check *dod.Check) sandbox.Command {
	return sandbox.Command{Script: check.Script(), Timeout: check.Timeout()}
}

func (t *Task) verdict(check *dod.Check, r run, baseline *dod.Verdict) dod.Verdict {
	return check.Judge(dod.Run{
		ExitCode: r.output.ExitCode, TimedOut: r.output.TimedOut, Truncated: r.output.Truncated,
		Stdout: r.output.Stdout, Stderr: r.output.Stderr, Output: r.output.Combined,
		Written: plainFS{stack{r.upper()}.at(t.cwd())}, Reports: plainFS{stack{r.reports()}.at("")}, Edits: t,
	}, baseline)
}

// plainFS opens the regular files and folders that a command left, and nothing
// that could lead elsewhere or block.
type plainFS struct{ dir node }

func (p plainFS) Open(name string) (fs.File, error) {
	n := p.dir
	if name != "." && n.isDir() {
		n = n.from.at(name)
	}
	if !fs.ValidPath(name) || !n.exists() || n.isLink() {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return os.Open(n.from[0])
}
