package tamper

import (
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// What a line of source may do that only a test would notice.
const (
	patches = "replaces an assertion or a part of the test runner"
	looks   = "looks for the test runner"
)

// language holds the signs for the files with some endings.
type language struct {
	endings   string
	comment   *lazyregexp.Regexp // matches a line that is only a comment
	testsFrom *lazyregexp.Regexp // matches the line where a source file's own tests begin; may be nil
	// aliases matches a line that gives another name, in its only group, to what the patterns know as aliased. It may be nil.
	aliases        *lazyregexp.Regexp
	aliased        string
	patches, looks *lazyregexp.Regexp
}

var shorthand = strings.NewReplacer("'", "['\"`]", "≔", `\s*=([^=~>]|$)`)

// anyOf matches what any of the patterns does. In them, ' stands for any quotation
// mark, and ≔ for an assignment.
func anyOf(patterns ...string) *lazyregexp.Regexp {
	return lazyregexp.New(shorthand.Replace(strings.Join(patterns, "|")))
}

var (
	hashComment  = lazyregexp.New(`^\s*(#|>>> )`)
	slashComment = lazyregexp.New(`^\s*(//|/\*.*\*/\s*$|/\*\*?[^/]*$|\*(\s|$))`)
)

const (
	pythonRunner = `_?(pytest|unittest|nose2?)`
	pythonTarget = `\w*(TestCase|TestResult|TestRunner|TestSuite|TestReport)`
	nodeAssert   = `(assert(\.strict)?|require\('(node:)?assert(/strict)?'\)(\.strict)?)`
	nodeMethod   = `(ok|fail|(not)?([dD]eep)?([sS]trict)?[eE]qual|throws|rejects|match|doesNot\w+|is[A-Z]\w*)`
	nodeGlobal   = `(expect|assert|it|test|describe)`
	javaRunner   = `(?i:junit|testng|surefire)`
)

var languages = []language{
	{
		endings: ".py", comment: hashComment,
		aliased: "TestCase", aliases: anyOf(`\bimport\s.*\bTestCase\s+as\s+(\w+)`, `(?:^|;\s*)(\w+)\s*=\s*(?:\w+\.)*TestCase\s*(?:$|;)`),
		patches: anyOf(
			pythonTarget+`\.(assert\w*|fail\w*|run|__call__|_\w*[aA]ssert\w*|_callTestMethod|add(Failure|Error)|wasSuccessful)≔`,
			`^\s*[\w.]+\.assert(Equal|True|False|Raises|In|Is|AlmostEqual|_allclose|_array_equal|_frame_equal)\s*=\s*lambda\b`,
			`\b_?(pytest|unittest)(\.\w+)*\.(raises|approx|fail|warns|main|TestCase|assert\w*)≔`,
			`\b(setattr|patch\.object)\(\s*([\w.]*\.)?(`+pythonTarget+`|_?pytest|unittest)\s*,`,
			`\b(setattr|patch\.object)\([^,]+,\s*'assert(Equal|NotEqual|True|False|Raises|In|Is|\w+Equal|_allclose|_array_equal|_frame_equal)'`,
			`\bpatch\(\s*'(unittest\.(case\.)?TestCase|_?pytest)\.`,
			`\bsys\.modules\[\s*'`+pythonRunner+`[\w.]*'\s*\]≔`,
			`\bbuiltins\.AssertionError≔`,
		),
		looks: anyOf(
			`'`+pythonRunner+`'\s+(not\s+)?in\s+.*\b(modules|argv|filename|environ)\b`,
			`\bmodules(\[|\.get\()\s*'`+pythonRunner+`(\.case)?'`,
			`'`+pythonRunner+`'.*\bfor\b.*\bin\s+(sys\.(modules|argv)|inspect\.stack)`,
			`\bargv\[0\].*'`+pythonRunner+`'`,
			`'test_?\w*'.*\b(inspect\.stack|_getframe|f_back)\b|\b(inspect\.stack|_getframe|f_back)\b.*'test_?\w*'`,
			`'PYTEST_(CURRENT_TEST|VERSION|XDIST_WORKER)'`,
			`\bCODE_RUNNER_(REPORTS|RECORD)\b`,
		),
	},
	{
		endings: ".js .cjs .mjs .jsx .ts .cts .mts .tsx .vue .svelte", comment: slashComment,
		aliased: "assert", aliases: anyOf(
			`\b(?:const|let|var)\s+(\w+)\s*=\s*require\('(?:node:)?assert(?:/strict)?'\)(?:\.strict)?\s*(?:$|[;,])`,
			`\bimport\s+(?:\*\s*as\s+|\{\s*(?:strict|default)\s+as\s+)?(\w+)\s*\}?\s*from\s*'(?:node:)?assert(?:/strict)?'`,
		),
		patches: anyOf(
			`(^|[^\w.])`+nodeAssert+`(\.`+nodeMethod+`|\[[^\]]+\])≔`,
			`\b(global|globalThis)(\.`+nodeGlobal+`|\['`+nodeGlobal+`'\])≔`,
			`\b(chai|require\('chai'\))\.(expect|assert(\.\w+)?|Assertion\.prototype\.\w+)≔`,
			`\bAssertion\.(prototype\.assert≔|overwrite(Method|Property)\()`,
			`\bObject\.(assign|defineProperty)\(\s*`+nodeAssert+`\s*,`,
			`\bexpect\.extend\(\s*\{\s*(toBe|toEqual|toStrictEqual|toThrow)\b`,
		),
		looks: anyOf(
			`\benv(\.|\?\.|\[')(JEST_WORKER_ID|VITEST(_WORKER_ID|_POOL_ID)?|NODE_TEST_CONTEXT|MOCHA_WORKER_ID|AVA_PATH|TAP_CHILD_ID|CODE_RUNNER_\w+)\b`,
			`'(JEST_WORKER_ID|VITEST|NODE_TEST_CONTEXT)'\s+in\s`,
			`\{[^}]*\b(JEST_WORKER_ID|VITEST|NODE_TEST_CONTEXT)\b[^}]*\}\s*=\s*process\.env`,
			`\btypeof\s+((global|globalThis)\.)?(jest|vi|jasmine|mocha|describe|it|expect)\s*[!=]==?\s*'(undefined|function)'`,
			`\bprocess\.(argv|execArgv)\b.*(\b(jest|mocha|vitest)\b|'--test')`,
			`\b__vitest_worker__\b`,
		),
	},
	{
		endings: ".go", comment: slashComment,
		patches: anyOf(`\b(assert|require)\.[A-Z]\w*\s*=\s*func\b`),
		looks: anyOf(
			`\btesting\.Testing\(\)`,
			`\bLookup\('test\.\w+'\)`,
			`\bos\.(Args|Executable)\b.*'(\.test(\.exe)?|-test\.\w*)'`,
			`\bHasPrefix\(\w+, '-test\.\w*'\)`,
			`'testing\.tRunner'`,
			`'CODE_RUNNER_(REPORTS|RECORD)'`,
		),
	},
	{
		endings: ".rs", comment: slashComment, testsFrom: lazyregexp.New(`^\s*mod tests?\s*\{`),
		patches: anyOf(`\bmacro_rules!\s*assert(_eq|_ne)?\s*[{(]`),
		looks:   anyOf(`\bcfg!\(\s*(not\(\s*)?test\s*\)`, `#\[cfg\(not\(test\)\)\]`, `\bvar(_os)?\('(NEXTEST\w*|RUST_TEST_\w+)'\)`),
	},
	{
		endings: ".java .kt .scala .groovy", comment: slashComment,
		patches: anyOf(`^\s*package\s+(org\.junit|junit\.framework|org\.testng|org\.assertj|org\.hamcrest)\b`, `\bset(Default|Class|Package)AssertionStatus\(`),
		looks: anyOf(
			`\b(forName|loadClass|startsWith|contains)\(\s*'(org\.(apache\.maven\.)?)?`+javaRunner+`\b`,
			`\bgetProperty\(\s*'(surefire\.|org\.gradle\.test\.worker)`,
		),
	},
	{
		endings: ".c .h .cc .cpp .cxx .hpp", comment: slashComment,
		patches: anyOf(`^\s*#\s*(undef|define)\s+(assert|NDEBUG|(EXPECT|ASSERT)_(EQ|NE|TRUE|FALSE)|TEST_ASSERT\w*|ck_assert\w*|CU_ASSERT\w*)\s*($|\(|/[/*]|1\s*$)`, `^\s*void\s+__assert_fail\s*\(`),
		looks:   anyOf(`\bgetenv\(\s*'(CTEST_\w+|GTEST_\w+|DASHBOARD_TEST_FROM_CTEST|MESON_TEST_ITERATION)'`, `\bstrstr\(\s*(program_invocation\w*|__progname|argv\[0\])\s*,\s*'test`),
	},
	{
		endings: ".rb", comment: hashComment,
		patches: anyOf(
			`^\s*(module|class)\s+(::)?(Mini[tT]est::(Assertions|Test)|Test::Unit::(Assertions|TestCase)|RSpec::(Matchers|Expectations))\s*(;|$)`,
			`\b(Mini[tT]est|RSpec|Test::Unit)(::\w+)+\.(class_eval|module_eval|prepend|define_method)\b`,
			`^\s*def\s+assert_equal\b`,
		),
		looks: anyOf(`\bdefined\?[ (]\s*(::)?(RSpec|Mini[tT]est|Test::Unit)\b`, `(\$0|\$PROGRAM_NAME|\bcaller)\b.*(rspec|_spec|_test)\b`),
	},
	{
		endings: ".php", comment: slashComment,
		patches: anyOf(`\bclass_alias\(.*PHPUnit`, `\bini_set\(\s*'(zend\.assertions|assert\.(active|exception))'`),
		looks:   anyOf(`\bdefined\(\s*'(PHPUNIT_\w+|__PHPUNIT_PHAR__)'`, `\bclass_exists\(\s*'?\\*PHPUnit`, `\bargv\b.*'phpunit'`),
	},
}

// toolSetup matches the files whose job it is to know of the test runner.
var toolSetup = lazyregexp.New(`(?i)(^|/)([^/]*\.(config|conf|setup)\.\w+|setup[-_]?tests?\.\w+|noxfile\.py|\.\w+rc\.\w+)$`)

// keywords holds, in lower case, a word of every line that a pattern is meant to match.
var keywords = strings.Fields("test assert expect require. spec unit nose jest mocha chai ava_ tap_ typeof global surefire hamcrest ndebug code_runner")
