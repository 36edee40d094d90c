package proto

import "slices"

// JobSchemaVersion is the newest schema_version of a job that this release reads.
const JobSchemaVersion = 2

// RequiredVersion returns the schema_version to send with the job. A worker passes over
// a field that it does not know but refuses a higher version, so this keeps an older
// worker from landing a change without a check that the job asks for.
func (j Job) RequiredVersion() int {
	repeats := j.DefinitionOfDone != nil && j.DefinitionOfDone.Repeat != 0 ||
		slices.ContainsFunc(j.BlindTests, func(test BlindTest) bool { return test.Repeat != 0 })
	formats := j.Format != "" && j.Format != NoCommand
	if repeats || formats || j.RegressionCheck != nil || j.Network == NetworkDependencies {
		return 2
	}
	return 1
}
