package contract

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/proto"
)

// Portable returns a job as JSON that means to a worker elsewhere what it means
// in this process: its relative folders are absolute, its patch files are
// inlined, and files, which it was read from, are hidden if they lie in its
// repository. A fault is left in place for the worker's result to name.
func Portable(ctx context.Context, data []byte, files []string) ([]byte, error) {
	f := jobfile.Read(data)
	if f.Unreadable {
		return data, nil
	}
	here, err := os.Getwd()
	if err != nil {
		return nil, fmt.Errorf("find the current folder: %w", err)
	}
	job, set := f.Job, map[string]any{}
	change := func(field string, value any) {
		if !f.Invalid(field) {
			set[field] = value
		}
	}
	folder := hostpath.From(here, job.Cwd)
	if folder != job.Cwd && (job.Cwd != "" || !f.Has("repo")) {
		change("cwd", folder)
	}
	if repo := hostpath.From(here, job.Repo); job.Repo != "" && repo != job.Repo && !strings.Contains(job.Repo, ":") {
		change("repo", repo)
	}
	if job.OutputDir != "" {
		change("output_dir", hostpath.From(folder, job.OutputDir))
	}
	if job.Patch != "" {
		change("patch", inline(folder, job.Patch))
	}
	if job.NewTests != "" {
		change("new_tests", inline(folder, job.NewTests))
	}
	if len(job.BasePatches) > 0 {
		for i, patch := range job.BasePatches {
			job.BasePatches[i] = inline(folder, patch)
		}
		change("base_patches", job.BasePatches)
	}
	if retry := job.Retry; retry != nil && len(retry.Patches) > 0 {
		for i, patch := range retry.Patches {
			if !isPatchText(patch) {
				retry.Patches[i] = hostpath.From(folder, patch)
			}
		}
		change("retry_from", retry)
	}
	for _, file := range files {
		if name := inRepository(ctx, &job, folder, file); name != "" {
			hideOwnFile(&job, name)
			change("hidden", job.Hidden)
			change("may_be_absent", job.MayBeAbsent)
		}
	}
	return jobfile.ToJSON(data, set)
}

// inline returns a patch file's text. A file that is not here, or that JSON
// cannot hold, stays a path for the worker to look for.
func inline(folder, patch string) string {
	if isPatchText(patch) {
		return patch
	}
	path := hostpath.From(folder, patch)
	text, err := ReadPatchFile(path, jobfile.MaxBytes)
	if err != nil || !utf8.Valid(text) || !slices.Contains(text, '\n') {
		return path
	}
	return string(text)
}

// inRepository returns file's path as the job would write it, or "" if it is not
// in the job's repository. Any checkout that tracks the file may be a clone of a
// job's repo, so for those jobs that is enough.
func inRepository(ctx context.Context, job *proto.Job, folder, file string) string {
	name, err := git.Repo{Dir: filepath.Dir(file)}.Run(ctx, "--literal-pathspecs", "ls-files", "-z", "--full-name", "--", filepath.Base(file))
	name, _, _ = strings.Cut(name, "\x00")
	if job.Repo != "" {
		if err != nil {
			return ""
		}
		return name
	}
	root, err := git.Repo{Dir: folder}.Root(ctx)
	if err != nil {
		return ""
	}
	if inside, ok := hostpath.Below(root, file); ok {
		name = inside
	} else if !sameRepository(ctx, folder, filepath.Dir(file)) {
		return ""
	}
	real, _ := filepath.EvalSymlinks(folder)
	relative, err := filepath.Rel(cmp.Or(real, folder), filepath.Join(root, name))
	if err != nil || name == "" || jobfile.InGitDir(name) {
		return ""
	}
	return filepath.ToSlash(relative)
}

// sameRepository reports whether two folders are in worktrees of one repository.
func sameRepository(ctx context.Context, a, b string) bool {
	common := func(dir string) string {
		path, _ := git.Repo{Dir: dir}.Run(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
		return path
	}
	return common(a) == common(b)
}
