package starter

import (
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/repofile"
	"github.com/coderunner/code-runner/proto"
)

func TestTheRepositorysFileHoldsWhatIsSureAndSuggestsTheRest(t *testing.T) {
	repo := testenv.NewRepo(t, files{
		"package.json": `{"scripts": {"test": "mocha"}}`, "package-lock.json": "{}", ".prettierrc": "{}", ".github/workflows/ci.yml": "",
		".gitignore": "node_modules/\n.env\n*.gen.ts\nsecrets.js\nconfig.js\ntable.js\n", "src/[id]/a.ts": "",
	})
	for _, name := range []string{"node_modules/.bin/prettier", ".env", "src/[id]/api.gen.ts", "src/keys.gen.ts", "secrets.js", "config.js", "table.js"} {
		repo.Write(name, "x")
	}
	_, report := write(t, repo.Dir)
	text := repo.Read(repofile.Name)
	f, err := repofile.Parse([]byte(text))
	if err != nil || !report.Repository.Created {
		t.Fatalf("%v\n%s", err, text)
	}
	var job proto.Job
	f.Apply(&job, "")
	if job.Setup != "" || job.Format != "prettier --write ." || job.RegressionCheck.Command != "npm test" ||
		!f.Protected.Allows(".github/workflows/ci.yml") || !f.Carry.Allows("src/[id]/api.gen.ts") || f.Carry.Allows("table.js") {
		t.Errorf("wrong settings:\n%s", text)
	}
	for _, secret := range []string{`.env`, "secrets.js", "config.js", "keys"} {
		if strings.Contains(text, secret) {
			t.Errorf("it names %s:\n%s", secret, text)
		}
	}

	f, err = repofile.Parse(uncomment(t, report.Repository.Path))
	if err != nil {
		t.Fatalf("with its suggestions: %v\n%s", err, text)
	}
	f.Apply(&job, "")
	if job.Setup != "npm ci" || !f.Carry.Allows("table.js") || !f.Carry.Allows("src/[id]/api.gen.ts") {
		t.Errorf("wrong suggestions:\n%s", text)
	}
}

func TestTheRepositorysFileIsNeverOverwritten(t *testing.T) {
	repo := testenv.NewRepo(t, files{"go.mod": "", repofile.Name: "# ours\n"})
	if _, report := write(t, repo.Dir); report.Repository.Created || repo.Read(repofile.Name) != "# ours\n" {
		t.Errorf("got %+v", report)
	}
}

func TestAProjectInASubfolderIsTestedThere(t *testing.T) {
	repo := testenv.NewRepo(t, files{"my app/Cargo.toml": ""})
	write(t, repo.Dir+"/my app")
	if text := repo.Read(repofile.Name); !strings.Contains(text, "\nregression_check: \"cd './my app' && cargo test --offline\"") {
		t.Error(text)
	}
}
