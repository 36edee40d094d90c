package runner_test

// realProject is a small real project with one third-party dependency. Its test
// fails until "broken" in the file to fix becomes "fixed".
type realProject struct {
	tools   []string
	files   map[string]string
	install string // what its developer has run in the checkout
	fix     string
	dod     string
}

const (
	pythonCode = "import six\n\ndef word() -> str:\n    return six.ensure_str(b'broken')\n"
	pythonTest = "import unittest, app\n\nclass Word(unittest.TestCase):\n    def test_word(self):\n        self.assertEqual(app.word(), 'fixed')\n"
	pyproject  = `[project]
name = "app"
version = "1"
dependencies = ["six==1.16.0"]
[build-system]
requires = ["setuptools>=64"]
build-backend = "setuptools.build_meta"
`
	pythonIgnore = ".venv\n*.egg-info\n__pycache__\n"
	pom          = `<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId><artifactId>app</artifactId><version>1</version>
  <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
  <dependencies>
    <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version><scope>test</scope></dependency>
  </dependencies>
</project>`
	postgresPath = `PATH=$PATH:$(echo /usr/lib/postgresql/*/bin | tr ' ' :); `
)

var realProjects = map[string]realProject{
	"go": {
		tools: []string{"go"},
		files: map[string]string{
			"go.mod":      "module app\n\ngo 1.21\n\nrequire github.com/google/uuid v1.6.0\n",
			"app.go":      "package app\n\nimport \"github.com/google/uuid\"\n\nfunc Word() string { return \"broken\" + uuid.Nil.String()[:0] }\n",
			"app_test.go": "package app\n\nimport \"testing\"\n\nfunc TestWord(t *testing.T) {\n\tif Word() != \"fixed\" {\n\t\tt.Fail()\n\t}\n}\n",
		},
		install: "go mod tidy", fix: "app.go", dod: "go test -vet=off ./...",
	},
	"pip": {
		tools:   []string{"python3"},
		files:   map[string]string{"pyproject.toml": pyproject, "src/app/__init__.py": pythonCode, "tests/test_app.py": pythonTest, ".gitignore": pythonIgnore},
		install: "python3 -m venv .venv && .venv/bin/pip install -e .",
		fix:     "src/app/__init__.py", dod: ".venv/bin/python -m unittest discover -s tests",
	},
	"uv": {
		tools:   []string{"uv", "python3"},
		files:   map[string]string{"pyproject.toml": pyproject, "src/app/__init__.py": pythonCode, "tests/test_app.py": pythonTest, ".gitignore": pythonIgnore},
		install: "uv sync", fix: "src/app/__init__.py", dod: "uv run python -m unittest discover -s tests",
	},
	"node": {
		tools: []string{"node", "npm"},
		files: map[string]string{
			"package.json": `{"name": "app", "scripts": {"test": "node --test"}, "dependencies": {"is-number": "7.0.0"}}`,
			"app.js":       "exports.word = () => require('is-number')(1) && 'broken'\n",
			"app.test.js":  "require('node:test')('word', () => require('node:assert').equal(require('./app').word(), 'fixed'))\n",
			".gitignore":   "node_modules\n",
		},
		install: "npm install --no-audit --no-fund", fix: "app.js", dod: "npm test",
	},
	"rust": {
		tools: []string{"cargo", "cc"},
		files: map[string]string{
			"Cargo.toml":    "[package]\nname = \"app\"\nversion = \"0.1.0\"\nedition = \"2021\"\n\n[dependencies]\nitoa = \"=1.0.11\"\n",
			"src/lib.rs":    "pub fn word() -> String { format!(\"broken{}\", itoa::Buffer::new().format(1)) }\n",
			"tests/word.rs": "#[test]\nfn word() { assert_eq!(app::word(), \"fixed1\") }\n",
			".gitignore":    "target\n",
		},
		install: "cargo fetch", fix: "src/lib.rs", dod: "cargo test",
	},
	"maven": {
		tools: []string{"mvn", "javac"},
		files: map[string]string{
			"pom.xml":                    pom,
			".mvn/jvm.config":            "-XX:TieredStopAtLevel=1\n", // short runs gain nothing from more
			"src/main/java/App.java":     "class App { static String word() { return \"broken\"; } }\n",
			"src/test/java/AppTest.java": "public class AppTest { @org.junit.Test public void word() { org.junit.Assert.assertEquals(\"fixed\", App.word()); } }\n",
			".gitignore":                 "target\n",
		},
		install: `mvn -B -q -Dmaven.repo.local="$CACHES/.m2/repository" -Dmaven.test.failure.ignore test`,
		fix:     "src/main/java/App.java", dod: "mvn test",
	},
	"postgres": {
		files:   map[string]string{"word.sql": "select 'broken';\n"},
		install: postgresPath + "command -v initdb pg_ctl psql", fix: "word.sql",
		dod: postgresPath + `initdb --no-sync -D /tmp/db && pg_ctl -D /tmp/db -l /tmp/log start && test "$(psql -At -d postgres -f word.sql)" = fixed`,
	},
}
