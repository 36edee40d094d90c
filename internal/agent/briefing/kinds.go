package briefing

import (
	"path"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// languages maps the extension of each kind of source to its family.
var languages = func() map[string]string {
	families := map[string]string{}
	for _, family := range []string{
		".go", ".py .pyi .pyx", ".js .mjs .cjs .jsx .ts .mts .cts .tsx .vue .svelte", ".rs", ".java .kt .scala .groovy",
		".c .h .cc .cpp .cxx .hh .hpp .m .mm .cu", ".cs", ".rb", ".php", ".swift", ".dart", ".ex .exs", ".lua", ".pl .pm", ".zig", ".sh .bash .bats",
	} {
		for extension := range strings.FieldsSeq(family) {
			families[extension] = family
		}
	}
	return families
}()

// language returns "" for a file that is not source.
func language(name string) string { return languages[path.Ext(name)] }

var (
	changelog = lazyregexp.New(`(?i)^(change[-_]?log|changes|history|news|release[-_]?notes|releases)(\.(md|rst|txt|adoc))?$`)
	lockfile  = lazyregexp.New(`(\.lockb?|\.lockfile|[-.]lock\.(json|yaml|hcl)|-shrinkwrap\.json|\.sum|\.min\.(js|css)|\.map)$`)
)

// secretFile matches the usual names of files that hold keys and passwords.
var secretFile = lazyregexp.New(`(?i)^(\.env(\..+)?|.+\.(env|pem|key|p12|pfx|jks|keystore|tfvars|tfstate)|id_(rsa|dsa|ecdsa|ed25519)|` +
	`\.(envrc|netrc|npmrc|pypirc|pgpass|git-credentials|htpasswd)|service[-_]?account.*\.json|` +
	`\.?(secrets?|credentials)(([-_.].+)?\.(json|ya?ml|toml|ini|txt|properties))?)$`)

// secretFolder matches a path in a folder that is named for such files.
var secretFolder = lazyregexp.New(`(?i)(^|/)\.?(secrets?|credentials)/`)

// holdsSecrets guesses from a name, and so only keeps a file from being shown unasked.
func holdsSecrets(name string) bool {
	return secretFile.MatchString(path.Base(name)) || secretFolder.MatchString(name) && language(name) == ""
}

func isChangelog(name string) bool { return changelog.MatchString(path.Base(name)) }

// isLockfile also covers other files that only programs write.
func isLockfile(name string) bool { return lockfile.MatchString(name) }

// isRecord reports whether a file only records things, so that most of it helps with no task.
func isRecord(name string) bool { return isChangelog(name) || isLockfile(name) }

// isBorrowed reports whether a path lies in a copy of another project, or in a build's output.
func isBorrowed(name string) bool {
	for folder := range strings.SplitSeq(path.Dir(name), "/") {
		switch folder {
		case "node_modules", "vendor", "third_party", "site-packages", "dist-packages", "dist", ".venv", ".yarn":
			return true
		}
	}
	return false
}

// closeness counts the folders that two paths share, and one more if they are side by side.
func closeness(a, b string) int {
	shared := 0
	for i := 0; i < len(a) && i < len(b) && a[i] == b[i]; i++ {
		if a[i] == '/' {
			shared++
		}
	}
	if shared == strings.Count(a, "/") && shared == strings.Count(b, "/") {
		shared++
	}
	return shared
}
