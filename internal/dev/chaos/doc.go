// Package chaos holds the tests that treat a fleet as its operator's worst day
// does. They run the real binary, kill and pause it from outside, and then check
// the fleet's promises from git history and the results stream alone:
//
//   - every accepted job has one outcome;
//   - a job leaves at most one commit unreverted;
//   - a commit whose blind tests did not pass is reverted, or named in revert_failed;
//   - nobody's commit is lost.
//
// `go test` runs the targeted cases, and `make chaos` the long random one.
// Everything listens on loopback.
package chaos
