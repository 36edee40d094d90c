package recall

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/proto"
)

func store(tb testing.TB, stateDir string, r proto.Result) {
	tb.Helper()
	data, err := json.MarshalIndent(r, "", "  ")
	folder := filepath.Join(stateDir, "results", "job-"+r.TaskID)
	if err == nil {
		err = os.MkdirAll(folder, 0o700)
	}
	for _, suffix := range []string{"events.jsonl", "patch", "transcript.jsonl", "result.json"} {
		if err == nil {
			err = os.WriteFile(filepath.Join(folder, r.TaskID+"."+suffix), data, 0o600)
		}
	}
	if err != nil {
		tb.Fatal(err)
	}
}

func TestWhatIsRecalled(t *testing.T) {
	repo, state := testenv.NewRepo(t, map[string]string{"a": "a"}), t.TempDir()
	here, head := hostpath.Real(repo.Dir), repo.Git("rev-parse", "HEAD")
	passed := func(id, title, source, base string, paths ...string) proto.Result {
		return proto.Result{TaskID: id, Title: title, Source: source, SourceHeadBefore: base, Status: proto.StatusPass, ChangedPaths: paths}
	}
	tests := passed("tests", "Expire entries", here, head, "test_cache.py")
	tests.Role = proto.RoleBlindTests
	for _, r := range []proto.Result{
		passed("words", "Count the entries", here, "", "stats.py"),
		passed("path", "Tidy", here, "", "lib/cache.py"),
		passed("older", "Expire sessions", "", head, "session.py"),
		passed("unrelated", "Paint the shed", here, head, "shed.py"),
		passed("other-checkout", "Expire entries", "/elsewhere", head, "lib/cache.py"),
		passed("other-history", "Expire entries", "https://example.com/x.git", strings.Repeat("1", 40), "lib/cache.py"),
		passed("no-change", "Expire entries", here, head),
		tests,
		{TaskID: "blind", Title: "Expire old entries", Source: here, Status: proto.StatusFail, Reason: proto.ReasonBlindTestsFailed, Error: "failed blind-leap-year"},
		{TaskID: "outage", Title: "Expire entries", Source: here, Status: proto.StatusError},
	} {
		store(t, state, r)
	}
	if err := os.WriteFile(filepath.Join(state, "results", "job-unrelated", "unrelated.result.json"), []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}

	m, err := Load(t.Context(), state, repo.Dir)
	if err != nil {
		t.Fatal(err)
	}
	lines := m.About("Expire the entries of `lib/cache.py`.", nil)
	var ids []string
	for _, line := range lines {
		ids = append(ids, strings.TrimSuffix(strings.Fields(line)[1], ","))
	}
	if len(ids) != 4 || !cmp.Equal(ids[:2], []string{"path", "blind"}) || !strings.Contains(fmt.Sprint(ids), "older") || !strings.Contains(fmt.Sprint(ids), "words") {
		t.Errorf("recalled %q", lines)
	}
	if all := strings.Join(lines, "\n"); strings.Contains(all, "leap-year") || !strings.Contains(all, "failed with blind_tests_failed") {
		t.Errorf("recalled %s", all)
	}
}

// BenchmarkRecall reads and ranks 10,000 results of three rounds each. A tenth name no source, so that git is asked about them.
func BenchmarkRecall(b *testing.B) {
	repo, state := testenv.NewRepo(b, map[string]string{"a": "a"}), b.TempDir()
	round := proto.Round{StdoutTail: strings.Repeat("a line of output\n", 50), ChangedPaths: []string{"lib/cache.py"}}
	for i := range 10_000 {
		r := proto.Result{
			TaskID: fmt.Sprint(i), Title: fmt.Sprintf("Expire the entries of table%d", i%500), Status: proto.StatusPass, SourceHeadBefore: fmt.Sprintf("%040x", i),
			ChangedPaths: []string{fmt.Sprintf("lib/part%d.py", i%300), "lib/cache.py"}, RoundDetails: []proto.Round{round, round, round},
		}
		if i%10 > 0 {
			r.Source = hostpath.Real(repo.Dir)
		}
		store(b, state, r)
	}
	for b.Loop() {
		m, err := Load(b.Context(), state, repo.Dir)
		if err != nil || m.Len() != 9000 || len(m.About("Expire entries in table7", []string{"lib/cache.py"})) != most {
			b.Fatal(err)
		}
	}
}
