// Package drafting is the recipe that writes a task's contract. One ordinary job writes a test
// and sees it fail, another writes blind tests, and their products complete the task's own job.
package drafting

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

const (
	// rounds are those of each role that writes tests.
	rounds = 6
	// blindAttempts lets the change hear a blind test's hint once.
	blindAttempts = 2
)

// The names of the recipe's steps.
const (
	TestsStep      = "tests"
	BlindTestsStep = "blind_tests"
)

// Steps runs the recipe's jobs.
type Steps interface {
	// Job runs a job to its end. name is the same each time that the recipe reaches this step.
	Job(ctx context.Context, name string, job proto.Job) (*proto.Result, error)
	// Artifact returns a file of such a job, even a secret one.
	Artifact(ctx context.Context, result *proto.Result, a artifact.Artifact) ([]byte, error)
}

// Options are what the task's author has said about its contract.
type Options struct {
	Scope        Scope
	NoBlindTests bool
	// NoVisibleTests is for a task that has a check already.
	NoVisibleTests bool
}

// Draft is what the recipe came to.
type Draft struct {
	// Job is the task with its contract, unless Stopped is set.
	Job proto.Job
	// Tests is the result of the job that wrote the visible tests.
	Tests *proto.Result
	// Stopped is the result of a job that did not pass.
	Stopped *proto.Result
}

// Write drafts the contract of a task. An allowlist and blind tests that the task has are
// kept as they are. Its budget covers these jobs and the one that they write.
func Write(ctx context.Context, steps Steps, task proto.Job, o Options) (Draft, error) {
	d := Draft{Job: task}
	if !o.NoVisibleTests {
		tests, err := steps.Job(ctx, TestsStep, writer(task, proto.RoleTests, o.Scope))
		if err != nil || tests.Status != proto.StatusPass {
			return Draft{Stopped: tests}, err
		}
		d.Tests = tests
		d.Job, err = withTests(ctx, steps, task, tests, o.Scope)
		if err != nil {
			return Draft{}, err
		}
		task = after(task, tests)
	}
	if o.NoBlindTests {
		d.Job.AllowNoBlindTests = true
		return d, nil
	}

	// This job is made from the task alone, so its model sees neither those tests nor any change.
	blind, err := steps.Job(ctx, BlindTestsStep, writer(task, proto.RoleBlindTests, o.Scope))
	if err != nil || blind.Status != proto.StatusPass {
		return Draft{Tests: d.Tests, Stopped: blind}, err
	}
	d.Job, err = withBlindTests(ctx, steps, d.Job, blind)
	return d, err
}

// NotProved returns the contract for work that no test can show: no test or CI file may change,
// and the regression check must hold. It calls no model.
func NotProved(task proto.Job, scope Scope) proto.Job {
	job := task
	job.NotProved, job.AllowNoBlindTests = true, true
	job.DefinitionOfDone = &proto.Check{Command: "true"}
	job.Allowlist = scope.Allow
	if len(job.Allowlist) == 0 {
		job.Allowlist = []string{"."}
	}
	job.NeverWrite = scope.NoTestsOrAutomation()
	return job
}

// writer returns the job in which a role writes tests for a task.
func writer(task proto.Job, role proto.Role, scope Scope) proto.Job {
	job := task
	job.Role, job.MaxRounds = role, rounds
	job.JobID, job.OutputDir = "", ""
	job.ApplyToSource, job.CommitOnSuccess, job.Strength = false, nil, false
	job.Allowlist, job.Edits, job.NotProved = nil, "", false
	job.DefinitionOfDone, job.Patch, job.NewTests = nil, "", ""
	job.BlindTests, job.BlindAttempts = nil, 0
	job.NeverWrite = slices.Concat(task.NeverWrite, scope.neverWriteInTests())
	if task.Drafting != nil { // the task's own warnings would come back as the role's
		job.Drafting = &proto.Drafting{Usage: task.Drafting.Usage}
	}
	return job
}

// after returns a job that takes over what an earlier one has spent and noticed.
func after(job proto.Job, earlier *proto.Result) proto.Job {
	var warnings []string
	if job.Drafting != nil {
		warnings = job.Drafting.Warnings
	}
	job.Drafting = &proto.Drafting{Usage: earlier.Usage, Warnings: text.Unique(slices.Concat(warnings, earlier.Warnings))}
	return job
}

func withTests(ctx context.Context, steps Steps, task proto.Job, tests *proto.Result, scope Scope) (proto.Job, error) {
	if tests.Proposal == nil {
		return proto.Job{}, fmt.Errorf("job %s passed, but its result has no proposal: upgrade the worker %s", tests.JobID, tests.Worker)
	}
	patch, err := steps.Artifact(ctx, tests, artifact.Patch)
	if err != nil {
		return proto.Job{}, fmt.Errorf("read the drafted tests: %w", err)
	}
	job := after(task, tests)
	job.NewTests = string(patch)
	job.DefinitionOfDone = &proto.Check{Command: tests.Proposal.Command, Origin: proto.OriginModel}
	if len(task.Allowlist) == 0 {
		job.Allowlist = text.Unique(slices.Concat(tests.Proposal.Allowlist, scope.Allow))
	}
	job.NeverWrite = slices.Concat(task.NeverWrite, scope.NoTestsOrAutomation())
	return job, nil
}

func withBlindTests(ctx context.Context, steps Steps, job proto.Job, blind *proto.Result) (proto.Job, error) {
	data, err := steps.Artifact(ctx, blind, artifact.BlindTest)
	if err != nil {
		return proto.Job{}, fmt.Errorf("read the drafted blind tests: %w", err)
	}
	var test proto.BlindTest
	if json.Unmarshal(data, &test) != nil { // the error could quote them
		return proto.Job{}, fmt.Errorf("the blind tests of job %s are damaged: draft them again", blind.JobID)
	}
	job = after(job, blind)
	job.BlindTests = append(slices.Clip(job.BlindTests), test)
	if test.Hint != "" {
		job.BlindAttempts = max(job.BlindAttempts, blindAttempts)
	}
	return job, nil
}
