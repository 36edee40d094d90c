// Package conformance holds the tests that every journal and every kind of lease
// must pass. Each implementation runs them from its own tests.
package conformance

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/proto"
)

// OpenJournal is one job's journal in the hands of one process.
type OpenJournal struct {
	Journal journal.Journal
	Found   *journal.Entry // what it held when it was opened
	Abandon func()         // lets go of it, as the death of that process would
}

// JournalOpener opens one job's journal as a new process would, without waiting.
// It reports false if another process has it.
type JournalOpener func() (*OpenJournal, bool)

// Journal tests an implementation of [journal.Journal]. newJob makes a job that has never run.
func Journal(t *testing.T, newJob func(t *testing.T, jobID string) JournalOpener) {
	t.Run("the next process finds all of the last entry", func(t *testing.T) {
		open := newJob(t, "whole")
		first := mustOpen(t, open, nil)
		save(t, first, entry("c1", ""))
		save(t, first, entry("c2", journal.Passed))
		first.Abandon()
		mustOpen(t, open, entry("c2", journal.Passed)).Abandon()
		mustOpen(t, open, entry("c2", journal.Passed)).Abandon() // reading did not use it up
	})
	t.Run("an entry replaces the last one and keeps nothing of it", func(t *testing.T) {
		open := newJob(t, "replaced")
		first := mustOpen(t, open, nil)
		save(t, first, entry("c1", journal.Failed))
		first.Abandon()
		second := mustOpen(t, open, entry("c1", journal.Failed))
		bare := &journal.Entry{Version: journal.Version, Result: &proto.Result{}}
		save(t, second, bare)
		second.Abandon()
		mustOpen(t, open, bare).Abandon()
	})
	t.Run("one process has it at a time", func(t *testing.T) {
		open := newJob(t, "held")
		first := mustOpen(t, open, nil)
		defer first.Abandon()
		if _, opened := open(); opened {
			t.Fatal("a second process opened the journal of a live one")
		}
		save(t, first, entry("c1", ""))
	})
	t.Run("a job does not see the journal of one whose id it begins", func(t *testing.T) {
		long := mustOpen(t, newJob(t, "job-10"), nil)
		defer long.Abandon()
		save(t, long, entry("c1", ""))
		mustOpen(t, newJob(t, "job-1"), nil).Abandon()
	})
}

func entry(candidate string, verdict journal.Verdict) *journal.Entry {
	return &journal.Entry{
		Version: journal.Version, Candidate: strings.Repeat(candidate, 20), Verdict: verdict, Attempt: 1,
		Cwd: "/srv/naïve", Repo: "https://example.com/r.git", Branch: "main", OutputDir: "/srv/out",
		Result: &proto.Result{SchemaVersion: proto.SchemaVersion, TaskID: "task", Usage: proto.Usage{Calls: 2, CostUSD: 0.25}},
	}
}

func mustOpen(t *testing.T, open JournalOpener, want *journal.Entry) *OpenJournal {
	t.Helper()
	j, opened := open()
	if !opened {
		t.Fatal("the journal could not be opened, though no process has it")
	}
	if diff := cmp.Diff(want, j.Found); diff != "" {
		t.Errorf("the journal's entry (-want +got):\n%s", diff)
	}
	return j
}

func save(t *testing.T, j *OpenJournal, e *journal.Entry) {
	t.Helper()
	if err := j.Journal.Save(t.Context(), *e); err != nil {
		t.Fatal(err)
	}
}
