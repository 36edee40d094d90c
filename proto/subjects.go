package proto

// Subjects is a NATS subject prefix. Its methods name the subjects under it;
// pass "*" for a wildcard.
type Subjects string

// DefaultSubjects is the prefix that workers use unless configured otherwise.
const DefaultSubjects Subjects = "coderunner"

// Tasks carries the jobs of one queue.
func (s Subjects) Tasks(queue string) string { return string(s) + ".tasks." + queue }

// Results carries a job's one [Result], possibly more than once.
func (s Subjects) Results(jobID string) string { return string(s) + ".results." + jobID }

// Corrections carries a job's [CourseCorrection] alone.
func (s Subjects) Corrections(jobID string) string { return string(s) + ".corrections." + jobID }

// Events carries a job's progress, one [Event] a message.
func (s Subjects) Events(jobID string) string { return string(s) + ".events." + jobID }

// Cancel cancels a job when any message is published on it.
func (s Subjects) Cancel(jobID string) string { return string(s) + ".cancel." + jobID }
