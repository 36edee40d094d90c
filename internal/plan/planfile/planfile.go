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
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/markdown"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/recipe"
)

// Options are the flags that shape a plan as it is read.
type Options struct {
	Gate string // the command that a Markdown plan's steps must pass; "" if none was given
}

// Recipes are those that a YAML plan may name.
var Recipes = recipe.All

// Load reads the plan at path. It fails only if the file cannot be opened: a
// file that is no plan gives a Plan with no tasks, whose Problems say why.
func Load(path string, o Options) (*plan.Plan, error) {
	data, err := document.ReadFile(path, plan.MaxBytes)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return nil, fmt.Errorf("read the plan: %w; check the path, or write a plan with `code-runner plan new`", err)
	}
	if real, err := filepath.EvalSymlinks(path); err == nil {
		path = real
	}
	p := read(path, data, o)
	p.Path = path
	for _, file := range p.DerivedFrom {
		if !filepath.IsAbs(file) {
			file = filepath.Join(filepath.Dir(path), file)
		}
		p.Files = append(p.Files, file)
	}
	if p.Format == plan.Orchestrate && len(p.Tasks) > 0 && o.Gate != "" {
		p.Problems = append(p.Problems, plan.Problem{Line: 1, Warning: true, Message: "--gate is ignored, as only a Markdown plan takes one",
			Fix: "put the command in each definition_of_done, or give --gate to `plan convert` with the Markdown plan"})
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
		return plan.ReadYAML(data, Recipes) // which reports that
	}
	body := frontMatter.ReplaceAllString(text, "#")
	keyed, named := yamlKey.MatchString(body), slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
	var asYAML *plan.Plan
	if keyed || named {
		if asYAML = plan.ReadYAML(data, Recipes); len(asYAML.Tasks) > 0 || keyed && (named || yamlStart.MatchString(body)) {
			return asYAML
		}
	}
	source, err := markdown.Read(data, filepath.Dir(path))
	if err == nil {
		return compile(path, source, strings.TrimSpace(o.Gate))
	}
	if fault, ok := errors.AsType[*problem.Problem](err); ok && asYAML == nil {
		return &plan.Plan{Problems: []plan.Problem{{Line: max(fault.Line, 1), Message: fault.Cause, Fix: fault.Fix}}}
	}
	if asYAML != nil {
		return asYAML
	}
	return &plan.Plan{Problems: []plan.Problem{{
		Line: 1, Message: "the file is in no known plan format: looked for YAML with a list of tasks (orchestrate), " + markdown.LookedFor,
		Fix: "write it in one of these; `code-runner plan new` gives an example",
	}}}
}
