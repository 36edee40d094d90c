package starter

import (
	"context"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/git"
)

// settings is what goes into a repository's own file.
type settings struct {
	Setup, RegressionCheck, Format command
	Protect, Carry                 globs
}

// command is a setting that is written as a comment unless it is sure to work.
type command struct {
	Key, Text string
	Sure      bool
	Why       string // it is a comment
}

// globs is a setting whose guessed entries are written as comments.
type globs struct {
	Key           string
	Sure, Guessed []string
}

// survey finds the settings of the repository at root. dir is the folder of its project, from there.
func survey(ctx context.Context, root, dir string, p project) settings {
	top, home := folder{os.DirFS(root)}, folder{os.DirFS(path.Join(root, dir))}
	s := settings{Setup: setupOf(home), Format: formatOf(home, top), Protect: protectedIn(top), Carry: carriedIn(ctx, root)}
	s.RegressionCheck = command{Key: "regression_check", Text: p.Command, Sure: true}
	if p.Command == "" {
		s.RegressionCheck = command{Key: "regression_check", Text: "make test", Why: "an example"}
	}
	if quoted, err := syntax.Quote("./"+dir, syntax.LangBash); dir != "." && err == nil {
		for _, c := range []*command{&s.Setup, &s.RegressionCheck, &s.Format} {
			c.Text = "cd " + quoted + " && " + c.Text
		}
	}
	return s
}

// installers holds, for each lock file or list of dependencies, the command that installs from it.
var installers = []struct{ file, command string }{
	{"pnpm-lock.yaml", "pnpm install --frozen-lockfile"},
	{".yarnrc.yml", "yarn install --immutable"},
	{"yarn.lock", "yarn install --frozen-lockfile"},
	{"bun.lock*", "bun install --frozen-lockfile"},
	{"package-lock.json", "npm ci"},
	{"uv.lock", "uv sync --frozen"},
	{"poetry.lock", "poetry install"},
	{"requirements.txt", "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt"},
	{"Gemfile.lock", "bundle install"},
	{"composer.lock", "composer install"},
	{"Cargo.lock", "cargo fetch --locked"},
	{"go.sum", "go mod download"},
}

func setupOf(f folder) command {
	for _, installer := range installers {
		if f.has(installer.file) {
			return command{Key: "setup", Text: installer.command, Why: "needs the network"}
		}
	}
	return command{Key: "setup", Text: "make generate", Why: "an example"}
}

// formatters are tried in order. A project uses one if it has any of its files, with the text in it if that is given.
var formatters = []struct {
	files                  []string
	text, program, command string
}{
	{[]string{"go.mod"}, "", "gofmt", "go fmt ./..."},
	{[]string{"rustfmt.toml", ".rustfmt.toml"}, "", "rustfmt", "cargo fmt"},
	{[]string{"biome.json*"}, "", "biome", "biome format --write ."},
	{[]string{".prettierrc*", "prettier.config.*"}, "", "prettier", "prettier --write ."},
	{[]string{"package.json"}, `"prettier"`, "prettier", "prettier --write ."},
	{[]string{"pyproject.toml"}, "[tool.ruff.format]", "ruff", "ruff format ."},
	{[]string{"ruff.toml", ".ruff.toml"}, "[format]", "ruff", "ruff format ."},
	{[]string{".pre-commit-config.yaml"}, "id: ruff-format", "ruff", "ruff format ."},
	{[]string{"pyproject.toml"}, "[tool.black]", "black", "black -q ."},
	{[]string{".pre-commit-config.yaml"}, "id: black", "black", "black -q ."},
	{[]string{".clang-format"}, "", "clang-format", "git ls-files -z '*.[ch]' '*.cc' '*.[ch]pp' | xargs -0r clang-format -i"},
}

// formatOf finds the formatter of the project in home. top is the repository's root.
func formatOf(home, top folder) command {
	for _, f := range formatters {
		if !home.has(f.files...) || !strings.Contains(home.text(f.files...), f.text) {
			continue
		}
		_, err := exec.LookPath(f.program)
		if err == nil || top.has("node_modules/.bin/"+f.program, ".venv/bin/"+f.program, "venv/bin/"+f.program) {
			return command{Key: "format", Text: f.command, Sure: true}
		}
		return command{Key: "format", Text: f.command, Why: f.program + " was not found"}
	}
	if top.has(".pre-commit-config.yaml") {
		// A hook that changes a file fails the first run, and the second shows what is left.
		return command{Key: "format", Text: "pre-commit run --all-files || pre-commit run --all-files", Why: "needs `pre-commit install-hooks` in setup, with the network"}
	}
	return command{Key: "format", Text: "make fmt", Why: "an example"}
}

// pipelines are the places from which CI services take the commands that they run.
var pipelines = strings.Fields(`.github/workflows .github/actions .gitlab-ci.yml .gitea/workflows .forgejo/workflows .circleci .buildkite
	.woodpecker .woodpecker.yml .drone.yml .travis.yml .ci azure-pipelines.yml bitbucket-pipelines.yml Jenkinsfile .pre-commit-config.yaml`)

func protectedIn(top folder) globs {
	found := globs{Key: "protect", Sure: slices.DeleteFunc(slices.Clone(pipelines), func(name string) bool { return !top.has(name) })}
	if len(found.Sure) == 0 {
		found.Guessed = pipelines[:1]
	}
	return found
}

// The names of ignored files and folders, as git lists them.
const (
	generatedName = `(^|/)(_version\.py|zz_generated[^/]*\.go)$|(_pb2(_grpc)?\.pyi?|\.pb(\.gw)?\.(go|h|cc)|_(gen|generated|templ)\.go|\.(gen|generated)\.(go|[jt]sx?|h|c))$`
	sourceName    = `\.(go|pyi?|[jt]sx?|rs|h|c|java)$|(^|/)_*(gen|generated)_*/$`
	secretName    = `(?i)secret|credential|passw|token|key|auth|private|local|settings|(^|[/._-])env([/._-]|$)|conf(ig)?\.([^h]|h.)`
)

// carriedIn finds the ignored sources that a generator has left in a checkout.
func carriedIn(ctx context.Context, root string) globs {
	const most = 20
	generated, source, secret := regexp.MustCompile(generatedName), regexp.MustCompile(sourceName), regexp.MustCompile(secretName)
	found := globs{Key: "carry"}
	// If git cannot list them, the file is still worth writing.
	out, _ := git.Repo{Dir: root}.Feed(ctx, nil, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	for _, name := range git.SplitZ(out) {
		switch {
		case secret.MatchString(name):
		case generated.MatchString(name):
			found.Sure = append(found.Sure, allowlist.Literal(name))
		case source.MatchString(name) && len(found.Guessed) < most:
			found.Guessed = append(found.Guessed, allowlist.Literal(name))
		}
	}
	if len(found.Sure)+len(found.Guessed) == 0 {
		found.Guessed = []string{"src/version.h"}
	}
	return found
}
