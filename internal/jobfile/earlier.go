package jobfile

import (
	"encoding/json"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/proto"
)

// This file reads what a job takes over from earlier ones.

const (
	maxWarnings     = 100
	maxRetryPatches = 2
)

var draftingFields = fields[proto.Drafting]{
	"usage":    func(v value, d *proto.Drafting) { d.Usage = v.usage() },
	"warnings": func(v value, d *proto.Drafting) { d.Warnings = v.list(maxWarnings, value.text, maxPath) },
}

func (v value) drafting() *proto.Drafting {
	if !v.isMap(maxEntries, "write usage and warnings below it, or leave it out") {
		return nil
	}
	var drafting proto.Drafting
	readFields(v, &drafting, draftingFields)
	return &drafting
}

func (v value) usage() proto.Usage {
	var u proto.Usage
	text, err := document.JSON(v.node)
	if err == nil {
		err = json.Unmarshal(text, &u)
	}
	least := min(int64(u.Calls), u.InputTokens, u.OutputTokens, u.CacheReadTokens, u.CacheWriteTokens, u.TotalTokens)
	if err != nil || least < 0 || u.CostUSD < 0 {
		v.fail("it is not a result's usage", "copy that of the job that drafted this one, or leave it out")
		return proto.Usage{}
	}
	return u
}

var commitHash = lazyregexp.New(`^[0-9a-f]{40}$`)

var retryFields = fields[proto.Retry]{
	"of":       func(v value, r *proto.Retry) { r.Of = v.id(jobID, "letters, digits, '_' and '-'") },
	"feedback": func(v value, r *proto.Retry) { r.Feedback = v.text(MaxBytes) },
	"passed":   func(v value, r *proto.Retry) { r.Passed = v.isTrue() },
	"commit":   func(v value, r *proto.Retry) { r.Commit = v.commit() },
	"patches":  func(v value, r *proto.Retry) { r.Patches = v.list(maxRetryPatches, value.text, MaxBytes) },

	"fixed_tests": func(v value, r *proto.Retry) { r.Fixed = v.list(maxEntries, value.text, maxMessage) },
}

func (v value) retry() *proto.Retry {
	const fix = "name the earlier job under of, or let `code-runner retry` write the job"
	if !v.isMap(maxEntries, fix) {
		return nil
	}
	var retry proto.Retry
	readFields(v, &retry, retryFields)
	if retry.Of == "" && !v.f.Invalid(v.field) {
		v.fail("it names no job", fix)
	}
	return &retry
}

func (v value) commit() string {
	if !commitHash.MatchString(v.node.Value) {
		v.fail(v.quoted()+" is not a commit's hash", "give all of its 40 digits")
		return ""
	}
	return v.node.Value
}

var planRulesFields = fields[proto.PlanRules]{
	"must_read":   func(v value, r *proto.PlanRules) { r.MustRead = v.isTrue() },
	"known_tasks": func(v value, r *proto.PlanRules) { r.KnownTasks = v.list(maxKnownTasks, value.line, maxName) },
}

// maxKnownTasks is as many as a plan may have.
const maxKnownTasks = 10_000

func (v value) planRules() *proto.PlanRules {
	if !v.isMap(maxEntries, "write must_read and known_tasks below it, or leave it out") {
		return nil
	}
	var rules proto.PlanRules
	readFields(v, &rules, planRulesFields)
	return &rules
}
