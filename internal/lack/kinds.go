package lack

import (
	"cmp"
	"strings"

	"github.com/coderunner/code-runner/internal/text"
)

// Kind is a kind of thing that the sandbox lacks.
type Kind string

// The kinds.
const (
	Ignored     Kind = "ignored"     // a file of the checkout that git ignores
	Uncommitted Kind = "uncommitted" // a file of the checkout that the commit lacks, or has otherwise
	HiddenFile  Kind = "hidden"
	HostPath    Kind = "host_path"
	Submodule   Kind = "submodule" // one that is not checked out
	Tags        Kind = "tags"
	History     Kind = "history"
	Clone       Kind = "clone"  // of a repository that has hidden files
	Rename      Kind = "rename" // of a folder
	Network     Kind = "network"
	Docker      Kind = "docker"
	Variable    Kind = "variable"
	Server      Kind = "server"    // one that setup left running
	Temporary   Kind = "temporary" // what setup left in /tmp
)

// DockerFix is what a check that needs Docker can do instead.
const DockerFix = "start the container on the host and name its port in sandbox.services, or run this check as a local task"

// remedy is how a kind is put to people. In cause and fix, {} stands for the subject.
type remedy struct {
	field   string // the setting that gives it; one under sandbox is the host's
	cause   string // it follows "the definition of done needs"
	unnamed string // stands in the cause for a subject that is unknown or secret
	fix     string

	advice string   // for a model whose own command met the limit
	topics []string // a prompt with one of these words may ask for the need to go
	single bool     // one finding of the kind says all
}

var remedies = map[Kind]remedy{
	Ignored: {
		field: "carry", cause: "{}, which git ignores, so it is in the checkout but not in the sandbox", unnamed: "a file",
		fix: "make it in setup, or list {} under carry in .code-runner.yaml and commit that; the model can read what is carried, so pass a secret by sandbox.pass_env",
	},
	Uncommitted: {
		field: "cwd", cause: "{} as it is in the checkout, but a job sees only what is committed", unnamed: "a file",
		fix: "commit {} on the branch that the job starts from",
	},
	HiddenFile: {
		field: "hidden", cause: "{}, which is hidden, so only blind tests see it", unnamed: "a file",
		fix: "take {} out of hidden, or make that command a blind test",
	},
	HostPath: {
		field: "sandbox.read_paths", cause: "{}, which is on the host but not in the sandbox", unnamed: "a path",
		fix: "add {} to sandbox.read_paths in the host's config, or commit it",
	},
	Submodule: {
		field: "cwd", cause: "the files of {}, a submodule that is not checked out", unnamed: "a folder",
		fix: "run `git submodule update --init --recursive` in the checkout",
	},
	Tags: {
		field: "env", cause: "git's tags, and the sandbox's .git has none", single: true, topics: []string{"tag", "tags", "git describe"},
		fix:    "give the version through env, as SETUPTOOLS_SCM_PRETEND_VERSION does for setuptools-scm, or let the command do without a tag",
		advice: "The repository here has no tags and no history, on purpose. Read the version from the files, or leave that step out.",
	},
	History: {
		field: "env", cause: "{}, and the sandbox's .git has no history, tags or other branches", unnamed: "an earlier revision",
		fix:    "give what it reads from there through env or a committed file, or compare with origin/BRANCH, which is the job's base",
		advice: "The repository here has no tags and no history, on purpose. HEAD is the commit that you started from, and `git diff HEAD` shows your change.",
		topics: []string{"history", "shallow"},
	},
	Clone: {
		field: "hidden", cause: "to clone or fetch from its own repository, which git cannot do while hidden keeps files from it", single: true,
		fix: "copy the files with `cp -r`, or with `git archive HEAD` for those of the base; or give the blind tests their own files, and leave hidden out",
		advice: "The repository here is not corrupt, but git cannot clone it or fetch from it. `cp -r` copies it with your change, " +
			"and `git archive HEAD` gives the files that you started from.",
		topics: []string{"git clone"},
	},
	Rename: {
		field: "definition_of_done.command", cause: "to rename a folder, which the sandbox's overlay refuses with EXDEV", single: true,
		fix:    "move it with mv or shutil.move, which copy when they must, or work on a copy under $TMPDIR; only sandbox.mode: none allows the rename itself",
		advice: "A folder that was there before this command cannot be renamed in one step here. Use `mv OLD NEW`, which copies when it must; the move is then part of your change.",
		topics: []string{"exdev", "cross-device", "rename"},
	},
	Network: {
		field: "network", cause: "the network, which is off unless the job asks for it", single: true,
		fix:    "fetch what it needs in setup with network: setup (dependencies, if the change alters what is fetched), or set network: all; each needs sandbox.allow_network in the host's config",
		advice: "There is no network here, so nothing can be fetched or installed. Work with what is installed.",
		topics: []string{"network", "offline", "internet", "mock", "stub", "vendor"},
	},
	Docker: {
		field: "sandbox.services", cause: "Docker, which the sandbox does not offer", single: true, fix: DockerFix,
		advice: "There is no Docker here. Run the code or its tests directly.",
		topics: []string{"docker", "container"},
	},
	Variable: {
		field: "sandbox.pass_env", cause: "{}, which is set on the host but not passed to the sandbox", unnamed: "a variable",
		fix: "add {} to sandbox.pass_env in the host's config, or give it a value in the job's env",
	},
	Temporary: {
		field: "setup", cause: "{}, which setup made, but each command gets its own empty /tmp", unnamed: "a temporary file",
		fix: "have setup put it under $HOME or in a folder of the repository that git ignores, both of which later commands see",
	},
	Server: {
		field: "setup", cause: "a server, and the background process that setup left running ({}) ended with setup", unnamed: "see the warnings", single: true,
		fix:    "start the server in the check's own command, or run it on the host and name its port in sandbox.services",
		advice: "No process outlasts the command that started it, setup included. Start a server and use it in one command.",
	},
}

func fill(template, subject, unnamed string) string {
	return strings.ReplaceAll(template, "{}", cmp.Or(text.FitLine(subject, 200), unnamed))
}
