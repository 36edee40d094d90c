// Package chaos holds the tests of a fleet under faults. They run the real binary,
// and kill and pause it from outside, while people push to the files that its jobs
// edit. Then they check the fleet's promises from the repository, the streams and
// what the jobs' own checks saw:
//
//   - every accepted job has one outcome;
//   - every person's line, and every passed job's line, is on the branch once;
//   - no failed job's line is, unless the job names it in revert_failed;
//   - every commit that landed had passed its checks on exactly its tree and parent.
//
// `go test` runs the targeted cases, and `make chaos` the long random one.
// Everything listens on loopback.
package chaos
