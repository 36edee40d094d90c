package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const orModeNone = "or set sandbox.mode: none to run commands without isolation"

// hostError is something that the host lacks, and how to supply it.
type hostError struct {
	cause error
	fix   string
}

func (e *hostError) Error() string { return e.cause.Error() + "; to fix it, " + e.fix }
func (e *hostError) Unwrap() error { return e.cause }

// Finding is one line of a diagnosis. Fix is set when there is something to do.
type Finding struct {
	Name        string
	OK          bool
	Detail, Fix string
}

// Probe runs a command the way that a job would, with its layers in scratchDir.
// Its error wraps ErrUnavailable, and gives the cause and the fix.
func (s *Sandbox) Probe(ctx context.Context, scratchDir string) error {
	unusable := func(err error) error {
		return fmt.Errorf("%w: %w", ErrUnavailable, &hostError{err, "set state_dir to a folder that this user can write"})
	}
	if err := os.MkdirAll(scratchDir, 0o700); err != nil {
		return unusable(err)
	}
	dir, err := os.MkdirTemp(scratchDir, "probe-")
	if err != nil {
		return unusable(err)
	}
	defer func() { _ = RemoveAll(dir) }()
	tree := filepath.Join(dir, "tree")
	if err := os.MkdirAll(filepath.Join(tree, "folder", "old"), 0o755); err != nil {
		return unusable(err)
	}
	session, err := s.Open(SessionSpec{Dir: dir})
	if err != nil {
		return err
	}
	// Replacing a folder needs both whiteouts and extended attributes.
	out, err := session.Run(ctx, Command{
		Script: "rm -r folder && mkdir folder && ! test -e folder/old",
		Dir:    tree,
		Mounts: []Mount{{Target: tree, Lower: []string{tree}}},
	})
	if err != nil || out.ExitCode == 0 {
		return err
	}
	failure := fmt.Errorf("a trial command failed: %s", strings.TrimSpace(out.Combined))
	return fmt.Errorf("%w: %w", ErrUnavailable, cmp.Or(checkScratch(dir), failure))
}

// Diagnose says whether the sandbox starts, what it found, and how its limits hold.
func (s *Sandbox) Diagnose(ctx context.Context, scratchDir string) []Finding {
	start := Finding{Name: "sandbox", OK: true, Detail: "commands run in their own namespaces, on copy-on-write layers"}
	if !s.Isolated() {
		start.Detail = "mode none: commands can read and change whatever this user can, blind tests included, and no limit holds"
	}
	if err := s.Probe(ctx, scratchDir); err != nil {
		start = Finding{Name: "sandbox", Detail: err.Error(), Fix: "see docs/sandbox.md, " + orModeNone}
		if lack, ok := errors.AsType[*hostError](err); ok {
			start.Detail, start.Fix = lack.cause.Error(), lack.fix
		}
	}
	findings := []Finding{start, s.describeToolchains()}
	if s.Isolated() && start.OK {
		findings = append(findings, s.describeLimits()...)
	}
	findings = append(findings, s.checkPaths("read_paths", s.cfg.ReadPaths, false)...)
	return append(findings, s.checkPaths("blind_paths", s.cfg.BlindPaths, true)...)
}

func (s *Sandbox) describeToolchains() Finding {
	var found, unseen []string
	for _, name := range toolchainPrograms {
		if s.HasProgram(name) {
			found = append(found, name)
		} else if path := s.host().lookPath(name); path != "" {
			unseen = append(unseen, path)
		}
	}
	if len(unseen) > 0 {
		return Finding{
			Name:   "toolchains",
			Detail: "commands cannot see " + strings.Join(unseen, ", "),
			Fix:    "add each to sandbox.read_paths, and keep it out of the state directory, output_roots and blind_paths",
		}
	}
	return Finding{Name: "toolchains", OK: true, Detail: "commands can run " + cmp.Or(strings.Join(found, ", "), "no toolchain that is known by name")}
}

func (s *Sandbox) checkPaths(key string, paths []string, blind bool) (findings []Finding) {
	for _, path := range paths {
		if _, err := os.Stat(s.host().expand(path)); err != nil {
			findings = append(findings, Finding{Name: key, Detail: err.Error(), Fix: "create it, or take it out of sandbox." + key})
		} else if !s.Sees(path, blind) {
			findings = append(findings, Finding{Name: key, Detail: path + " lies in a folder that commands never see", Fix: "move it out of the state directory, output_roots and blind_paths"})
		}
	}
	return findings
}
