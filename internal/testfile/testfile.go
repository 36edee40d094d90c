// Package testfile tells the files that hold tests from the source that they test.
// It goes by the conventions of each language, so its answer is a guess.
package testfile

import "github.com/coderunner/code-runner/internal/lazyregexp"

var (
	folder = lazyregexp.New(`(?i)(^|/)(_*tests?_*|specs?|testing|testdata|__mocks__|e2e|cypress|(\w+[-_.])(tests?|specs?)|` +
		`test[-_]?(utils?|helpers?|support|suite|env|lib|fixtures)|(android|integration|unit|functional)Test)/`)
	name = lazyregexp.New(`(^|/)(tests?|spec|conftest|(test|spec)[-_.][^/]*|[^/]*[-_.](tests?|spec|unittest|cy)|[^/]*(Tests?|Spec|IT|TestCase)|Test[A-Z][^/]*)\.\w+$`)
	// These show a test in a file of any name, as Rust and doctest have them.
	definition = lazyregexp.New(`(?m)^\s*(#\[(\w+::)?(test|rstest|test_case)\b|def test|>>> |@(Test|ParameterizedTest)\b|func Test|(RUN_)?TEST(_[A-Z]+)?\(|(it|test|describe)(\.\w+)*\(['"` + "`" + `\[])`)
	skip       = lazyregexp.New(`\.Skip(Now|f)?\(|\bskipTest\(|@[\w.]*(skip|xfail|expectedFailure)|pytest\.(skip|xfail)\(|\b(it|test|describe|t|this)\.(skip|todo|failing|fails)\b|#\[ignore\b|@(Disabled|Ignore)\b|GTEST_SKIP`)
)

// ByPath reports whether a file's name or folder marks it as part of the tests.
func ByPath(path string) bool { return folder.MatchString(path) || name.MatchString(path) }

var sure = lazyregexp.New(`(^|/)(_*[Tt]ests?_*|testdata|__mocks__)/|_spec\.(rb|lua)$|` +
	`(^|/)(tests?|conftest|test[-_][^/]*|[^/]*[-_.]tests?|[^/]*\.(spec|cy)|[^/]*Tests?|Test[A-Z][^/]*)\.\w+$`)

// Surely is [ByPath] without the names that source has too, such as a folder called spec or testing.
// It is for where a wrong yes would leave code unchecked.
func Surely(path string) bool { return sure.MatchString(path) }

var buildFile = lazyregexp.New(`(^|/)((GNUm|[Mm])akefile|[Jj]ustfile|Taskfile\.ya?ml|package\.json|deno\.jsonc?|bunfig\.toml|\.npmrc|` +
	`(vite|babel)\.config\.\w+|pyproject\.toml|setup\.cfg|Cargo\.toml|pom\.xml|build\.gradle(\.kts)?|CMakeLists\.txt|Rakefile|composer\.json)$`)

// MayDirectTests reports whether a file has other uses, but can also say which tests run, and how.
func MayDirectTests(path string) bool { return buildFile.MatchString(path) }

// Defines reports whether text looks as if it defines a test.
func Defines(text []byte) bool { return definition.Match(text) }

// Count estimates how many tests a text has that are not skipped.
func Count(text string) int {
	defined := len(definition.FindAllStringIndex(text, -1))
	return max(0, defined-len(skip.FindAllStringIndex(text, -1)))
}
