package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/coderunner/code-runner/internal/problem"
)

const orModeNone = "or set sandbox.mode: none to run commands without isolation"

// The codes of this package's problems.
const (
	HostLacks problem.Code = "host_lacks" // the sandbox cannot start on this host
	Unseen    problem.Code = "unseen"     // commands cannot see a program or a path
)

// hostLacks says what the host lacks, and how to supply it.
func hostLacks(fix, format string, args ...any) error {
	p := problem.New(HostLacks, fix, format, args...)
	p.Separator = "; to fix it, "
	return p
}

// Finding is one line of a diagnosis. It has either a Detail or a Problem.
type Finding struct {
	Name    string
	Detail  string
	Problem *problem.Problem
}

// Probe runs a command the way that a job would, with its layers in scratchDir.
// Its error wraps ErrUnavailable, and gives the cause and the fix.
func (s *Sandbox) Probe(ctx context.Context, scratchDir string) error {
	unusable := func(err error) error {
		return fmt.Errorf("%w: %w", ErrUnavailable, hostLacks("set state_dir to a folder that this user can write", "%w", err))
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
	start := Finding{Name: "sandbox", Detail: "commands run in their own namespaces, on copy-on-write layers"}
	if !s.Isolated() {
		start.Detail = "mode none: commands can read and change whatever this user can, blind tests included, and no limit holds"
	}
	if err := s.Probe(ctx, scratchDir); err != nil {
		lack := problem.From(err)
		lack.Fix = cmp.Or(lack.Fix, "see docs/sandbox.md, "+orModeNone)
		start = Finding{Name: "sandbox", Problem: lack}
	}
	findings := []Finding{start, s.describeToolchains()}
	if s.Isolated() && start.Problem == nil {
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
		const fix = "add each to sandbox.read_paths, and keep it out of the state directory, output_roots and blind_paths"
		return Finding{Name: "toolchains", Problem: problem.New(Unseen, fix, "commands cannot see %s", strings.Join(unseen, ", "))}
	}
	return Finding{Name: "toolchains", Detail: "commands can run " + cmp.Or(strings.Join(found, ", "), "no toolchain that is known by name")}
}

func (s *Sandbox) checkPaths(key string, paths []string, blind bool) (findings []Finding) {
	for _, path := range paths {
		if _, err := os.Stat(s.host().expand(path)); err != nil {
			findings = append(findings, Finding{Name: key, Problem: problem.New(Unseen, "create it, or take it out of sandbox."+key, "%w", err)})
		} else if !s.Sees(path, blind) {
			const fix = "move it out of the state directory, output_roots and blind_paths"
			findings = append(findings, Finding{Name: key, Problem: problem.New(Unseen, fix, "%s lies in a folder that commands never see", path)})
		}
	}
	return findings
}
