package proposal

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/proto"
)

func faultsOf(t *testing.T, arguments string) string {
	t.Helper()
	p, faults := Read(arguments)
	if len(faults) == 0 {
		protected, err := allowlist.New("", []string{"app/vendor"})
		if err != nil {
			t.Fatal(err)
		}
		faults, _ = Judge(p, proto.PlanRules{MustRead: true, KnownTasks: []string{"old"}}, Repository{
			Dir: "app", Protected: protected, IsLink: func(name string) bool { return name == "app/link" },
			Files: []string{"lib/seen.py", "lib/unseen.py"}, HasRead: func(name string) bool { return name == "lib/seen.py" },
		})
	}
	return strings.Join(faults, "\n")
}

func TestWhatGoesBackToTheModel(t *testing.T) {
	task := func(fields string) string { return `{"tasks": [{"id": "1", "title": "T", ` + fields + `}]}` }
	many := `{"tasks": [` + strings.Repeat(`{"id": "1", "title": "T"},`, MaxTasks) + `{"id": "1", "title": "T"}]}`
	for _, c := range []struct{ arguments, want string }{
		{task(`"files": ["lib/seen.py", "new.py", "../beside.py"], "depends_on": ["old"]`), ""},
		{task(`"prompt": "Do it"`), ""},
		{`{"tasks": [{"id": "old", "title": "T"}]}`, ""},
		{`{"tasks": [], "questions": ["Which?"]}`, ""},
		{`{"tasks": [`, "not a valid JSON object"},
		{`[]`, "must be an object"},
		{`{"tasks": []}`, "neither tasks nor questions"},
		{`{"tasks": "[]"}`, "tasks[0]: it is"},
		{`{"tasks": [{"id": "1"}]}`, "needs an id and a title"},
		{many, "too large"},
		{task(`"prompt": "` + strings.Repeat("x", maxPrompt+1) + `"`), "prompt is too long"},
		{task(`"prompt": "` + strings.Repeat("x", maxBytes) + `"`), "too large"},
		{task(`"origin": ""`), `"origin" is not a field`},
		{task(`"kind": "other"`), "kind must be one of"},
		{task(`"prompt": ["a"]`), "where text belongs"},
		{task(`"command": "true\nrm x"`), "must be one line"},
		{task(`"command": "true \u202e"`), "no invisible characters"},
		{task(`"command": "true \u001b[2K"`), "control character"},
		{task(`"command": "if"`), "not valid shell"},
		{task(`"command": "make", "files": ["a"]`), "Make two tasks"},
		{task(`"prompt": "Do it", "check": "make"`), "name the files"},
		{task(`"depends_on": []`), "nothing to do"},
		{task(`"kind": "approval", "command": "make"`), "an approval is a person's"},
		{`{"tasks": [{"id": "q1", "title": "T", "command": "make"}]}`, "kept for questions"},
		{`{"tasks": [{"id": "../x", "title": "T", "command": "make"}]}`, "an id may have only"},
		{task(`"command": "make", "depends_on": ["1"]`), "cycle: 1 -> 1"},
		{task(`"command": "make", "depends_on": ["2"]`), `unknown task "2"`},
		{`{"tasks": [{"id": 1, "title": "T", "command": "a"}, {"id": "1", "title": "T", "command": "b"}]}`, "duplicate"},
		{task(`"files": ["../../x"]`), "outside the repository"},
		{task(`"files": ["/etc/passwd"]`), "outside the repository"},
		{task(`"files": ["~/.bashrc"]`), "outside the repository"},
		{task(`"files": ["link/x"]`), "through a link"},
		{task(`"files": ["../.git/config"]`), ".git"},
		{task(`"files": ["vendor/x.py"]`), "is protected"},
		{task(`"files": ["../.github/workflows/ci.yml"]`), "run by CI"},
		{task(`"files": ["!a"]`), "not a plain path"},
		{task(`"files": ["./lib/unseen.py"]`), "lib/unseen.py, which you have not read"},
		{task(`"files": ["lib"]`), "edit lib/unseen.py, which"},
		{task(`"files": ["**/*.py"]`), "edit lib/unseen.py, which"},
	} {
		got := faultsOf(t, c.arguments)
		if c.want == "" && got != "" || !strings.Contains(got, c.want) {
			t.Errorf("%.120s\n got: %s\nwant: %s", c.arguments, got, c.want)
		}
	}
}

func TestIDsStayAsTyped(t *testing.T) {
	p, faults := Read(`{"tasks": [{"id": 1.10, "title": "T", "depends_on": 2, "files": "a.py"}]}`)
	if got := fmt.Sprint(faults, p.Tasks[0].ID, p.Tasks[0].DependsOn, p.Tasks[0].Files); got != "[]1.10[2] [a.py]" {
		t.Errorf("got %s", got)
	}
}

func TestADenseGraphIsJudgedAtOnce(t *testing.T) {
	var tasks []proto.ProposedTask
	var ids []string
	for i := range MaxTasks {
		tasks = append(tasks, proto.ProposedTask{ID: fmt.Sprint(i), DependsOn: slices.Clone(ids)})
		ids = append(ids, fmt.Sprint(i))
	}
	slices.Reverse(tasks)
	if faults := graphFaults(tasks, nil); len(faults) > 0 {
		t.Error(faults)
	}
}
