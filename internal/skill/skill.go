// Package skill finds the SKILL.md files of a repository and of the config's folders. It runs none of them.
package skill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/text"
)

const (
	fileName       = "SKILL.md"
	maxFileBytes   = 1 << 20
	maxDescription = 400
	// maxBriefing bounds the instructions of one task's skills together.
	maxBriefing = 32 << 10
)

// inRepository lists a repository's own folders of skills, from its root.
var inRepository = []string{".agents/skills", ".claude/skills"}

// Skill is a folder with instructions for one kind of work.
type Skill struct {
	Name, Description string
	Instructions      string
	folder            string // its folder's name, by which it can be named too
}

// Set is the skills that a plan can use.
type Set struct {
	Skills []Skill // sorted by name
	// Warnings tell of the files and folders that could not be read.
	Warnings []string
}

// In is [Discover] for the checkout that a folder is in, if any.
func In(ctx context.Context, dir string, more []string) Set {
	root, _ := git.Repo{Dir: dir}.Root(ctx)
	return Discover(root, more)
}

// Discover reads the skills of the checkout at root, which may be "", and then those of some
// more folders. Of two with one name, the first counts.
func Discover(root string, more []string) Set {
	var s Set
	if root != "" {
		for _, folder := range inRepository {
			s.readFolder(filepath.Join(root, folder), hostpath.Real(root))
		}
	}
	for _, folder := range more {
		if !hostpath.Exists(folder) {
			s.Warnings = append(s.Warnings, fmt.Sprintf("the config's skills names %s, which is not there", folder))
		}
		s.readFolder(folder, "")
	}
	slices.SortFunc(s.Skills, func(a, b Skill) int { return cmp.Compare(a.Name, b.Name) })
	return s
}

// readFolder follows no link that leads out of within, unless that is "".
func (s *Set) readFolder(folder, within string) {
	entries, _ := os.ReadDir(folder) // most repositories have no such folder
	for _, entry := range entries {
		file := filepath.Join(folder, entry.Name(), fileName)
		found, err := read(file, within)
		_, taken := s.Find(found.Name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			s.Warnings = append(s.Warnings, fmt.Sprintf("the skill %s is left out: %v", file, err))
		case !taken:
			s.Skills = append(s.Skills, found)
		}
	}
}

func read(file, within string) (Skill, error) {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return Skill{}, fs.ErrNotExist
	}
	// Its text goes to a model, so a repository must not get to choose any file of this host.
	if real := hostpath.Real(file); within != "" && (!hostpath.Within(real, within) || !strings.EqualFold(filepath.Ext(real), ".md")) {
		return Skill{}, errors.New("it is a link to something other than Markdown in the repository; name its folder under skills in the config")
	}
	data, err := document.ReadFile(file, maxFileBytes)
	if err != nil {
		return Skill{}, err
	}
	content, err := document.Text(data)
	if err != nil {
		return Skill{}, err
	}
	folder := filepath.Base(filepath.Dir(file))
	header, body := text.FrontMatter(strings.TrimSpace(content))
	body = strings.TrimSpace(body)
	name, _, _ := strings.Cut(field(header, "name"), " #")
	description := cmp.Or(unquoted(field(header, "description")), firstParagraph(body))
	return Skill{
		Name: cmp.Or(text.FitLine(unquoted(name), 100), folder), Description: text.FitLine(description, maxDescription),
		Instructions: body, folder: folder,
	}, nil
}

// field returns a key's value with the indented lines that go on with it. Front matter is often
// not valid YAML, as when a description has a colon, and the tools that use skills take it all the same.
func field(header, key string) string {
	match := regexp.MustCompile(`(?m)^` + key + `:[ \t]*(?:[>|][-+]?)?(.*(?:\n+[ \t]+.*)*)`).FindStringSubmatch(text.PlainSpaces(header))
	if match == nil {
		return ""
	}
	return text.OneLine(match[1])
}

var quoted = lazyregexp.New(`^["'“‘](.*)["'”’]$`)

func unquoted(value string) string { return quoted.ReplaceAllString(value, "$1") }

func firstParagraph(body string) string {
	for paragraph := range strings.SplitSeq(body, "\n\n") {
		if !strings.HasPrefix(paragraph, "#") {
			return paragraph
		}
	}
	return ""
}

// Find takes a name with or without the slash that a command has.
func (s Set) Find(name string) (Skill, bool) {
	name = strings.TrimPrefix(name, "/")
	i := slices.IndexFunc(s.Skills, func(skill Skill) bool { return skill.Name == name || skill.folder == name })
	if i < 0 {
		return Skill{}, false
	}
	return s.Skills[i], true
}

// Remedy says what to do about a name that is no skill's.
func (s Set) Remedy() string {
	const add = "add NAME/SKILL.md to .agents/skills, or its folder to skills in the config"
	if len(s.Skills) == 0 {
		return add
	}
	var names []string
	for _, skill := range s.Skills {
		names = append(names, skill.Name)
	}
	return "name one of " + text.List(names) + ", or " + add
}

// Briefing returns the instructions of some skills, for a prompt, and those of the names that are no skill's.
func (s Set) Briefing(names []string) (instructions string, unknown []string) {
	var parts []string
	for _, name := range names {
		skill, found := s.Find(name)
		if !found {
			unknown = append(unknown, name)
			continue
		}
		parts = append(parts, "Follow the skill "+skill.Name+":\n"+text.Fenced("markdown", text.Fit(skill.Instructions, maxBriefing/len(names))))
	}
	return strings.Join(parts, "\n\n"), unknown
}
