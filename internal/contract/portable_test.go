package contract

import (
	"encoding/json"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/coderunner/code-runner/internal/dev/testenv"
)

type object = map[string]any

func TestPortable(t *testing.T) {
	const patch = "diff --git a/x b/x\r\n"
	repo := testenv.NewRepo(t, map[string]string{"jobs/[a].yaml": "", "app/fix.patch": patch})
	linked, other := filepath.Join(t.TempDir(), "linked"), testenv.NewRepo(t, map[string]string{"job.yaml": ""})
	repo.Git("worktree", "add", linked)
	t.Chdir(repo.Dir)
	t.Setenv("HOME", repo.Dir)
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	app, inside := filepath.Join(repo.Dir, "app"), filepath.Join(repo.Dir, "jobs/[a].yaml")
	own := []any{`jobs/\[a\].yaml`}

	for name, c := range map[string]struct {
		job, file string
		want      object
	}{
		"no cwd":          {"task_id: a", "", object{"task_id": "a", "cwd": repo.Dir}},
		"relative paths":  {"cwd: app\noutput_dir: /out", "", object{"cwd": app, "output_dir": "/out"}},
		"a relative repo": {"repo: app", "", object{"repo": app}},
		"a remote":        {"repo: git@example.com:a/b", "", object{"repo": "git@example.com:a/b"}},
		"patches": {
			`{"cwd": "app", "patch": "fix.patch", "base_patches": ["a\nb", "fix.patch", "absent.patch"]}`, "",
			object{"cwd": app, "patch": patch, "base_patches": []any{"a\nb", patch, app + "/absent.patch"}},
		},
		"home folders": {
			`{"repo": "~", "output_dir": "$HOME/out", "patch": "${HOME}/app/fix.patch", "retry_from": {"of": "a", "patches": ["~/b.patch"]}}`, "",
			object{"repo": repo.Dir, "output_dir": repo.Dir + "/out", "patch": patch, "retry_from": object{"of": "a", "patches": []any{repo.Dir + "/b.patch"}}},
		},
		"a pipe is not opened":          {"patch: " + pipe, "", object{"cwd": repo.Dir, "patch": pipe}},
		"a job file in the repository":  {"cwd: app\nhidden: secret", inside, object{"cwd": app, "hidden": []any{"secret", `../jobs/\[a\].yaml`}, "may_be_absent": []any{`../jobs/\[a\].yaml`}}},
		"in a worktree of it":           {"{}", filepath.Join(linked, "jobs/[a].yaml"), object{"cwd": repo.Dir, "hidden": own, "may_be_absent": own}},
		"in a clone of a remote":        {"repo: git@example.com:a/b", inside, object{"repo": "git@example.com:a/b", "hidden": own, "may_be_absent": own}},
		"in another repository":         {"{}", filepath.Join(other.Dir, "job.yaml"), object{"cwd": repo.Dir}},
		"faults are left for the reply": {"cwd: [a, b]\nhidden: {a: b}", inside, object{"cwd": []any{"a", "b"}, "hidden": object{"a": "b"}, "may_be_absent": own}},
	} {
		var files []string
		if c.file != "" {
			files = []string{c.file}
		}
		var got object
		portable, err := Portable(t.Context(), []byte(c.job), files)
		if err != nil {
			t.Fatal(err)
		}
		if err := json.Unmarshal(portable, &got); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
