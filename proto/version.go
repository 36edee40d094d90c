package proto

import "slices"

// JobSchemaVersion is the newest schema_version of a job that this release reads.
const JobSchemaVersion = 2

// RequiredVersion returns the schema_version to send with the job. A worker passes over
// a field that it does not know but refuses a higher version, so this keeps an older
// worker from landing a change without a check that the job asks for.
func (j Job) RequiredVersion() int {
	newChecks := j.DefinitionOfDone != nil && j.DefinitionOfDone.isNew() ||
		slices.ContainsFunc(j.BlindTests, func(test BlindTest) bool { return test.isNew() })
	drafted := j.Role.Drafts() || j.NewTests != "" || len(j.NeverWrite) > 0 || j.NotProved || j.Drafting != nil || j.Retry != nil
	formats := j.Format != "" && j.Format != NoCommand
	if newChecks || drafted || formats || j.RegressionCheck != nil || j.Network == NetworkDependencies || j.Strength || j.PullRequest != nil {
		return 2
	}
	return 1
}

// isNew reports whether the check uses a field that version 1 lacks.
func (c Check) isNew() bool { return c.Repeat != 0 || c.Origin != "" }
