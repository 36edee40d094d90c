package mirror

import (
	"maps"
	"testing"

	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/dev/testenv"
)

func TestAUnionMergeIsAConflictOnlyIfItBringsALineBack(t *testing.T) {
	const old = "the first entry\nthe second entry\nthe third entry\nthe fourth entry\n"
	log := func(text string) files { return files{"log": text} }
	for name, test := range map[string]struct {
		base, tip, job files
		want           files // nil for a conflict
	}{
		"a removed line":        {base: log("a\nbad\n"), tip: log("a\n"), job: log("a\nbad\njob\n")},
		"a reworded line":       {base: log("a\ntpyo\n"), tip: log("a\ntypo\n"), job: log("a\ntpyo\njob\n")},
		"the job on top":        {base: log("bad\na\n"), tip: log("new\na\n"), job: log("job\nbad\na\n")},
		"every line":            {base: log("bad\n"), tip: log(""), job: log("bad\njob\n")},
		"no newline at the end": {base: log("a\nbad"), tip: log("a"), job: log("a\nbad\njob")},
		"new line ends":         {base: log("a\nbad\n"), tip: log("a\n"), job: log("a\r\nbad\r\njob\r\n")},
		"renamed on the branch": {base: log(old + "bad\n"), tip: files{"log2": old}, job: log(old + "bad\njob\n")},
		"renamed by the job":    {base: log(old + "bad\n"), tip: log(old), job: files{"log2": old + "bad\njob\n"}},
		"pruned and renamed":    {base: log(old), tip: log("the first entry\n"), job: files{"log2": old + "job\n"}},

		"both added":          {log("a\n"), log("a\ntip\n"), log("a\njob\n"), log("a\ntip\njob\n")},
		"both made the file":  {files{}, log("tip\n"), log("job\n"), log("tip\njob\n")},
		"both reworded":       {log("a\n"), log("tip\n"), log("job\n"), log("tip\njob\n")},
		"removed further off": {log("bad\n" + old), log(old), log("bad\n" + old + "job\n"), log(old + "job\n")},
		"the job's own line":  {log("x\n" + old), log(old), log("x\n" + old + "x\n"), log(old + "x\n")},
		"moved in a plain file": {
			files{"plain": "x\n" + old, "log": "a\n"}, files{"plain": old, "log": "a\n"},
			files{"plain": old + "x\n", "log": "a\njob\n"}, files{"plain": old + "x\n", "log": "a\njob\n"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			attributes := files{".gitattributes": "log* merge=union\n"}
			repo := testenv.NewRepo(t, attributes)
			commit := func(branch, parent string, tree files) string {
				all := maps.Clone(attributes)
				maps.Copy(all, tree)
				return commitTree(t, repo, branch, parent, all)
			}
			base := commit("base", repo.Git("rev-parse", "main"), test.base)
			tip, job, want := commit("tip", base, test.tip), commit("job", base, test.job), commit("want", base, test.want)
			m := open(t, repo)

			made, err := change.In(m.Objects, job)
			check(t, err)
			merged, err := m.Merge(t.Context(), made, change.At(tip))
			check(t, err)
			if test.want == nil {
				if len(merged.Revivals) != 1 || len(merged.Conflicts) != 1 || !merged.Change.Empty() {
					t.Errorf("want one revival and nothing kept, got %+v", merged)
				}
				return
			}
			wrong, _, err := m.Patch(t.Context(), want, merged.Change.Tree())
			check(t, err)
			if len(wrong) > 0 || len(merged.Conflicts) > 0 {
				t.Errorf("the merge has the conflicts %q, and differs from what it should be:\n%s", merged.Conflicts, wrong)
			}
		})
	}
}
