package execute

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/statedir"
)

// The fixture has no model, so a task that ran again would fail.
func TestProgressOfVersion1Resumes(t *testing.T) {
	t.Parallel()
	const stored, oldHome = "../../../testdata/v1-plans", "/tmp/v1-plans"
	for name, ran := range map[string]string{"tasks.md": "VE1", "phases.md": "", "plan.yaml": "d"} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			bundle, err := filepath.Abs(stored + "/repo.bundle")
			f.check(err)
			f.repo.Git("fetch", bundle, "main")
			f.repo.Git("reset", "--hard", "FETCH_HEAD")
			f.repo.Write("ready", "")
			text, err := os.ReadFile(filepath.Join(stored, name))
			f.check(err)
			f.check(os.WriteFile(f.file(), text, 0o600))

			// Progress is keyed by paths, so each key is made anew from what version 1 made it from.
			f.options.RunDir = filepath.Join(f.dir, "run")
			r, err := newRun(f.load(), f.options)
			f.check(err)
			oldDir := "/run/" + strings.TrimSuffix(name, filepath.Ext(name)) + "." + statedir.Key(oldHome + "/" + name)[:8]
			const patch = "/tasks/b/1/job/b.patch"
			moves := []string{oldHome + oldDir, r.progress.dir, oldHome + "/repo", r.root, statedir.Key(oldHome + oldDir + patch), statedir.Key(r.progress.dir + patch)}
			for _, task := range f.load().Tasks {
				moves = append(moves, statedir.Key(task.Digest(), oldHome+"/repo"), statedir.Key(task.Digest(), r.root))
			}
			f.check(os.CopyFS(r.progress.dir, os.DirFS(stored+oldDir)))
			records, err := filepath.Glob(r.progress.dir + "/tasks/*/evidence.json")
			f.check(err)
			for _, file := range append(records, r.progress.dir+"/run.json") {
				data, err := os.ReadFile(file)
				f.check(err)
				f.check(os.WriteFile(file, []byte(strings.NewReplacer(moves...).Replace(string(data))), 0o600))
			}

			f.repo.Git("switch", "--create", "hotfix")
			c := f.resume()
			f.equal("the outcome", c.Outcome, GoalAchieved)
			f.wantWarning(c, "the plan stays on main")
			for id, e := range c.Evidence {
				f.equal("task "+id+" passed earlier", e.Earlier, id != ran)
			}
			f.equal("the warnings", len(c.Warnings), 1)
			f.equal("the first task's commits", len(c.Evidence[c.Order[0]].Commits), 1)
		})
	}
}
