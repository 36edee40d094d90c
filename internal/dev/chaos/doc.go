// Package chaos holds the tests of a fleet under faults. They run the real binary,
// and kill and pause it from outside, while people push to the files that its jobs
// edit. Then they check the fleet's promises from the repository and the results
// stream alone:
//
//   - every accepted job has one outcome;
//   - every person's line, and every passed job's line, is on the branch once;
//   - no failed job's line is, unless the job names it in revert_failed.
//
// `go test` runs the targeted cases, and `make chaos` the long random one.
// Everything listens on loopback.
package chaos
