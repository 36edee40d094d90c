package chaos

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/proto"
)

// history is what git says happened. It goes by the files that commits add and
// delete, so it takes no commit message on trust.
type history struct {
	standing map[string][]string // by job, the commits that no later one undid
	reverts  int
	dropped  []string // commits that were once on the branch, and are not now
}

func (r *remote) history() history {
	h, onBranch, commit := history{standing: map[string][]string{}}, map[string]bool{}, ""
	for line := range strings.Lines(r.Git("log", "--reverse", "--format=%H", "--name-status", "--no-renames", "main")) {
		change, file, isChange := strings.Cut(strings.TrimSpace(line), "\t")
		id, isWork := strings.CutPrefix(file, "work/")
		switch {
		case !isChange && change != "":
			commit, onBranch[change] = change, true
		case isWork && change == "D":
			h.standing[id] = nil
			h.reverts++
		case isWork:
			h.standing[id] = append(h.standing[id], commit)
		case isChange && change != "A":
			h.dropped = append(h.dropped, "the file "+file)
		}
	}
	for _, hash := range slices.Concat(r.outside, strings.Fields(r.Git("log", "--walk-reflogs", "--format=%H", "main"))) {
		if !onBranch[hash] {
			h.dropped = append(h.dropped, hash)
		}
	}
	// A second commit of the same change would be empty, and shows only by its trailer.
	tree := ""
	for line := range strings.Lines(r.Git("log", "--format=%H %T %(trailers:key=Code-Runner-Job,valueonly,separator=%x2C)", "--reverse", "main")) {
		if words := strings.Fields(line); len(words) == 3 && words[1] == tree {
			h.standing[words[2]] = append(h.standing[words[2]], words[0])
		} else {
			tree = words[1]
		}
	}
	return h
}

// tally is the verdict on the promises.
type tally struct {
	lost, doubled, unverified int
	breaches                  []string
	endings                   map[string]int // "pass", or the reason
	republished, reverts      int
}

func (t *tally) breach(count *int, format string, args ...any) {
	*count++
	t.breaches = append(t.breaches, fmt.Sprintf(format, args...))
}

func audit(jobs map[string]bool, outcomes map[string][]string, h history) tally {
	t := tally{endings: map[string]int{}, reverts: h.reverts}
	for _, what := range h.dropped {
		t.breach(&t.lost, "lost: %s is no longer on the branch", what)
	}
	for _, id := range slices.Sorted(maps.Keys(jobs)) {
		var r proto.Result
		published, standing := outcomes[id], h.standing[id]
		if len(published) == 0 || json.Unmarshal([]byte(published[0]), &r) != nil {
			t.breach(&t.lost, "lost: job %s has no outcome", id)
		} else {
			t.endings[cmp.Or(string(r.Reason), string(r.Status))]++
			t.republished += len(published) - 1
		}
		if distinct := slices.Compact(slices.Clone(published)); len(distinct) > 1 || len(standing) > 1 {
			t.breach(&t.doubled, "doubled: job %s has the outcomes %v and the commits %v", id, distinct, standing)
		}
		passed := r.Status == proto.StatusPass
		if passed && !slices.Contains(standing, r.SourceCommit) {
			t.breach(&t.lost, "lost: job %s passed, but its commit %s does not stand (%v do)", id, r.SourceCommit, standing)
		}
		for _, commit := range standing {
			verified := passed && jobs[id] && r.BlindTests.Passed == 1
			named := r.Reason == proto.ReasonRevertFailed && r.CourseCorrection.Evidence.Commit == commit
			if !verified && !named {
				t.breach(&t.unverified, "unverified: commit %s stands, but job %s ended as %s %s: %s", commit, id, r.Status, r.Reason, r.Error)
			}
		}
	}
	return t
}

// An audit that cannot fail would make every other test here worthless.
func TestTheAuditSeesEachBreach(t *testing.T) {
	r := newRemote(t)
	clone := r.Clone()
	commit := func(id string) string { return clone.Commit(map[string]string{"work/" + id: "text\n"}) }
	pass := func(hash string) string {
		return fmt.Sprintf(`{"status": "pass", "source_commit": %q, "blind_tests": {"passed": 1}}`, hash)
	}
	const fail = `{"status": "fail", "reason": "blind_tests_failed"}`
	outcomes := map[string][]string{
		"kept": {pass(commit("kept"))}, "undone": {pass(commit("undone"))}, "two-commits": {pass(commit("two-commits"))},
		"wrongly-passed": {pass(commit("wrongly-passed"))}, "two-outcomes": {fail, `{"status": "cancelled"}`}, "left": {fail}, "reverted": {fail, fail},
	}
	commit("left")
	commit("reverted")
	clone.Git("commit", "--allow-empty", "-m", "Again\n\nCode-Runner-Job: two-commits")
	clone.Git("rm", "work/undone", "work/reverted")
	clone.Git("commit", "-m", "Revert")
	commit("forced-off")
	clone.Git("push", "origin", "main")
	clone.Git("push", "--force", "origin", "main^:main")

	jobs := map[string]bool{"kept": true, "undone": true, "two-commits": true, "unanswered": true, "wrongly-passed": false, "two-outcomes": false, "left": false, "reverted": false}
	if got := audit(jobs, outcomes, r.history()); got.lost != 3 || got.doubled != 2 || got.unverified != 2 {
		t.Errorf("want 3 lost, 2 doubled and 2 unverified; got\n%s", strings.Join(got.breaches, "\n"))
	}
}
