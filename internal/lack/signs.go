package lack

import (
	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// sign is how one tool says that it missed something.
type sign struct {
	hint    string // a piece of every line that matches, in lower case, so that few lines need the pattern
	pattern string // its groups that matched, joined, are the subject

	kind  Kind // empty if the subject is a file, whose kind git and the host decide
	names form // how the subject leads to a file

	opens bool  // a running program asked for the file as data, so other code could do without it
	fatal bool  // the tool never goes on after saying this
	exits []int // the statuses with which it ends if this is its last line
}

// form is a way in which output refers to a file.
type form int

const (
	asPath    form = iota
	asProgram      // one that is looked for on PATH
	asHeader       // or any other file that is looked for along an include path
	asPythonModule
	asPythonMember // the subject is a package and a name in it, with a space between
	asNodeModule
	asNodePackage
	asGoPackage
	asGoSymbol // the subject is the file that uses it and the name, with a space between
	asRustModule
	asRubyFeature
	asTestName // the subject is a test's file or class, and its name
	asAnyTest  // no test ran
)

const (
	quoted = "['\"`‘]([^'\"`’]+)['\"`’]"
	bare   = `([^\s'"‘’:]+)`
)

// signs is tried in order on each line, and the first that matches counts.
var signs = []sign{
	{kind: Docker, hint: "docker", exits: []int{1, 125, 127},
		pattern: `(?i)connect to the docker (?:daemon|api)|docker\.sock|valid docker environment|rootless docker not found|docker(?:-compose)?: (?:command )?not found|` +
			`no such file or directory: 'docker'|"docker": executable file not found|spawn\w* docker ENOENT`},
	{kind: Docker, hint: "server api version", pattern: `(?i)error while fetching server api version`},
	{kind: Docker, hint: "podman", exits: []int{125, 127}, pattern: `(?i)podman: (?:command )?not found|connect to podman`},

	{kind: Network, hint: "resolve host", exits: []int{4, 6, 128}, pattern: `(?i)(?:could not|couldn't|unable to) resolve host(?: ?name)?(?: address)?:? ?['‘]?([\w.-]*)`},
	{kind: Network, hint: "name resolution", pattern: `(?i)temporary failure in name resolution`},
	{kind: Network, hint: "not known", pattern: `(?i)name or service not known`},
	{kind: Network, hint: "unreachable", pattern: `(?i)network is unreachable`},
	{kind: Network, hint: "enetunreach", pattern: `\bENETUNREACH\b`},
	{kind: Network, hint: "getaddrinfo", pattern: `getaddrinfo (?:EAI_AGAIN|ENOTFOUND) ?([\w.-]*)`},
	{kind: Network, hint: "unknownhostexception", pattern: `UnknownHostException:? ?([\w.-]*)`},
	{kind: Network, hint: "lookup", pattern: `dial tcp: lookup ([\w.-]+)|failed to lookup address`},
	{kind: Network, hint: "goproxy=off", fatal: true, pattern: `module lookup disabled by GOPROXY=off`},
	{kind: Network, hint: "enotcached", fatal: true, pattern: `npm (?:ERR!|error) code ENOTCACHED`},
	{kind: Network, hint: "offline", fatal: true, pattern: `but --offline was specified|you're using offline mode|Cannot access .* in offline mode|available for offline mode`},
	{kind: Network, hint: "network", fatal: true, pattern: `because the network was disabled|Network connectivity is disabled`},
	{kind: Network, hint: "versions: none", fatal: true, pattern: `satisfies the requirement .*\(from versions: none\)`},

	{kind: Server, hint: "refused", pattern: `(?i)connection refused|ECONNREFUSED`},
	{kind: Server, hint: "failed to connect to", exits: []int{7}, pattern: `Failed to connect to (?:localhost|127\.0\.0\.1|::1) port`},

	{kind: Rename, hint: "cross-device", exits: []int{128}, pattern: `(?i)invalid cross-device link|cross-device link not permitted`},

	{kind: Clone, hint: "repository corruption", pattern: `aborting due to possible repository corruption`},

	{kind: Tags, hint: "describe", exits: []int{128}, pattern: `No names found, cannot describe|No (?:annotated )?tags can describe|'git', 'describe'.* exit status 128`},
	{kind: Tags, hint: "no tag exactly", exits: []int{128}, pattern: `no tag exactly matches`},
	{kind: Tags, hint: "setuptools-scm", pattern: `setuptools-scm was unable to detect version`},
	{kind: History, hint: "fatal: ", exits: []int{128},
		pattern: `fatal: (?:ambiguous argument|bad revision|invalid object name|[Nn]ot a valid object name:?|Invalid revision range|bad object) '?([^\s':]*[^\s':.])`},

	{kind: Variable, hint: "keyerror", pattern: `KeyError: '([A-Z][A-Z0-9_]+)'|key not found: "([A-Z][A-Z0-9_]+)"`},
	{kind: Variable, hint: "unbound", fatal: true, pattern: `(\w+): unbound variable`},
	{kind: Variable, hint: "parameter n", fatal: true, pattern: `(\w+): parameter (?:null or )?not set`},
	{kind: Variable, hint: "env", pattern: `(?i:(?:missing|set|undefined|unset)\b.*\benv(?:ironment)?(?: var(?:iable)?s?)?):? ['"$` + "`" + `]*([A-Z][A-Z0-9_]{2,})\b`},
	{kind: Variable, hint: "_", pattern: `\b([A-Z][A-Z0-9]*_[A-Z0-9_]+)['"` + "`" + `]?(?i:(?: env(?:ironment)?(?: var(?:iable)?)?)?(?: is| was)? ` +
		`(?:not set|unset|not defined|required|missing|must be set))`},

	{names: asPythonModule, hint: "no module named", pattern: `No module named '?([\w.]+)`, exits: []int{1}},
	{names: asPythonMember, hint: "cannot import name", pattern: `cannot import name '(\w+)' from (?:partially initialized module )?'([\w.]+)'`},
	{names: asTestName, hint: "has no attribute", fatal: true, pattern: `AttributeError: (?:type object|module) '([\w.]+)' has no attribute '([Tt]est\w*)'`},
	{names: asTestName, hint: "error: not found", fatal: true, pattern: `^ERROR: not found: ([^\s:]+)::(?:\w+::)*(\w+)`},
	{hint: "file or directory not found", fatal: true, pattern: `^ERROR: file or directory not found: ([^:]+)`},
	{hint: "can't open file", exits: []int{2}, pattern: `can't open file '([^']+)'`},
	{hint: "could not open requirements", fatal: true, pattern: `Could not open requirements file: .*: '([^']+)'`},

	{names: asNodeModule, hint: "cannot find module", pattern: `Cannot find module ['"]([./][^'"]*)['"]`, fatal: true},
	{names: asNodePackage, hint: "cannot find ", pattern: `Cannot find (?:module|package) ['"]([@\w][^'"]*)['"]`, fatal: true},
	{names: asNodeModule, hint: "resolve", pattern: `(?:Failed to resolve import|Could not resolve|Can't resolve) ['"](\.[^'"]*)['"]`, fatal: true},
	{names: asNodeModule, hint: "failed to load url", pattern: `Failed to load url (\S+)`, fatal: true},
	{hint: "could not find '", fatal: true, pattern: `^Could not find '([^']+)'`},
	{hint: "no test files found", fatal: true, pattern: `No test files found: "([^"]+)"`},
	{hint: "enoent", opens: true, pattern: `ENOENT: no such file or directory, \w+ '([^']+)'`},

	{hint: "replacement directory", fatal: true, pattern: `replacement directory (\S+) does not exist`},
	{names: asGoPackage, hint: "package", fatal: true,
		pattern: `package (\S+) is not in (?:std|GOROOT)|no required module provides package ([^\s;]+)|cannot find module providing package ([^\s:]+)`},
	{names: asGoSymbol, hint: "undefined: ", fatal: true, pattern: `^(?:vet: )?(\S+\.go):\d+:\d+: undefined: (\w+)$`},
	{hint: "no matching files found", fatal: true, pattern: `pattern (?:all:)?([^\s*]+?)(?:/\*\S*)?: no matching files found`},

	{names: asRustModule, hint: "file not found for module", fatal: true, pattern: "file not found for module `(\\w+)`"},
	{hint: "error: couldn't read", fatal: true, pattern: "error: couldn't read `?([^`:]+)`?: No such file"},
	{hint: "failed to read `", fatal: true, pattern: "failed to read `([^`]+)/Cargo.toml`"},
	{names: asRubyFeature, hint: "cannot load such file", fatal: true, pattern: `cannot load such file -- (\S+)`},

	{names: asHeader, hint: "can't locate ", fatal: true, pattern: `^Can't locate (\S+) in @INC`},
	{hint: "failed opening required", fatal: true, pattern: `Failed opening required '([^']+)'`},
	{hint: "failed to open stream", opens: true, pattern: `(?i)\w\(([^()]+)\): failed to open stream: No such file`},
	{hint: "could not open input file", exits: []int{1}, pattern: `^Could not open input file: (.+)`},

	{hint: ".  stop.", fatal: true, pattern: `\*\*\* (\S+): No such file or directory\.  Stop\.`},
	{names: asHeader, hint: "fatal error: ", fatal: true, pattern: `fatal error: (?:([^:']+): No such file or directory|'([^']+)' file not found)`},
	{hint: "no rule to make target", fatal: true, pattern: `No rule to make target ` + quoted},
	{hint: "filenotfoundexception", opens: true, pattern: `FileNotFoundException: (.+?) \(No such file`},
	{hint: "nosuchfileexception", opens: true, pattern: `NoSuchFileException: (\S+)`},

	{hint: "no such file or directory: ", opens: true, pattern: `No such file or directory: ` + quoted},
	{hint: "no such file or directory @", opens: true, pattern: `No such file or directory @ \w+ - (\S+)`},
	{hint: "no such file", opens: true, exits: []int{127}, pattern: `(?i)(?:` + quoted + `|` + bare + `)(?: for reading)?: no such file`},
	{hint: "cannot open", exits: []int{2}, pattern: `^\S*sh: \d+: (?:\.: )?cannot open ` + bare},
	{hint: ": not found", exits: []int{127}, pattern: `^\S+: \d+: (\S*/\S+): not found`},
	{names: asProgram, hint: "not found", exits: []int{127}, pattern: `([\w.+-]+): command not found$|^\S+: \d+: ([\w.+-]+): not found$`},
	{hint: "is not a directory", fatal: true, pattern: `^Error: (\S+) is not a directory`},                                // cmake --build
	{hint: "failed to change working directory", fatal: true, pattern: `Failed to change working directory to "([^"]+)"`}, // ctest
	{hint: "can't cd to", pattern: `can't cd to (.+)`},

	{names: asAnyTest, hint: "no test", fatal: true, exits: []int{0}, pattern: `no tests to run|\[no test files\]`},
	{names: asAnyTest, hint: "no test", fatal: true, exits: []int{5}, pattern: `\bno tests ran\b`},
	{names: asAnyTest, hint: "no test", fatal: true, exits: []int{1}, pattern: `^No test(?:s| files) found`},
	{names: asAnyTest, hint: "deselected", fatal: true, exits: []int{5}, pattern: `^[= ]*\d+ deselected`},
	{names: asAnyTest, hint: " 0 tests", fatal: true, exits: []int{0, 5}, pattern: `^(?:Ran|running) 0 tests`},
}

// patterns holds the pattern of each of signs.
var patterns = func() (all []*lazyregexp.Regexp) {
	for _, s := range signs {
		all = append(all, lazyregexp.New(s.pattern))
	}
	return all
}()

var (
	// thrown matches the line that names an exception, or a Go test's complaint.
	thrown = lazyregexp.New(`^(?:E\s+|\s*(?:\[cause\]: |Caused by: |Exception in thread "[^"]*" )?)[\w.$]*(?:Error|Exception|error)\b(?: \[\w+\])?(?::|$)|^panic: |^\s+\w+_test\.go:\d+: |\(\w+::\w+\)$`)
	// traced matches a stack trace or a test runner's report, which shows that an exception was not merely printed.
	traced = lazyregexp.New(`(?m)^Traceback \(most recent|^E   |^\s+at \S|^goroutine \d|^\s*--- FAIL|^\s+from \S+:\d+:in `)
	// passing matches a line that only warns.
	passing = lazyregexp.New(`(?i)\bwarn(?:ing)?\b|\wWarning\b|^\W*(?:note|info|debug)\b|\b(?:skipping|skipped|ignoring|ignored|falling back|continuing)\b`)
	// asserted matches a failed assertion, or a compiler's complaint.
	asserted = lazyregexp.New(`^(?:E\s+|\s*)[\w.]*Assertion\w*(?:Error|Failed\w*)\b|^E\s+(?:assert |Failed: )|ERR_ASSERTION|(?i:\bassertion\b.*\bfailed)|^\s*expect\(.*\)\.|` +
		`^\s*(?:Expected|Received)\b.*:|(?i:\bexpected\b.*\b(?:got|but was)\b|\bgot\b.*\b(?:want|expected)\b|\bwant\b.*\bgot\b)|` +
		`^\S+\.go:\d+:\d+: |^\S+:\d+:\d+: (?:fatal )?error: |^error\[E\d+\]|\berror (?:TS|CS)\d+|^\s*not ok \d+ .*\bassert`)
	// relayed matches an exception that only passes on another failure.
	relayed = lazyregexp.New(`Failed to import test module|CalledProcessError|Error: Command failed|fetch failed|^\s*(?:E\s+)?(?:\w+\.)*(?:MaxRetry|NewConnection|NameResolution)Error|` +
		`^\s*error(?::|$)|^\s*Error(?: Trace)?:\s*(?:$|\t)`)
	// makeStopped matches what make adds when a recipe fails, with the recipe's own status.
	makeStopped = lazyregexp.New(`^\S*make(?:\[\d+\])?: (?:\*\*\* \[.*\] Error (\d+)$|Leaving directory )`)
	// sourceFile finds the files that a trace or a compiler names.
	sourceFile = lazyregexp.New(`(?:^|[\s"'(]|file://)((?:[\w.@+-]*/)*[\w.@+-]+\.(?:py|[cm]?[jt]sx?|go|rs|rb|c|cc|cpp|h|hpp|java|sh))\b`)
)
