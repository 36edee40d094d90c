// Package proto owns what crosses the wire: the [Job] an orchestrator
// publishes, the [Result], [CourseCorrection] and [Event] it gets back, the NATS
// [Subjects] that carry them, and their JSON Schemas.
//
// Fields are only ever added. A reader must ignore the ones it does not know.
package proto

// SchemaVersion is the version of the result, correction and event formats.
const SchemaVersion = 1
