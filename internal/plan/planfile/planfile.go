// Package planfile reads a plan file in whichever format it is written, and turns
// the Markdown formats into the task graph.
package planfile

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/markdown"
	"github.com/coderunner/code-runner/internal/plan/orchestrate"
	"github.com/coderunner/code-runner/internal/recipe"
)

// Options are the flags that shape a plan as it is read.
type Options struct {
	Gate string // the command that a Markdown plan's steps must pass; "" if none was given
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
	path = hostpath.Real(path)
	p := read(path, data, o)
	p.Path = path
	for _, file := range p.DerivedFrom {
		p.Files = append(p.Files, hostpath.From(filepath.Dir(path), file))
	}
	if p.Format == plan.Orchestrate && len(p.Tasks) > 0 && o.Gate != "" {
		p.Findings = append(p.Findings, plan.Warnf(1, "put the command in each definition_of_done, or give --gate to `plan convert` with the Markdown plan",
			"--gate is ignored, as only a Markdown plan takes one"))
	}
	return p, nil
}

var (
	// yamlKey matches what only a YAML or JSON plan, or a job, is likely to hold.
	yamlKey = regexp.MustCompile(`(?m)^["']?(?:tasks|kind|prompt)["']?[ \t]*:|\A\s*(?:\{|` + "```" + `(?:ya?ml|json))`)
	// yamlStart matches a text whose first line, after any comments, is a key.
	yamlStart = regexp.MustCompile(`\A(?:\s*(?:#.*|---)\n)*\s*(?:["']?[a-z_]+["']?:|\{)`)
	// frontMatter matches the YAML above a Markdown text.
	frontMatter = regexp.MustCompile(`\A---[ \t]*\n(?s:.*?)\n---[ \t]*\n\s*[#<*-]`)
)

// read goes by the content. The file's name only decides whose errors are shown
// when the text is in no format.
func read(path string, data []byte, o Options) *plan.Plan {
	text, err := document.Text(data)
	if err != nil {
		return orchestrate.Read(data, recipe.All) // which reports that
	}
	body := frontMatter.ReplaceAllString(text, "#")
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
		return compile(path, source, strings.TrimSpace(o.Gate))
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
