package contract

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/preflight"
	"github.com/coderunner/code-runner/proto"
)

// Host is the machine that runs a job, and what it lets jobs reach.
type Host struct {
	Config  *config.Config
	Bound   bool   // jobs come from others, so repos and output_roots bind them
	Folder  string // where a bound job's missing or relative cwd starts; a worker has none
	Results string // the folder that holds each job's default folder of artifacts
}

// Location names a job's source: Cwd is the absolute path of a folder in a
// checkout, or else Repo is a URL or a path. The zero Location names none.
type Location struct{ Cwd, Repo string }

// Locate returns where a job says that its source is. If it does not say, the
// report has the problem.
func (h Host) Locate(file *jobfile.File, report *preflight.Report) (Location, error) {
	job := &file.Job
	switch {
	case file.Invalid("cwd") || file.Invalid("repo"):
	case h.refusesHome("repo", job.Repo, report), h.refusesHome("cwd", job.Cwd, report):
	case job.Repo != "":
		return Location{Repo: hostpath.Expand(job.Repo)}, nil
	case h.Folder != "":
		return Location{Cwd: hostpath.From(h.Folder, job.Cwd)}, nil
	case h.Bound && job.Cwd == "":
		report.Add(proto.ReasonIncompleteContract, proto.FieldError{Field: "cwd", Error: "the job names no repository",
			Fix: "set repo to a git URL, or cwd to a checkout on the worker's host"})
	case h.Bound && !filepath.IsAbs(job.Cwd):
		invalid(report, "cwd", "give its absolute path on the worker's host", "%q is relative, and a worker is not in the submitter's folder", job.Cwd)
	default:
		cwd, err := filepath.Abs(hostpath.Expand(job.Cwd))
		return Location{Cwd: cwd}, err
	}
	return Location{}, nil
}

// Permits returns the test of a source's resolved path or URL, or nil if all are permitted.
func (h Host) Permits() func(name string) bool {
	if !h.Bound {
		return nil
	}
	return func(name string) bool {
		return slices.ContainsFunc(h.Config.Repos, func(pattern string) bool { return coversRepo(pattern, name) })
	}
}

func coversRepo(pattern, name string) bool {
	pattern = strings.TrimRight(git.Redact(pattern), "/")
	if !filepath.IsAbs(pattern) {
		bare := strings.TrimSuffix(name, ".git")
		return matches(pattern, bare) || matches(pattern, bare+".git")
	}
	if hostpath.Real(pattern) == name {
		return true
	}
	// The pattern's own folders may be links, as /tmp is on macOS.
	dir, glob := doublestar.SplitPattern(pattern)
	rel, inside := hostpath.Below(hostpath.Real(dir), name)
	return inside && (glob == "**" || rel != "." && matches(glob, rel))
}

func matches(pattern, name string) bool {
	matched, _ := doublestar.Match(pattern, name)
	return matched || pattern == name
}

// CheckTarget refuses a branch that this host lets no job land on. The empty name passes.
func (h Host) CheckTarget(branch string, report *preflight.Report) {
	permitted := h.Config.Git.Branches
	if branch != "" && !slices.ContainsFunc(permitted, func(pattern string) bool { return matches(pattern, branch) }) {
		report.Add(proto.ReasonRepoNotAllowed, proto.FieldError{Field: "target_branch",
			Error: fmt.Sprintf("this host's git.branches does not let jobs land on %q", branch),
			Fix:   fmt.Sprintf("set target_branch to one that matches %q", permitted)})
	}
}

// OutputDir resolves a job's output_dir. It returns "" if the job names none, or
// one that cannot be used; the report then has the problem. The source is the zero
// Source if it could not be opened.
func (h Host) OutputDir(job *proto.Job, at Location, source mirror.Source, report *preflight.Report) string {
	if job.OutputDir == "" || h.refusesHome("output_dir", job.OutputDir, report) {
		return ""
	}
	dir := resolve(at, job.OutputDir)
	switch {
	case source.Common != "" && hostpath.Within(dir, source.Name),
		source.Name == "" && at.Cwd != "" && hostpath.Within(dir, hostpath.Real(at.Cwd)):
		invalid(report, "output_dir", "name a folder outside the repository, or leave it out", "%s lies inside the source", dir)
	case !h.MayWrite(dir):
		invalid(report, "output_dir", "leave it out and use the artifacts command, or add the folder to output_roots in the worker's config",
			"%s is outside this worker's output_roots", dir)
	default:
		return dir
	}
	return ""
}

// MayWrite reports whether a job may have its artifacts in a resolved folder.
func (h Host) MayWrite(dir string) bool { return !h.Bound || withinAny(dir, h.Config.OutputRoots) }

// refusesHome reports a path that starts at ~ or $HOME, if jobs are bound. Its
// author meant their own home, which a worker cannot know.
func (h Host) refusesHome(field, path string, report *preflight.Report) bool {
	refused := h.Bound && hostpath.Expand(path) != path
	if refused {
		invalid(report, field, "write the absolute path, or send the job with `code-runner submit`, which does that",
			"%q starts at a home folder, and a worker's is not the submitter's", path)
	}
	return refused
}

// resolve returns the real path of one that a job names on this host.
func resolve(at Location, path string) string { return hostpath.Real(hostpath.From(at.Cwd, path)) }

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return hostpath.Within(path, hostpath.Real(dir)) })
}

func invalid(report *preflight.Report, field, fix, format string, args ...any) {
	report.Add(proto.ReasonInvalidJob, proto.FieldError{Field: field, Error: fmt.Sprintf(format, args...), Fix: fix})
}
