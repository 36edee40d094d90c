package plan

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/proto"
)

func joined(most int, parts ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 1, most), func(parts []string) string { return strings.Join(parts, "") })
}

var (
	somePattern = joined(5, "a", "b", "ab", "/", "/", ".", "../", " ", "*", "**", "**/", "?", "[ab]", "[!a]", "{a,b}", "{a,}", "{a/b,b*}", `\*`, "!", ",", "}")
	somePath    = joined(4, "a", "a", "b", "ab", "/", "/", ".", "[ab]", "{a,b}", "*", " ")
)

func TestWritersFindsWhatEachAllowlistWould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := &Plan{}
		var scopes []Scope
		var lists []*allowlist.List
		for n := range 70 {
			s := Scope{Task: &Task{ID: strconv.Itoa(n)}, Dir: rapid.SampledFrom([]string{".", "a", "[ab]", "a/b"}).Draw(t, "dir")}
			s.Patterns = rapid.SliceOfN(somePattern, 1, 2).Draw(t, "patterns")
			p.Tasks = append(p.Tasks, s.Task)
			if list, err := allowlist.New(s.Dir, s.Patterns); err == nil {
				scopes = append(scopes, s)
				lists = append(lists, list)
			}
		}
		g := p.Graph()
		writers := g.Writers(scopes)
		for _, name := range rapid.SliceOfN(somePath, 20, 20).Draw(t, "paths") {
			for i, s := range scopes {
				name := path.Clean(name)
				if found := writers.Find("", name, g.SetOf(s.Task)) == s.Task; found != lists[i].Allows(name) {
					t.Fatalf("%q from %s: found is %v for %q", s.Patterns, s.Dir, found, name)
				}
			}
		}
	})
}

// shapes give the allowlist and the dependencies of task n.
var shapes = map[string]func(n int) (allow string, dependsOn []string){
	"leading globs": func(n int) (string, []string) { return fmt.Sprintf("**/m%d_*.py", n), nil },
	"braces":        func(n int) (string, []string) { return fmt.Sprintf("*/{m%d,n%[1]d}.py", n), nil },
	"plain paths":   func(n int) (string, []string) { return fmt.Sprintf("src/m%d.py", n), nil },
	"one chain":     func(n int) (string, []string) { return "src", []string{strconv.Itoa(n - 1)} },
	"two chains":    func(n int) (string, []string) { return fmt.Sprint("src", n%2), []string{strconv.Itoa(n - 2)} },
}

func shapedPlan(shape string, count int) *Plan {
	p := &Plan{MaxConcurrency: 4}
	for n := range count {
		allow, dependsOn := shapes[shape](n)
		p.Tasks = append(p.Tasks, &Task{ID: strconv.Itoa(n), Runner: CodeRunner, DependsOn: dependsOn, Job: proto.Job{Allowlist: []string{allow}}})
	}
	return p
}

func TestALookupTriesFewOfManyPatterns(t *testing.T) {
	for _, shape := range []string{"leading globs", "braces", "plain paths"} {
		p := shapedPlan(shape, 1000)
		var scopes []Scope
		for _, task := range p.Tasks {
			scopes = append(scopes, p.writer(task).Scope)
		}
		index := p.Graph().Writers(scopes).indexes[scopes[0].Source]
		if tried := slices.Collect(index.Candidates(p.writer(p.Tasks[123]).samples[0])); !slices.Contains(tried, 123) || len(tried) > 3 {
			t.Errorf("%s: tried %d patterns, want that of the path and at most two others", shape, len(tried))
		}
	}
}

func BenchmarkOverlap(b *testing.B) {
	for shape := range shapes {
		for _, count := range []int{1000, 10_000} {
			p := shapedPlan(shape, count)
			b.Run(fmt.Sprint(shape, "/", count), func(b *testing.B) {
				for b.Loop() {
					if findings := p.checkOverlap(p.Graph()); len(findings) > 0 {
						b.Fatal(findings[0].Message())
					}
				}
			})
		}
	}
}
