package runner

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
)

const maxPatchBytes = 64 << 20

// permitsRepo reports whether one of a worker's repos covers a resolved path or URL.
func permitsRepo(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		pattern = strings.TrimRight(git.Redact(pattern), "/")
		if !filepath.IsAbs(pattern) {
			bare := strings.TrimSuffix(name, ".git")
			return matchesAny([]string{pattern}, bare) || matchesAny([]string{pattern}, bare+".git")
		}
		// The pattern's own folders may be links, as /tmp is on macOS.
		dir, glob := doublestar.SplitPattern(pattern)
		if rel, err := filepath.Rel(realPath(dir), name); err == nil && filepath.IsLocal(rel) {
			return glob == "**" || rel != "." && matchesAny([]string{glob}, rel) || realPath(pattern) == name
		}
		return realPath(pattern) == name
	})
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := doublestar.Match(pattern, name)
		return matched || pattern == name
	})
}

// outputDir returns where the artifacts go. An output_dir that cannot be used is
// put in the report, and the default is returned.
func (j *job) outputDir() string {
	if j.spec.OutputDir == "" {
		return j.resultsDir(j.spec.JobID)
	}
	dir := j.hostPath(j.spec.OutputDir)
	switch {
	case j.source != nil && j.source.Mirror().Common != "" && inside(dir, j.source.Mirror().Name),
		j.source == nil && j.entry.Cwd != "" && inside(dir, realPath(j.entry.Cwd)):
		j.invalid("output_dir", "name a folder outside the repository, or leave it out", "%s lies inside the source", dir)
	case j.worker && !insideAny(dir, j.config.OutputRoots):
		j.invalid("output_dir", "leave it out and use the artifacts command, or add the folder to output_roots in the worker's config",
			"%s is outside this worker's output_roots", dir)
	default:
		return dir
	}
	return j.resultsDir(j.spec.JobID)
}

// readPatches loads base_patches and patch.
func (j *job) readPatches() {
	for i, patch := range j.spec.BasePatches {
		j.basePatches = append(j.basePatches, j.readPatch(fmt.Sprintf("base_patches[%d]", i), patch))
	}
	if j.spec.Patch != "" {
		j.readyPatch = j.readPatch("patch", j.spec.Patch)
	}
}

func (j *job) readPatch(field, pathOrText string) []byte {
	if strings.Contains(pathOrText, "\n") {
		return []byte(pathOrText)
	}
	path := j.hostPath(pathOrText)
	readable := append([]string{j.resultsDir("")}, j.config.OutputRoots...)
	if root := j.source.Mirror().Root; root != "" {
		readable = append(readable, root)
	}
	if j.worker && !insideAny(path, readable) {
		j.invalid(field, "put the patch's text in the job", "%s is outside the source, this worker's results and its output_roots", path)
		return nil
	}
	patch, err := document.ReadFile(path, maxPatchBytes)
	if err != nil {
		j.invalid(field, "name a patch file on this host, or put the patch's text in the job", "%v", err)
	}
	return patch
}

// hostPath resolves a path that a job names on this host.
func (j *job) hostPath(path string) string {
	if path = hostpath.Expand(path); !filepath.IsAbs(path) {
		path = filepath.Join(j.entry.Cwd, path)
	}
	return realPath(path)
}

// realPath makes a path absolute, and resolves the links in as much of it as exists.
func realPath(path string) string {
	path, _ = filepath.Abs(path)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if dir := filepath.Dir(path); dir != path {
		return filepath.Join(realPath(dir), filepath.Base(path))
	}
	return path
}

func inside(path, dir string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

func insideAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return inside(path, realPath(dir)) })
}
