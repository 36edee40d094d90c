package tasklist

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/text"
)

// maxSpecBytes bounds the design and the requirements together, since a model is told all of both.
const maxSpecBytes = 256 << 10

// Intent is the kind of work, which decides the workflow.
type Intent string

// The intents. Greenfield is made to work first and tested later. The others are done test first.
const (
	Greenfield Intent = "greenfield"
	Trivial    Intent = "trivial"
	Refactor   Intent = "refactor"
	MidSized   Intent = "mid_sized"
	BugFix     Intent = "bug_fix"
)

// Intents lists them all.
var Intents = []Intent{Greenfield, Trivial, Refactor, MidSized, BugFix}

// Spec is the documents of one feature's folder. Only the design must be there.
type Spec struct {
	Name, Title                              string
	Design, Requirements, Research, Progress string
}

var firstHeading = lazyregexp.New(`(?m)^#+[ \t]+(?i:design:[ \t]*)?(.+)`)

// ReadSpec reads a folder's documents as they are saved, committed or not.
func ReadSpec(dir string) (Spec, error) {
	s := Spec{Name: filepath.Base(dir)}
	for _, document := range []struct {
		name    string
		content *string
	}{{"design.md", &s.Design}, {"requirements.md", &s.Requirements}, {"research.md", &s.Research}, {".progress.md", &s.Progress}} {
		content, err := plan.ReadPart(dir, document.name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return s, fmt.Errorf("read %s: %w", filepath.Join(dir, document.name), err)
		}
		*document.content = strings.TrimSpace(content)
	}
	switch {
	case s.Design == "":
		return s, fmt.Errorf("%s is missing or empty: name the folder that has the design, or draft a plan from a goal with `code-runner plan draft`", filepath.Join(dir, "design.md"))
	case len(s.Design)+len(s.Requirements) > maxSpecBytes:
		return s, fmt.Errorf("design.md and requirements.md have over %d KiB together: split the feature into several folders", maxSpecBytes>>10)
	}
	s.Title = s.Name
	if match := firstHeading.FindStringSubmatch(s.Design); match != nil && !strings.EqualFold(strings.TrimSpace(match[1]), "design") {
		s.Title = cmp.Or(text.FitLine(match[1], 100), s.Name)
	}
	return s, nil
}

var (
	// statedIntent matches a field such as "Type: BUG_FIX", or an intent that follows its heading.
	statedIntent = lazyregexp.New(`(?i)\b(?:type|intent|classification)\b[*_ ]*[:|=\n][\W_]*(greenfield|trivial|refactor|mid[_ -]sized|bug[_ -]fix)\b`)
	// intentWord has the words for new work in its first group.
	intentWord = lazyregexp.New(`(?i)\b(?:(new|create|build|from scratch)|fix|extend|refactor|update)\b`)
)

// Intent returns the one that .progress.md states, or else a guess from the design's first words. how says which it is.
func (s Spec) Intent() (intent Intent, how string) {
	if match := statedIntent.FindStringSubmatch(s.Progress); match != nil {
		return Intent(strings.NewReplacer(" ", "_", "-", "_").Replace(strings.ToLower(match[1]))), "as .progress.md says"
	}
	const opening = 500
	match := intentWord.FindStringSubmatch(s.Design[:min(len(s.Design), opening)])
	if match != nil && match[1] != "" {
		return Greenfield, fmt.Sprintf("guessed from %q in the design", match[1])
	}
	return MidSized, "since nothing names one"
}
