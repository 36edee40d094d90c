package runners

import "github.com/coderunner/code-runner/internal/lazyregexp"

// The runners, as the hooks name them.
const (
	goTest   = "go"
	pytest   = "pytest"
	unittest = "unittest"
	nodeTest = "node"
	jest     = "jest"
	vitest   = "vitest"
	mocha    = "mocha"
	ava      = "ava"
	tape     = "tape"
	nodeTap  = "tap"
	bun      = "bun"
	deno     = "deno"
	cargo    = "cargo"
	nextest  = "nextest"
	maven    = "maven"
	gradle   = "gradle"
	ctest    = "ctest"
	bats     = "bats"
	prove    = "prove"
	rspec    = "rspec"
	phpunit  = "phpunit"
	// plainTAP is any other program that prints TAP.
	plainTAP = "plaintap"
	// anyRunner is a launcher, such as `make test`: what it leaves shows which runners it started.
	anyRunner = "any"
	// anyScript is watched as a launcher is. It may well be a test by itself, with no results to read.
	anyScript = "script"
	// anyTask is a launcher whose target may be anything, such as `make` or `npm run all`. It counts only if it runs a test.
	anyTask = "task"
)

// runner is what is known of one test runner.
type runner struct {
	id, title string
	// calls lists the ways to start it. The first of all the rows' calls that fits a command decides.
	calls []form
	// hook is what the watch script sets up for it.
	hook string
	// printed reads what it prints. That counts when no hook has recorded the run.
	printed func(record) Report
	// junit names and judges a case of its JUnit XML, where that differs from the usual.
	junit func(junitCase, record) (string, Status)
	// files matches the JUnit XML that it writes into the project by itself.
	files string
	// printsLoadErrors says that what did not load is only printed, and missing from its reports.
	printsLoadErrors bool
	// printsTAP says that TAP in the output of its run is its own.
	printsTAP bool
	// reruns matches the arguments by which it runs only what failed before.
	reruns *lazyregexp.Regexp
	// selects matches the arguments that choose among its tests, and change none.
	selects *lazyregexp.Regexp
}

var re = lazyregexp.New

// table lists every runner. A new one needs a row, and a hook or a reader of what it prints.
var table = []runner{
	{
		id: goTest, title: "go test", hook: "go", printed: byLines(readGo),
		calls: []form{{
			programs: "go", commands: "test", valued: "-C", without: "-c -n -list -bench -fuzz",
			unless: re(` --?run[ =](\^\$|\$\^|NONE|(?i:xxx+)) `), // these only compile
		}},
		reruns:  re(` -json -test\.run=\^`), // gotestsum --rerun-fails
		selects: re(` (-run[ =]\S+|-count[ =]1\b|\.\S*)`),
	},
	{
		id: pytest, title: "pytest", hook: "python", printed: byLines(readPytest),
		calls:   []form{{programs: "pytest py.test pytest-3", without: "--collect-only --co --fixtures --markers --setup-plan --setup-only -V"}},
		reruns:  re(` (--lf|--last-failed|--sw|--stepwise) `),
		selects: re(` (-k \S+|[^-\s]\S*\.py(::\S+)?|--ff|--failed-first)`),
	},
	{id: unittest, title: "unittest", hook: "python", printed: byLines(readUnittest), calls: []form{{programs: "unittest"}}},
	{id: nodeTest, title: "node --test", hook: "node", printed: byLines(readNode), printsTAP: true, calls: []form{{programs: "node tsx", with: "--test"}}},
	{
		id: jest, title: "jest", hook: "node", printed: byLines(readJest),
		calls:   []form{{programs: "jest jest.js", without: "--listTests --showConfig --clearCache --init"}},
		reruns:  re(` (--onlyFailures|--only-failures|-f) `),
		selects: re(` (-t \S+|--runInBand|-i\b)`),
	},
	{
		id: vitest, title: "vitest", hook: "node", printed: byLines(readVitest), printsTAP: true,
		calls:   []form{{programs: "vitest vitest.mjs", unless: re(`^( -\S+)* (list|bench|init) `)}},
		selects: re(` -t \S+`),
	},
	{
		id: mocha, title: "mocha", hook: "node", printsTAP: true,
		calls:   []form{{programs: "mocha _mocha mocha.js ts-mocha", without: "init -V --list-reporters --list-interfaces --dry-run"}},
		printed: counted(re(`^  (\d+ passing) \(\d+\w+\)$|^  (\d+ (?:failing|pending))$`), "passing", "failing", "pending"),
	},
	{
		id: ava, title: "ava", hook: "node", printsTAP: true, calls: []form{{programs: "ava", without: "reset-cache"}},
		printed: counted(re(`^  (\d+) (?:tests? (passed|failed|skipped|todo)|(known) failures?)$`), "passed", "failed", "skipped todo known"),
	},
	{id: tape, title: "tape", hook: "node", printsTAP: true, calls: []form{{programs: "tape"}}},
	{
		id: nodeTap, title: "node-tap", hook: "node", printsTAP: true,
		calls: []form{{programs: "tap", without: "plugin build report config list version versions repl replay -v"}},
	},
	{
		id: bun, title: "bun test", hook: "options", printed: byLines(readBun), junit: bunCase, printsLoadErrors: true,
		calls: []form{{programs: "bun", commands: "test"}},
	},
	{
		id: deno, title: "deno test", hook: "options", printed: byLines(readDeno), junit: denoCase, printsLoadErrors: true, printsTAP: true,
		calls: []form{{programs: "deno", commands: "test", without: "--no-run"}},
	},
	{
		id: cargo, title: "cargo test", hook: "options", printed: readCargo,
		calls: []form{{programs: "cargo", commands: "test t", valued: cargoValued, without: "--no-run --list"}},
	},
	{
		id: nextest, title: "cargo nextest", hook: "options", printed: byLines(readNextest), junit: nextestCase,
		calls: []form{{programs: "cargo cargo-nextest", commands: "nextest", valued: cargoValued, with: "run r", without: "--no-run"}},
	},
	{
		id: maven, title: "Maven Surefire", printed: byLines(readMaven), files: "**/{surefire,failsafe}-reports/TEST-*.xml",
		calls: []form{{programs: "mvn mvnw", with: "test surefire:test", unless: mavenSkips}},
	},
	{
		id: gradle, title: "Gradle", hook: "options", printed: byLines(readGradle), files: "**/test-results/**/TEST-*.xml", printsLoadErrors: true,
		calls: []form{{programs: "gradle gradlew", matching: re(` (\S*:)?test `), without: gradleQueries, unless: gradleSkips}},
	},
	{
		id: ctest, title: "ctest", hook: "ctest", printed: readCTest, reruns: re(` --rerun-failed `), selects: re(` -R \S+`),
		calls: []form{{programs: "ctest", without: "-N --show-only --print-labels --list-presets -Q --quiet -S --build-and-test"}},
	},
	{id: bats, title: "bats", hook: "options", printsTAP: true, calls: []form{{programs: "bats", without: "-c --count -v"}}, reruns: re(` --filter-status failed `)},
	{id: prove, title: "prove", hook: "perl", printed: readProve, printsTAP: true, calls: []form{{programs: "prove", without: "-D --dry -V -H --man"}}, reruns: re(` --state[ =]failed`)},
	{
		id: rspec, title: "RSpec", hook: "ruby", reruns: re(` (--only-failures|--next-failure) `),
		calls:   []form{{programs: "rspec", without: "--init --dry-run -v"}},
		printed: counted(re(`^(\d+ examples?, \d+ failures?(?:, \d+ pending)?(?:, \d+ errors?)?)`), "", "failure failures error errors", "pending"),
	},
	{
		id: phpunit, title: "PHPUnit", hook: "php", junit: phpunitCase,
		calls:   []form{{programs: "phpunit phpunit.phar simple-phpunit", unless: re(` --(list|generate|migrate|check|warm)-`)}},
		printed: counted(re(`^OK \((\d+ tests?), \d+ assertions?\)$|^(Tests: \d+, Assertions: .*)\.$`), "", "Failures Errors", "Skipped Incomplete"),
	},
	// This row comes last, since it reads only the TAP that no other has claimed.
	{id: plainTAP, title: "TAP", printed: byLines(readTAP)},
}

const (
	cargoValued   = "-C --config --color -Z"
	gradleQueries = "-m --dry-run help tasks --stop --status"
	targetWords   = `(?i)[^a-z](tests?|check|spec|verify|cover|coverage|unit|e2e)[^a-z]`
)

var (
	mavenSkips  = re(` -D ?(skipTests|maven\.test\.skip)(=true)? `)
	gradleSkips = re(` (-x|--exclude-task)[ =]:?(test|check) `)
)

// launchers lists the programs that start other programs. Those that fit no runner's call are tried on these, in order.
var launchers = []form{
	{programs: "go", with: "gotestsum"},
	{programs: "node tsx php ruby perl", without: "--check -c -l", passesOn: true},
	{programs: "npx bunx pnpx uvx uv poetry pipenv pdm hatch rye pixi conda cross-env c8 nyc bundle", without: "install add remove show sync", passesOn: true},
	{programs: "npm yarn pnpm bun composer", without: packageCommands, unless: re(`^( -\S+( \S+)??)* run(-script)? `), passesOn: true},
	{programs: "npm yarn pnpm bun composer", without: packageCommands, matching: re(targetWords + `| t `)},
	{programs: "npm yarn pnpm bun composer deno", matching: re(` (run|run-script|task) ci `)},
	{programs: "make gmake just task rake", with: "ci", without: "-n --dry-run"},
	{programs: "deno", commands: "task", matching: re(targetWords)},
	{programs: "make gmake just task rake ninja", without: "-n --dry-run", matching: re(targetWords)},
	{programs: "cmake", with: "--build", matching: re(` (--target|-t)[ =](test|check) `)},
	{programs: "mvn mvnw", with: "package verify install", unless: mavenSkips},
	{programs: "gradle gradlew", matching: re(` (\S*:)?(check|build|test\w*|\w+Tests?) `), without: gradleQueries, unless: gradleSkips},
	{programs: "dotnet mix swift meson artisan", commands: "test"},
	{programs: "tox nox gotestsum ctest", without: "-N --show-only --print-labels --list-presets"},
	{programs: "bash sh", without: "-n", matching: re(`^( -\S+)* (\S*/)?(run[-_]?)?tests?(\.(sh|bash|py))? `)},
}

// tasks lists the calls that run whatever a project has defined under some name. They are tried after the launchers.
var tasks = []form{
	{programs: "npm bun", with: "run run-script"},
	{programs: "yarn pnpm composer", matching: re(` [^-\s]`), without: packageCommands},
	{programs: "deno", commands: "task"},
	{programs: "make gmake just task rake", without: "-n --dry-run"},
}

const packageCommands = "install i add remove ls list why view require update"

// quotes lists the stretches of output in which one runner shows what other programs printed.
// Only its owner reads such a stretch, so that a runner does not seem to run only while a test fails.
var quotes = []struct {
	owner         string
	opens, closes *lazyregexp.Regexp
}{
	{nextest, re(`^ +Starting \d+ tests? across `), re(`^ +Summary \[`)},
	{ctest, re(`^Test project /`), re(`^Total Test time |^No tests were found`)},
	{pytest, re(`^=+ (FAILURES|ERRORS) =+$`), re(`^=+ short test summary info =+$| in [\d.]+s( \([\d:]+\))?( =+)?$`)},
	{"meson", re(`^―+ ✀ +―+$`), re(`^―+$`)},
	{"automake", re(`^\.\. contents:: :depth: 2$`), re(`^Testsuite summary`)},
}
