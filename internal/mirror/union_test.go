package mirror

import (
	"maps"
	"testing"

	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/dev/testenv"
)

func TestAUnionMergeBringsNothingBack(t *testing.T) {
	const old = "the first entry\nthe second entry\nthe third entry\nthe fourth entry\n"
	log := func(text string) files { return files{"log": text} }
	for name, test := range map[string]struct{ base, tip, job, want files }{
		"a removed line":  {log("a\nbad\n"), log("a\n"), log("a\nbad\njob\n"), log("a\njob\n")},
		"a reworded line": {log("a\ntpyo\n"), log("a\ntypo\n"), log("a\ntpyo\njob\n"), log("a\ntypo\njob\n")},
		"the job on top":  {log("bad\na\n"), log("new\na\n"), log("job\nbad\na\n"), log("new\njob\na\n")},
		"every line":      {log("bad\n"), log(""), log("bad\njob\n"), log("job\n")},
		"a block with lines that others have too": {
			log("a {\n}\nbad {\n}\n"), log("a {\n}\n"), log("a {\n}\nbad {\n}\njob {\n}\n"), log("a {\n}\njob {\n}\n"),
		},
		"a line that the job adds itself": {log("x\na\nb\nc\nd\ne\n"), log("a\nb\nc\nd\ne\n"), log("x\na\nb\nc\nd\ne\nx\n"), log("a\nb\nc\nd\ne\nx\n")},
		"no newline at the end":           {log("a\nbad"), log("a"), log("a\nbad\njob"), log("a\njob")},
		"Windows line ends":               {log("a\r\nbad\r\n"), log("a\r\n"), log("a\r\nbad\r\njob\r\n"), log("a\r\njob\r\n")},
		"text that is not UTF-8":          {log("\xe9\n\xe8\n"), log("\xe9\n"), log("\xe9\n\xe8\n\xe7\n"), log("\xe9\n\xe7\n")},
		"renamed on the branch":           {log(old + "bad\n"), files{"log2": old}, log(old + "bad\njob\n"), files{"log2": old + "job\n"}},
		"renamed by the job":              {log(old + "bad\n"), log(old), files{"log2": old + "bad\njob\n"}, files{"log2": old + "job\n"}},
		"made by both":                    {files{}, log("tip\n"), log("job\n"), log("tip\njob\n")},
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
			wrong, _, err := m.Patch(t.Context(), want, merged.Change.Tree())
			check(t, err)
			if len(wrong) > 0 || len(merged.Conflicts) > 0 {
				t.Errorf("the merge has the conflicts %q, and differs from what it should be:\n%s", merged.Conflicts, wrong)
			}
		})
	}
}
