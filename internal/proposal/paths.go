package proposal

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/repofile"
	"github.com/coderunner/code-runner/internal/text"
)

// Repository is the commit that a proposal is for. Unless a field says otherwise, paths start at its root.
type Repository struct {
	Dir       string // the job's folder
	Protected *allowlist.List
	IsLink    func(name string) bool
	// Files and HasRead have their paths from Dir.
	Files   []string
	HasRead func(name string) bool
}

// pathFaults says which of a task's files no model's plan may name.
func (r Repository) pathFaults(files []string) (faults []string) {
	automation, _ := allowlist.New("", repofile.Automation()) // they are ours, and so valid
	for _, entry := range files {
		name := path.Join(r.Dir, entry)
		_, err := allowlist.New(r.Dir, []string{entry})
		var why string
		switch {
		case path.IsAbs(entry) || strings.HasPrefix(entry, "~") || name == ".." || strings.HasPrefix(name, "../"):
			why = "is outside the repository. Give paths from the working directory"
		case !isVisibleLine(entry) || strings.ContainsAny(entry, "`") || strings.HasPrefix(entry, "!"):
			why = "is not a plain path"
		case err != nil:
			why = fmt.Sprintf("cannot be written: %v", err)
		case slices.Contains(strings.Split(strings.ToLower(name), "/"), ".git") || r.Protected.Allows(name):
			why = "is protected, so no task may write it"
		case automation.Allows(name):
			why = "is run by CI or a git hook, outside any sandbox. Leave it to a person, and say so in a question"
		case r.leadsThroughLink(name):
			why = "leads through a link, which may point outside the repository. Name the file itself"
		default:
			continue
		}
		faults = append(faults, fmt.Sprintf("%.200q %s", entry, why))
	}
	return faults
}

func (r Repository) leadsThroughLink(name string) bool {
	for ; name != "."; name = path.Dir(name) {
		if r.IsLink(name) {
			return true
		}
	}
	return false
}

// unread lists the existing files that some entries cover, and that the model has not seen.
func (r Repository) unread(entries []string) (names []string) {
	const enough = 50
	list, err := allowlist.New(r.Dir, entries)
	if err != nil { // there are none
		return nil
	}
	for _, name := range r.Files {
		if len(names) < enough && list.Allows(path.Join(r.Dir, name)) && !r.HasRead(name) {
			names = append(names, name)
		}
	}
	return names
}

func unreadFaults(names []string) []string {
	if len(names) == 0 {
		return nil
	}
	return []string{"it may edit " + text.List(names) + ", which you have not read. Read each such file first, or name only the files that must change"}
}
