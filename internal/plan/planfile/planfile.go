// Package planfile reads a plan file in whichever format it is written, and turns
// the Markdown formats into the task graph.
package planfile

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/markdown"
	"github.com/coderunner/code-runner/internal/plan/orchestrate"
	"github.com/coderunner/code-runner/internal/recipe"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// Options are what shapes a plan as it is read, beside its text.
type Options struct {
	Gate string // the command that every editing task must pass; "" if none was given
	// Regression is the repository's regression_check, if it has one. With no Gate, it
	// checks the Markdown tasks that have no check of their own.
	Regression *proto.Check
	// TestCommand is what `init` would choose for the project. It is only ever suggested.
	TestCommand string
	// WriteTests has tests written for each code task that has no blind test.
	WriteTests bool
}

// Load reads the plan at path. It fails only if the file cannot be opened: a
// file that is no plan gives a Plan with no tasks, whose Findings say why.
func Load(path string, o Options) (*plan.Plan, error) {
	data, err := document.ReadFile(path, plan.MaxBytes)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return nil, fmt.Errorf("read the plan: %w; check the path, or write a plan with `code-runner plan new`", err)
	}
	return Parse(hostpath.Real(path), data, o), nil
}

// Parse is [Load] for a text that is, or is to be, at an absolute path.
func Parse(path string, data []byte, o Options) *plan.Plan {
	o.Gate = strings.TrimSpace(o.Gate)
	p := read(path, data, o)
	p.Path = path
	for _, file := range p.DerivedFrom {
		p.Files = append(p.Files, hostpath.From(filepath.Dir(path), file))
	}
	if o.WriteTests {
		askForTests(p)
	}
	if p.Format == plan.Orchestrate && o.Gate != "" {
		bindTasks(p, o.Gate)
	}
	return p
}

var (
	// yamlKey matches what only a YAML or JSON plan, or a job, is likely to hold.
	yamlKey = lazyregexp.New(`(?m)^["']?(?:tasks|kind|prompt)["']?[ \t]*:|\A\s*(?:\{|` + "```" + `(?:ya?ml|json))`)
	// yamlStart matches a text whose first line, after any comments, is a key.
	yamlStart = lazyregexp.New(`\A(?:\s*(?:#.*|---)\n)*\s*(?:["']?[a-z_]+["']?:|\{)`)
	// frontMatter matches the YAML above a Markdown text.
	frontMatter = lazyregexp.New(`\A---[ \t]*\n(?s:.*?)\n---[ \t]*\n\s*[#<*-]`)
)

// readFrontMatter takes a Markdown plan's waivers and blockers from there. It passes over one that has neither, which is another tool's.
func readFrontMatter(p *plan.Plan, content string) {
	header, _ := text.FrontMatter(content)
	if !strings.Contains(header, "waivers:") && !strings.Contains(header, "questions_blockers:") {
		return
	}
	root, err := document.Parse([]byte(header), document.Limits{})
	if err != nil {
		p.Findings = append(p.Findings, plan.Unreadable(err))
		return
	}
	orchestrate.ReadBlockersAndWaivers(p, root)
}

// read goes by the content. The file's name only decides whose errors are shown
// when the text is in no format.
func read(path string, data []byte, o Options) *plan.Plan {
	content, err := document.Text(data)
	if err != nil {
		return orchestrate.Read(data, recipe.All) // which reports that
	}
	body := frontMatter.ReplaceAllString(content, "#")
	keyed := yamlKey.MatchString(body)
	named := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
	var asYAML *plan.Plan
	if keyed || named {
		asYAML = orchestrate.Read(data, recipe.All)
		if len(asYAML.Tasks) > 0 || keyed && (named || yamlStart.MatchString(body)) {
			return asYAML
		}
	}
	source, err := markdown.Read(data, filepath.Dir(path))
	if err == nil {
		p := compile(path, source, o)
		keepDigests(p, data, o)
		readFrontMatter(p, content)
		return p
	}
	if asYAML != nil {
		return asYAML
	}
	found := plan.Unreadable(err)
	if errors.Is(err, markdown.ErrUnknownFormat) {
		found = plan.Errorf(1, "write it in one of these; `code-runner plan new` gives an example",
			"the file is in no known plan format: looked for YAML with a list of tasks (orchestrate), %s", markdown.LookedFor)
	}
	return &plan.Plan{Findings: []plan.Finding{found}}
}
