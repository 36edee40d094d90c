package agent

import (
	"testing"

	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
)

func TestRefusedPathsBecomeAPatchThatNeedsApproval(t *testing.T) {
	b := newBench(t, do(scripted.Write("app/[id].txt", "x"), run("echo x >>notes.txt"), scripted.Write("gen/a.txt", "x"),
		tool("edit_file", "path", "test.sh", "old_text", "not in it", "new_text", ""),
		scripted.Write("secret.txt", "x"), scripted.Write("../outside", "x"), scripted.Write(".git/config", "x"), scripted.Write("a.log", "x")))
	b.files["secret.txt"], b.files[".gitignore"] = "hidden", "*.log\n"
	b.job.Allowlist, b.job.Hidden = []string{"words.txt", "!gen/**", "!vendor"}, []string{"secret.txt"}
	c := b.solve(proto.ReasonAllowlistTooNarrow).Correction
	equal(t, string(c.PlanPatch), `{"allowlist":["words.txt","!vendor","app/\\[id\\].txt","gen/a.txt","notes.txt","test.sh"],"job_id":null}`)
	equal(t, []any{c.NeedsApproval, c.RecommendedAction, c.Evidence.DeniedPaths[0]}, []any{true, proto.ActionAmendContract, "app/[id].txt"})
	holds(t, b.script.Request(1), "The allowlist is: words.txt", "Dropped its changes to notes.txt")
}

func TestByProductsAndOneSlipDoNotBlameTheAllowlist(t *testing.T) {
	b := newBench(t, do(run("bash make.sh"), words("a\n"), scripted.Write("notes.txt", "x")), do(run("bash make.sh"), words("b\n")))
	b.files["make.sh"] = "touch cache.bin"
	c := b.solve(proto.ReasonRoundsExhausted).Correction
	equal(t, c.Evidence.DeniedPaths, []string{"notes.txt", "cache.bin"})
	equal(t, c.NeedsApproval, false)
}

func TestACheckThatTimesOutBlamesItsLimit(t *testing.T) {
	b := newBench(t, do(words(solved)))
	b.job.DefinitionOfDone.Command, b.job.DefinitionOfDone.TimeoutSeconds = "sleep 60", 1
	equal(t, b.solve(proto.ReasonRoundsExhausted).Correction.Errors[0].Field, "definition_of_done.timeout_seconds")
}

func TestGivingUp(t *testing.T) {
	b := newBench(t, do(words("one\n"), scripted.Write("notes.txt", "x"), tool("give_up", "reason", "It needs\nnotes.txt."), words(solved)))
	outcome := b.solve(proto.ReasonGaveUp)
	equal(t, story(outcome), "direct:gave_up")
	equal(t, []any{b.script.Requests(), b.read("words.txt")}, []any{1, "one\n"})
	equal(t, outcome.Correction.Rationale, "The model gave up: It needs notes.txt.")
	holds(t, string(outcome.Correction.PlanPatch), "notes.txt")
}

func TestAnUnmetAssertionIsQuotedBesideTheOutput(t *testing.T) {
	b := newBench(t, do(words(solved)))
	b.job.DefinitionOfDone.Assertion = []string{"contains:PASS", "contains:all good"}
	c := b.solve(proto.ReasonAssertionUnmet).Correction
	equal(t, string(c.PlanPatch), `{"definition_of_done":{"assertion":["contains:PASS"]},"job_id":null}`)
	equal(t, []any{c.NeedsApproval, c.Evidence.Expected}, []any{true, "contains:all good"})
	holds(t, c.Evidence.Output, "sample")
}

func TestAModelThatOnlyTalksIsPointedToTheTextFormat(t *testing.T) {
	outcome := newBench(t, scripted.Round{Text: "Write one two three."}).solve(proto.ReasonRoundsExhausted)
	holds(t, outcome.Correction.Errors[0].Fix, "edit_format: text")
	equal(t, outcome.Answer, "Write one two three.")
}
