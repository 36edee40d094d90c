package planfile

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/markdown"
	"github.com/coderunner/code-runner/internal/recipe"
)

const (
	// maxTaskContext bounds what one task is told besides its own text.
	maxTaskContext = 48 << 10
	// maxPrompts bounds a plan's prompts together, and leaves room for what YAML adds to them.
	maxPrompts = plan.MaxBytes / 2
	// minTaskContext is what a task gets however many others there are.
	minTaskContext = 256
)

// besidePlan names, for each format, the documents in the plan's folder that every task is shown.
var besidePlan = map[plan.Format][]string{
	plan.TasksMD:  {"design.md"},
	plan.Kiro:     {"design.md"},
	plan.SpecKit:  {"spec.md", "plan.md"},
	plan.OpenSpec: {"proposal.md", "design.md"},
}

// background is what the tasks of a plan are told besides their own text. None of
// it belongs in a task's Source, so editing a document repeats no task.
type background struct {
	limit            int // for each task, in bytes
	opening          *reference
	documents        []*reference
	requirements     []recipe.Requirement
	requirementsPath string
}

// readBackground reads the documents beside a plan. One that is absent is left
// out, and one that cannot be read gives a warning.
func readBackground(path string, source *markdown.Plan) (background, []plan.Finding) {
	folder := filepath.Dir(path)
	var findings []plan.Finding
	read := func(name string) string {
		if name == filepath.Base(path) {
			return ""
		}
		content, err := plan.ReadPart(folder, name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			findings = append(findings, plan.Warnf(1, "mend it, or move it out of the plan's folder", "%s cannot be read, so no task is shown it: %v", name, err))
		}
		return content
	}
	shown := folderInRepository(folder)
	b := background{limit: contextLimit(source.Tasks), opening: newReference("", cmp.Or(source.Context, source.Title))}
	if slices.ContainsFunc(source.Tasks, func(t markdown.Task) bool { return len(t.Cites) > 0 }) {
		b.requirements = recipe.Criteria(read("requirements.md"))
		b.requirementsPath = filepath.Join(shown, "requirements.md")
	}
	for _, name := range besidePlan[source.Format] {
		if content := strings.TrimSpace(read(name)); content != "" {
			b.documents = append(b.documents, newReference(filepath.Join(shown, name), content))
		}
	}
	return b, findings
}

// contextLimit shares out the room that the tasks' own texts leave.
func contextLimit(tasks []markdown.Task) int {
	room := maxPrompts
	for _, t := range tasks {
		room -= len(t.Title) + len(t.Body)
	}
	return min(max(room/max(len(tasks), 1), minTaskContext), maxTaskContext)
}

// folderInRepository returns a folder's path from the top of its repository, where
// a job can look for it. It is "" for a folder that is in none.
func folderInRepository(folder string) string {
	below := ""
	for ; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if hostpath.Exists(folder, ".git") {
			return below
		}
		below = filepath.Join(filepath.Base(folder), below)
	}
	return ""
}

// forTask returns the paragraphs that follow a task's own text in its prompt.
func (b background) forTask(t markdown.Task) string {
	words := keywords(paragraphs(t.Title, t.Body, strings.Join(t.Cites, " "), t.Section[:min(len(t.Section), 200)]))
	room := b.limit
	// What is nearest to the task is served first, and may take half of what is left.
	near := func(r *reference) string {
		excerpt := r.excerpt(words, room/2)
		room -= len(excerpt)
		return excerpt
	}
	cited := near(newReference(b.requirementsPath, b.cited(t.Cites)))
	parts := []string{
		section("The part of the plan that this task is in", near(newReference("", t.Section))),
		section("The requirements that this task cites", cited),
	}

	// The rest share alike, and a short text leaves its room to the longer ones.
	shared := append([]*reference{b.opening}, b.documents...)
	excerpts := map[*reference]string{}
	for i, r := range slices.SortedStableFunc(slices.Values(shared), func(a, b *reference) int { return len(a.text) - len(b.text) }) {
		excerpts[r] = r.excerpt(words, room/(len(shared)-i))
		room -= len(excerpts[r])
	}
	parts = append(parts, section("About the whole plan, whose other steps are not yours", excerpts[b.opening]))
	for _, r := range b.documents {
		parts = append(parts, section("From "+r.path+", for reference", excerpts[r]))
	}
	return paragraphs(parts...)
}

// cited quotes the requirements that have one of the ids.
func (b background) cited(ids []string) string {
	var quoted []string
	for _, r := range b.requirements {
		if r.IsAmong(ids) {
			quoted = append(quoted, r.ID+": "+r.Text)
		}
	}
	return paragraphs(quoted...)
}
