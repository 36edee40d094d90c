package runner_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
)

// sparseFile returns the path of a file that takes no room on disk.
func sparseFile(t *testing.T, size int64) string {
	path := filepath.Join(t.TempDir(), "huge.patch")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(path, size); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestPatchFilesAreBounded(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	huge, pipe := sparseFile(t, 64<<20+1), filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	r := f.run(f.job(fields{"patch": huge, "base_patches": []string{"/dev/zero", pipe}}), proto.ReasonInvalidJob)
	contains(t, "errors", asJSON(r.CourseCorrection.Errors),
		huge+" is larger than the limit of 64 MiB", "/dev/zero is a folder, a pipe or a device", pipe+" is a folder, a pipe or a device")

	r = f.run(f.job(fields{"base_patches": slices.Repeat([]string{sparseFile(t, 60<<20)}, 8)}), proto.ReasonInvalidJob)
	contains(t, "errors", asJSON(r.CourseCorrection.Errors), "base_patches[4]", "the limit of 256 MiB in all")
	equal(t, "errors", len(r.CourseCorrection.Errors), 1)
}

func TestOversizedSettingsAreRefusedByTheirSize(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{".code-runner.yaml": strings.Repeat("#", 5<<20)})
	r := f.run(f.job(nil), proto.ReasonRepoUnusable)
	contains(t, "errors", asJSON(r.CourseCorrection.Errors), ".code-runner.yaml", "it is larger than the limit of 1 MiB")
}

func TestAChangeThatIsTooLargeIsNamed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	grow := scripted.Shell("truncate -s 65M big.bin")
	either := fields{"allowlist": []string{"add.sh", "big.bin"}, "max_rounds": 1, "apply_to_source": false}
	const named = "the change is too large: what was written to big.bin was dropped"

	r := f.run(f.job(either, scripted.Do(grow)), proto.ReasonRoundsExhausted)
	contains(t, "the first error", r.CourseCorrection.Errors[0].Error, named, "64 MiB")
	r = f.run(f.job(either, scripted.Do(grow, scripted.Write("add.sh", fixed))), "")
	contains(t, "the warnings of a pass", asJSON(r.Warnings), named)
	r = f.run(f.job(either, scripted.Do(grow, scripted.Write("big.bin", "small\n"), scripted.Write("add.sh", fixed))), "")
	lacks(t, "the warnings once it fits", asJSON(r.Warnings), "too large")
}

func TestHomeFoldersAreTheAuthors(t *testing.T) {
	f := newFixture(t, nil)
	t.Setenv("HOME", filepath.Dir(f.Dir))
	home := "$HOME/" + filepath.Base(f.Dir)
	f.run(f.job(fields{"cwd": nil, "repo": home, "apply_to_source": false}, scripted.Do(scripted.Write("add.sh", fixed))), "")

	f.worker = true
	f.config.Repos = []string{f.Dir}
	f.config.OutputRoots = []string{filepath.Dir(f.Dir)}
	for _, changed := range []fields{{"cwd": home}, {"cwd": nil, "repo": home}, {"output_dir": "~/out"}, {"patch": "${HOME}/a.patch"}} {
		r := f.run(f.job(changed), proto.ReasonInvalidJob)
		contains(t, "errors", asJSON(r.CourseCorrection.Errors), "a worker's is not the submitter's", "code-runner submit")
	}
}
