package jobfile

import (
	"cmp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/testfile"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// The limits on single fields, which docs/jobs.md lists. Sizes are in bytes.
const (
	maxName     = 200
	maxPath     = 4096
	maxCommand  = 64 << 10 // Linux takes 128 KiB in one argument or variable
	maxMessage  = 16 << 10
	maxMetadata = 64 << 10
	maxTitle    = 200 // characters
	maxPatterns = 2000
	maxPatches  = 1000
	maxEntries  = 200 // of env, read_context, a blind test's files, and unknown keys
	maxBackends = 20
	maxRounds   = 100
	maxAttempts = 3
	maxSeconds  = 7 * 24 * 60 * 60
	maxTokens   = 1e12
	maxCostUSD  = 1e6
)

var jobFields = fields[proto.Job]{
	"schema_version": func(v value, _ *proto.Job) { v.checkVersion("the job", proto.JobSchemaVersion) },
	"task_id": func(v value, j *proto.Job) {
		j.TaskID = v.id(taskID, "letters, digits, '.', '_' and '-', starting with a letter or digit")
	},
	"job_id":         func(v value, j *proto.Job) { j.JobID = v.id(jobID, "letters, digits, '_' and '-'") },
	"title":          func(v value, j *proto.Job) { j.Title = title(v.text(MaxBytes)) },
	"commit_message": func(v value, j *proto.Job) { j.CommitMessage = v.text(maxMessage) },
	"prompt":         func(v value, j *proto.Job) { j.Prompt = v.text(MaxBytes) },
	"model_role": func(v value, j *proto.Job) {
		j.Role = oneOf(v, proto.RoleChange, proto.RoleTests, proto.RoleBlindTests, proto.RoleReview, proto.RolePlan)
	},

	"cwd":           func(v value, j *proto.Job) { j.Cwd = v.line(maxPath) },
	"repo":          func(v value, j *proto.Job) { j.Repo = v.repo() },
	"branch":        func(v value, j *proto.Job) { j.Branch = v.branch() },
	"target_branch": func(v value, j *proto.Job) { j.TargetBranch = v.branch() },
	"base_patches":  func(v value, j *proto.Job) { j.BasePatches = v.list(maxPatches, value.text, MaxBytes) },
	"patch":         func(v value, j *proto.Job) { j.Patch = v.text(MaxBytes) },
	"new_tests":     func(v value, j *proto.Job) { j.NewTests = v.text(MaxBytes) },

	"allowlist":   func(v value, j *proto.Job) { j.Allowlist = v.patterns() },
	"never_write": func(v value, j *proto.Job) { j.NeverWrite = v.patterns() },
	"edits": func(v value, j *proto.Job) {
		j.Edits = oneOf(v, proto.EditsRequired, proto.EditsOptional, proto.EditsNone)
	},
	"hidden":        func(v value, j *proto.Job) { j.Hidden = v.patterns() },
	"may_be_absent": func(v value, j *proto.Job) { j.MayBeAbsent = v.patterns() },
	"read_context":  func(v value, j *proto.Job) { j.ReadContext = v.excerpts() },

	"definition_of_done":   func(v value, j *proto.Job) { j.DefinitionOfDone = v.definitionOfDone() },
	"baseline":             func(v value, j *proto.Job) { j.Baseline = oneOf(v, proto.BaselineRed, proto.BaselineAny) },
	"regression_check":     func(v value, j *proto.Job) { j.RegressionCheck = v.regressionCheck() },
	"blind_tests":          func(v value, j *proto.Job) { j.BlindTests = v.blindTests() },
	"blind_gate":           func(v value, j *proto.Job) { j.BlindGate = oneOf(v, proto.AfterApply, proto.BeforeApply) },
	"blind_attempts":       func(v value, j *proto.Job) { j.BlindAttempts = int(v.count(maxAttempts)) },
	"allow_no_blind_tests": func(v value, j *proto.Job) { j.AllowNoBlindTests = v.isTrue() },
	"strength":             func(v value, j *proto.Job) { j.Strength = v.isTrue() },
	"not_proved":           func(v value, j *proto.Job) { j.NotProved = v.isTrue() },

	"apply_to_source":     func(v value, j *proto.Job) { j.ApplyToSource = v.isTrue() },
	"commit_on_success":   func(v value, j *proto.Job) { j.CommitOnSuccess = v.flag() },
	"rollback_on_failure": func(v value, j *proto.Job) { j.RollbackOnFailure = v.flag() },
	"pull_request":        func(v value, j *proto.Job) { j.PullRequest = v.pullRequest() },

	"setup":   func(v value, j *proto.Job) { j.Setup = v.text(maxCommand) },
	"format":  func(v value, j *proto.Job) { j.Format = v.optionalCommand() },
	"network": func(v value, j *proto.Job) { j.Network = v.network() },
	"env":     func(v value, j *proto.Job) { j.Env = v.env() },

	"backend":          func(v value, j *proto.Job) { j.Backend = v.line(maxName) },
	"escalation_chain": func(v value, j *proto.Job) { j.EscalationChain = v.list(maxBackends, value.line, maxName) },
	"max_rounds":       func(v value, j *proto.Job) { j.MaxRounds = int(v.count(maxRounds)) },
	"timeout_seconds":  func(v value, j *proto.Job) { j.TimeoutSeconds = int(v.count(maxSeconds)) },
	"max_tokens":       func(v value, j *proto.Job) { j.MaxTokens = v.count(maxTokens) },
	"max_cost_usd":     func(v value, j *proto.Job) { j.MaxCostUSD = v.dollars() },

	"drafting":   func(v value, j *proto.Job) { j.Drafting = v.drafting() },
	"plan_rules": func(v value, j *proto.Job) { j.PlanRules = v.planRules() },
	"retry_from": func(v value, j *proto.Job) { j.Retry = v.retry() },

	"output_dir": func(v value, j *proto.Job) { j.OutputDir = v.line(maxPath) },
	"metadata":   func(v value, j *proto.Job) { j.Metadata = v.metadata() },

	"dirty_worktree_policy": nil, "mode": nil, "runner": nil, "lang": nil, "$schema": nil,
	"command": nil, // marks a task for another runner
}

// crossCheck reports what is wrong only in combination.
func (f *File) crossCheck() {
	at := func(field string) value { return value{f: f, node: &yaml.Node{Line: f.Line(field)}, field: field} }
	if f.Has("cwd") && f.Has("repo") {
		at("repo").fail("both cwd and repo are given", "keep cwd for a checkout on this host, or repo for a URL or a bare repository")
	}
	if f.Has("command") && f.Has("prompt") {
		at("command").warnIgnored("command", "definition_of_done.command")
	}
}

// noteBlanks tells a command that was given as empty text from one that is absent.
func (f *File) noteBlanks() {
	for field, command := range map[string]*string{"setup": &f.Job.Setup, "format": &f.Job.Format} {
		if node := document.Get(f.root, field); node != nil && isEmpty(node) {
			*command = proto.NoCommand
		}
	}
}

func fillDefaults(j *proto.Job) {
	if j.Title == "" {
		firstLine, _, _ := strings.Cut(strings.TrimSpace(j.Prompt), "\n")
		j.Title = title(firstLine)
	}
	j.CommitMessage = cmp.Or(j.CommitMessage, j.Title)
	if j.Role == proto.RoleChange { // results and listings name only the other roles
		j.Role = ""
	}
	if j.Role.WritesTests() && len(j.Allowlist) == 0 {
		j.Allowlist = testfile.Globs()
	}
	if j.Role == proto.RolePlan {
		j.Edits = proto.EditsNone
	}
	if j.Edits == proto.EditsNone {
		j.Allowlist = nil
	}
	if j.Edits == proto.EditsNone || j.Edits == proto.EditsOptional || j.NotProved {
		j.Baseline = cmp.Or(j.Baseline, proto.BaselineAny)
	}
	if j.PullRequest != nil && !j.Role.Drafts() {
		j.ApplyToSource = true
	}
	j.Baseline = cmp.Or(j.Baseline, proto.BaselineRed)
	j.BlindGate = cmp.Or(j.BlindGate, proto.AfterApply)
	j.BlindAttempts = cmp.Or(j.BlindAttempts, 1)
	j.CommitOnSuccess = cmp.Or(j.CommitOnSuccess, new(j.ApplyToSource))
	j.RollbackOnFailure = cmp.Or(j.RollbackOnFailure, new(true))
	j.Network = cmp.Or(j.Network, proto.NetworkNone)
	j.MaxRounds = cmp.Or(j.MaxRounds, 5)
	j.TimeoutSeconds = cmp.Or(j.TimeoutSeconds, 1800)
}

// title makes one bounded line of any text.
func title(s string) string {
	runes := []rune(text.OneLine(text.StripANSI(s)))
	if len(runes) > maxTitle {
		return strings.TrimSpace(string(runes[:maxTitle-1])) + "…"
	}
	return string(runes)
}
