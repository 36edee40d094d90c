package agent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/coderunner/code-runner/internal/agent/loop"
	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
)

// recordBodies puts a proxy before the scripted model. The function gives the requests so far, as they were sent.
func (b *bench) recordBodies() func() []string {
	target, err := url.Parse(b.backend.BaseURL)
	must(b.t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	var mu sync.Mutex
	var bodies []string
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the model refuses a body that is cut short
		mu.Lock()
		bodies = append(bodies, string(body))
		mu.Unlock()
		r.Body = io.NopCloser(bytes.NewReader(body))
		forward.ServeHTTP(w, r)
	}))
	b.t.Cleanup(proxy.Close)
	b.backend.BaseURL = proxy.URL
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return bodies
	}
}

// linesOf returns n lines, each with its own number.
func linesOf(format string, n int) string {
	var lines strings.Builder
	for i := range n {
		fmt.Fprintf(&lines, format+"\n", i+1)
	}
	return lines.String()
}

func TestTheFirstRequestIsLeanAndBeginsEveryLaterOne(t *testing.T) {
	b := newBench(t, do(words("one\n"), tool("list_files")), do(words(solved)))
	for i := range 250 {
		b.files[fmt.Sprintf("testdata/one-of-many/%d", i)] = ""
	}
	for i := range 12 {
		b.files[fmt.Sprintf("src/part%d.go", i)] = linesOf("\tif a[\"%d\"] < b && c {}", 400)
	}
	b.files["AGENTS.md"] = linesOf("Rule %d says \"no\".", 2000)
	b.files["CHANGELOG.md"] = linesOf("Release %d", 9000)
	b.job.Allowlist = []string{"**"}
	b.job.DefinitionOfDone.Command = `for n in $(seq 300); do echo "src/part$((n % 12)).go:$n:1: \"a\" < b"; done; bash test.sh`
	bodies := b.recordBodies()
	b.solve("")

	first := bodies()[0]
	if len(first) > 16_000 {
		t.Errorf("the first request has %d bytes", len(first))
	}
	lacks(t, first, "Release 1")
	rest := b.script.Request(0)
	for _, part := range []string{"Count to three.", "bash test.sh", "src/part1.go:1:1", "src/part1.go (lines 1-", "src/ (12)", "Rule 1 says"} {
		holds(t, rest, part)
		_, rest, _ = strings.Cut(rest, part)
	}

	equal(t, len(bodies()), 4)
	holds(t, bodies()[1], "There are 267 files. These are their folders")
	var before struct{ Tools, Messages json.RawMessage }
	must(t, json.Unmarshal([]byte(first), &before))
	for i, body := range bodies()[1:] {
		var now struct{ Tools, Messages json.RawMessage }
		must(t, json.Unmarshal([]byte(body), &now))
		if !bytes.Equal(now.Tools, before.Tools) || !bytes.HasPrefix(now.Messages, bytes.TrimSuffix(before.Messages, []byte("]"))) {
			t.Errorf("request %d does not begin with the one before it", i+1)
		}
		before = now
	}
}

func TestTheFirstRequestStaysLeanWhenEveryPartIsFull(t *testing.T) {
	for name, line := range map[string]string{"plain": "line %d of many", "markup": `<a b="%d">&</a>`, "controls": "%d\x01\x02\x03"} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, do(words(solved)))
			b.files["AGENTS.md"] = linesOf(line, 2000)
			b.files["page.html"] = linesOf(line, 200)
			b.files["output.txt"] = strings.Repeat("x", 99) + strings.ReplaceAll(linesOf(line, 190), "\n", " ")
			b.job.Allowlist = append(strings.Fields(linesOf("src/a_long_folder/part%d.go", 600)), "words.txt", "page.html", "docs/*.md")
			b.job.Prompt += " See words.txt and page.html:1-200."
			b.job.DefinitionOfDone.Command = "cat output.txt; bash test.sh"
			bodies := b.recordBodies()
			b.solve("")
			if size := len(bodies()[0]); size > 16_000 {
				t.Errorf("the first request has %d bytes", size)
			}
			holds(t, b.script.Request(0), "You may change only: words.txt, page.html, docs/*.md, src/", " more", "AGENTS.md (lines 1-")
		})
	}
}

func TestNothingHiddenOrIgnoredIsShownUnasked(t *testing.T) {
	b := newBench(t, do(words(solved)))
	outside := filepath.Join(t.TempDir(), "outside.txt")
	must(t, os.WriteFile(outside, []byte("canary outside\n"), 0o600))
	b.folder = "app"
	b.files = map[string]string{
		".gitignore": "local.*\n", "app/words.txt": "zero\n", "app/test.sh": checkScript, "app/keys.pem": "canary key\n",
		"app/blind/test_canary.py": "def count_words():\n    return 'canary'\n", "app/blind/AGENTS.md": "canary guide\n",
		"docs/[rules].md": "A linked rule.\n", "app/[id]/page.txt": "A page.\n",
	}
	b.arrange = func(repo *testenv.Repo) {
		repo.Write("local.py", "canary ignored\n")
		for link, target := range map[string]string{
			"AGENTS.md": "docs/[rules].md", "CLAUDE.md": "local.py", "app/AGENTS.md": "blind/AGENTS.md", "app/CLAUDE.md": outside,
			"app/a.py": "blind/test_canary.py", "app/b.py": "../local.py", "app/c.py": "keys.pem", "app/d.py": outside,
		} {
			must(t, os.Symlink(target, filepath.Join(repo.Dir, link)))
		}
		repo.Git("add", ".")
		repo.Git("commit", "-m", "Add links")
	}
	b.carry = []string{"../local.py"}
	b.job.Allowlist = []string{"**"}
	b.job.Hidden = []string{"blind"}
	b.job.ReadContext = []proto.Excerpt{{Path: "a.py"}, {Path: "b.py"}, {Path: "d.py"}}
	b.job.Prompt += " Use count_words, a.py, b.py, c.py, d.py, keys.pem, ../local.py:1 and [id]/page.txt."
	b.solve("")
	equal(t, b.read("b.py"), "canary ignored\n")
	holds(t, b.script.Seen(), "A linked rule.", "A page.", "# Map")
	lacks(t, b.script.Seen(), "canary", "blind")
}

func TestAnExcerptCannotReplaceItsFile(t *testing.T) {
	long := linesOf("line %d of a long file", 2000)
	const snippet = "line 900 of a long file\none two three\n"
	for format, rounds := range map[string][]scripted.Round{
		config.EditTools: {
			{Calls: []scripted.Call{words(snippet), scripted.Write("./alias.txt", snippet)}, More: true},
			do(tool("edit_file", "path", "words.txt", "old_text", "line 901 of a long file\n", "new_text", solved)),
		},
		config.EditText: {
			{Text: "words.txt\n```\n" + snippet + "```"},
			{Text: "words.txt\n<<<<<<< SEARCH\nline 901 of a long file\n=======\n" + solved + ">>>>>>> REPLACE"},
		},
	} {
		t.Run(format, func(t *testing.T) {
			b := newBench(t, rounds...)
			b.backend.EditFormat = format
			b.files["words.txt"] = long
			b.arrange = func(repo *testenv.Repo) {
				must(t, os.Symlink("words.txt", filepath.Join(repo.Dir, "alias.txt")))
				repo.Git("add", ".")
				repo.Git("commit", "-m", "Add a link")
			}
			b.job.Prompt += " See words.txt:901."
			b.solve("")
			holds(t, b.script.Request(0), "line 901 of a long file", "only that part of the file is shown")
			holds(t, b.script.Request(1), "that you have not seen")
			equal(t, strings.Contains(b.script.Request(0), "Reply with a SEARCH/REPLACE block"), format == config.EditText)
			equal(t, b.read("words.txt"), strings.Replace(long, "line 901 of a long file\n", solved, 1))
		})
	}
}

func TestTheSandboxIsDescribedAsItIs(t *testing.T) {
	for want, facts := range map[string]sandboxFacts{
		"have no network, and no sudo":       {Isolated: true},
		"have no network but localhost:5432": {Isolated: true, Services: []string{"localhost:5432"}},
		"have the network, but no sudo":      {Isolated: true, Online: true},
		"outlast your turn":                  {Isolated: true, OneCommand: true},
		"on the host, with no sandbox":       {},
	} {
		got := render("sandbox.txt", facts)
		holds(t, got, want, "HEAD is the base")
		equal(t, strings.Contains(got, "no network"), facts.Isolated && !facts.Online)
	}
}

func TestOnlyAFailureThatChangedIsPrintedAgain(t *testing.T) {
	seen := failure{Output: "--- FAIL: TestAdd (0.01s)\ngot 1.5\nFAIL\tcalc\t0.12s"}
	for output, same := range map[string]bool{
		"--- FAIL: TestAdd (0.30s)\ngot 1.5\nFAIL\tcalc\t0.45s": true,
		"--- FAIL: TestAdd (0.01s)\ngot 2.5\nFAIL\tcalc\t0.12s": false,
	} {
		equal(t, failure{Output: output}.printsAs(seen), same)
	}
}

func TestAFreshConversationOpensWithTheSameBytes(t *testing.T) {
	b := newBench(t)
	for i := range 40 {
		b.files[fmt.Sprintf("area%d/count.py", i)] = "def count_up():\n    return 3\n"
	}
	b.job.Prompt += " Use count_up."
	b.job.Network = proto.NetworkAll
	b.prepare()
	c := newChange(b.agent.options, Goal{Task: b.task, Baseline: b.baseline}, b.agent.loop.Transcript)
	situation := loop.Situation{Strategy: "direct", Room: loop.MaxRoom}
	first := c.openingPrompt(situation)
	lacks(t, first, "no network")
	for range 5 {
		equal(t, c.openingPrompt(situation), first)
	}
}
