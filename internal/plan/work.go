package plan

import (
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/testfile"
	"github.com/coderunner/code-runner/proto"
)

// GateTest starts the name of a blind test that stands for a gate.
const GateTest = "the-gate"

// Worker is a recipe that has a model make a change which tests could judge.
type Worker interface {
	Recipe
	// TakesWholeJob reports whether the task's job may come with new tests, or with a patch to start from.
	TakesWholeJob() bool
}

// TestWriter is a recipe whose task writes tests that then judge it, or later tasks.
type TestWriter interface {
	Recipe
	WritesTests()
}

// MakesChange reports whether the task is there to have a model change files, in rounds that a check judges.
func (t *Task) MakesChange() bool {
	if t.Recipe != nil {
		_, works := t.Recipe.(Worker)
		return works
	}
	return t.Runner == CodeRunner && t.Job.Edits != proto.EditsNone
}

// TakesWholeJob is as for a [Worker], but for any task.
func (t *Task) TakesWholeJob() bool {
	worker, ok := t.Recipe.(Worker)
	return t.MakesChange() && (!ok || worker.TakesWholeJob())
}

// HasBlindTests leaves out a gate, which its model is told of.
func (t *Task) HasBlindTests() bool {
	return slices.ContainsFunc(t.Job.BlindTests, func(test proto.BlindTest) bool { return !strings.HasPrefix(test.Name, GateTest) })
}

// IsCodeTask reports whether the task must change something, and may write more than documents and tests.
func (t *Task) IsCodeTask() bool {
	return t.MakesChange() && t.Job.Edits != proto.EditsOptional && MayHoldCode(t.Job.Allowlist)
}

// LacksTests says which tests write_tests would add: a visible one, which becomes the check, and blind ones.
func (t *Task) LacksTests() (visible, blind bool) {
	visible = t.TakesWholeJob() && t.Job.DefinitionOfDone == nil && t.Job.Edits != proto.EditsOptional
	return visible, t.MakesChange() && !t.HasBlindTests()
}

var (
	documentPath = lazyregexp.New(`(?i)\.(md|mdx|markdown|rst|adoc|txt)$|(^|/)(README|CHANGELOG|CHANGES|NEWS|LICEN[CS]E|NOTICE|AUTHORS)$`)
	buildText    = lazyregexp.New(`(?i)(requirements|constraints)[^/]*\.txt$|CMakeLists\.txt$`)
)

// IsDocument reports whether a path is named as a text for people is.
func IsDocument(name string) bool {
	return documentPath.MatchString(name) && !buildText.MatchString(name)
}

// MayHoldCode reports whether an allowlist is empty, or has an entry that names neither documents nor tests.
func MayHoldCode(allowlist []string) bool {
	return len(allowlist) == 0 || slices.ContainsFunc(allowlist, func(entry string) bool {
		return !strings.HasPrefix(entry, "!") && !IsDocument(entry) && !testfile.Surely(entry)
	})
}
