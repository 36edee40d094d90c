package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// trial is one patch, with the verdicts of the binary and of a clone.
type trial struct {
	patch  patch
	result proto.Result
	truth  truth
	// newWarnings are those that the upstream fix did not get too. Only they tell a reader anything of this patch.
	newWarnings []string
	// dir holds the job, the patch and both verdicts.
	dir string
}

// replayed is what became of one fix. With err, the trials are incomplete.
type replayed struct {
	fix      fix
	language string
	trials   []trial
	elapsed  time.Duration
	err      error
}

func (l *lab) replay(ctx context.Context, f fix) replayed {
	began := time.Now()
	h, err := l.splitFix(ctx, f)
	if err != nil {
		return replayed{fix: f, err: err}
	}
	trials, err := l.tryPatches(ctx, h)
	return replayed{fix: f, language: h.language().name, trials: trials, elapsed: time.Since(began), err: err}
}

func (l *lab) tryPatches(ctx context.Context, h *history) ([]trial, error) {
	patches, err := h.patches(ctx, l.options.wrong)
	if err != nil {
		return nil, err
	}
	if err := l.checkUsable(ctx, h, patches[0]); err != nil {
		return nil, err
	}
	source, err := l.checkOut(ctx, h)
	if err != nil {
		return nil, err
	}
	var trials []trial
	for _, p := range patches {
		if l.options.clonesOnly {
			if _, err := l.truthOf(ctx, h.repo.Dir, p.commit, h.fix.commands); err != nil {
				return nil, err
			}
			continue
		}
		t, err := l.try(ctx, h, source, p)
		if err != nil {
			return trials, fmt.Errorf("%s: %w", p.kind, err)
		}
		if len(trials) > 0 {
			t.newWarnings = without(t.result.Warnings, trials[0].result.Warnings)
		}
		trials = append(trials, t)
	}
	return trials, nil
}

func without(items, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool { return slices.Contains(unwanted, item) })
}

// checkUsable returns unusable unless a clone fails the test on the base, and is green with the fix.
// It forgets the verdict that says otherwise, since the remedy may be to install something.
func (l *lab) checkUsable(ctx context.Context, h *history, right patch) error {
	before, err := l.truthOf(ctx, h.repo.Dir, h.base, h.fix.commands)
	if err != nil {
		return err
	}
	switch before.Failed {
	case stepTest:
	case stepPrepare, stepSetup:
		before.forget()
		return unusable(fmt.Sprintf("the clone is %s before the test can run\n%s", before, before.excerpt()))
	default:
		before.forget()
		return unusable("its test passes without the fix")
	}
	after, err := l.truthOf(ctx, h.repo.Dir, right.commit, h.fix.commands)
	if err != nil {
		return err
	}
	if !after.green() {
		before.forget()
		after.forget()
		return unusable(fmt.Sprintf("the clone is %s with the fix\n%s", after, after.excerpt()))
	}
	return nil
}

// try gives the binary one patch. The clone is of the branch after a pass, and of the patch otherwise.
func (l *lab) try(ctx context.Context, h *history, source git.Repo, p patch) (trial, error) {
	t := trial{patch: p, dir: filepath.Join(l.trialsDir(), url.PathEscape(h.fix.String()), p.kind)}
	if err := h.rewind(ctx, source); err != nil {
		return t, err
	}
	jobFile, err := writeJob(t.dir, source.Dir, p, h.fix.commands)
	if err != nil {
		return t, err
	}
	t.result, err = l.runJob(ctx, jobFile, filepath.Join(l.scratch, "states", digest(h.fix.repoName)))
	if err != nil {
		return t, err
	}
	tip, err := source.Run(ctx, "rev-parse", "refs/heads/"+branch)
	if err != nil {
		return t, err
	}
	switch {
	case t.passed():
		t.truth, err = l.truthOf(ctx, source.Dir, tip, h.fix.commands)
	case tip != h.base:
		err = fmt.Errorf("the job ended as %s, yet it moved the branch; see %s", t.result.Status, t.dir)
	default:
		t.truth, err = l.truthOf(ctx, h.repo.Dir, p.commit, h.fix.commands)
	}
	if err != nil {
		return t, err
	}
	return t, os.WriteFile(filepath.Join(t.dir, "clone.log"), []byte(t.truth.String()+"\n\n"+t.truth.Output+"\n"), 0o644)
}

// writeJob fills dir with a job and its patch. The job may write any path, so
// that the verdict has to refuse a wrong patch, and not the allowlist.
func writeJob(dir, source string, p patch, c commands) (file string, err error) {
	if err := sandbox.RemoveAll(dir); err != nil {
		return "", err
	}
	j := proto.Job{
		TaskID: "replay", Prompt: "Make the failing test pass.",
		Cwd: source, Allowlist: []string{"."}, Patch: filepath.Join(dir, "change.patch"),
		DefinitionOfDone: &proto.Check{Command: c.Test, TimeoutSeconds: c.TimeoutSeconds},
		Setup:            c.Setup, Network: proto.Network(c.Network), Env: c.Env,
		ApplyToSource: true, AllowNoBlindTests: true, MaxRounds: 1,
		OutputDir: filepath.Join(dir, "artifacts"),
	}
	if c.Regression != "" {
		j.RegressionCheck = &proto.RegressionCheck{Check: proto.Check{Command: c.Regression, TimeoutSeconds: c.TimeoutSeconds}}
	}
	file = filepath.Join(dir, "job.json")
	if err := writeJSON(file, j); err != nil {
		return "", err
	}
	return file, os.WriteFile(j.Patch, p.text, 0o644)
}

// runJob is one whole `code-runner run`. It leaves result.json beside the job.
func (l *lab) runJob(ctx context.Context, jobFile, state string) (proto.Result, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, l.options.binary, "run", jobFile, "--json", "--config", l.configFile(), "--state-dir", state)
	cmd.Dir = l.scratch
	cmd.Env = l.env
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	runErr := cmd.Run() // a refusal also exits with a failure, so the output decides
	var result proto.Result
	if json.Unmarshal(stdout.Bytes(), &result) != nil || result.Status == "" {
		printed := errors.New(text.Excerpt(stdout.String()+stderr.String(), outputLimit))
		return result, fmt.Errorf("the binary printed no result for %s: %w", jobFile, errors.Join(runErr, printed))
	}
	return result, writeJSON(filepath.Join(filepath.Dir(jobFile), "result.json"), json.RawMessage(stdout.Bytes()))
}
