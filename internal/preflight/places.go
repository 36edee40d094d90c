package preflight

import (
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/shell"
)

// places returns each absolute path that a word of call i may mean, or nil if
// that is not known. A cd may have been in a subshell, so every folder counts.
func (c *command) places(i int, word string, t Tree) []string {
	word = hostpath.Expand(word)
	if strings.ContainsAny(word, "$`*?{~") {
		return nil
	}
	if path.IsAbs(word) {
		return []string{path.Clean(word)}
	}
	folders := []string{t.cwd()}
	for _, earlier := range c.calls[:i] {
		moves := earlier.Name == "cd" || earlier.Name == "pushd"
		switch {
		case moves && (len(earlier.Args) != 1 || strings.ContainsAny(earlier.Args[0], "$`*?{~") || len(folders) > 16):
			return nil
		case moves && path.IsAbs(earlier.Args[0]):
			folders = append(folders, earlier.Args[0])
		case moves:
			for _, folder := range folders {
				folders = append(folders, path.Join(folder, earlier.Args[0]))
			}
		case earlier.Wrapper && slices.ContainsFunc(earlier.Args, changesFolder):
			return nil
		}
	}
	places := make([]string, len(folders))
	for n, folder := range folders {
		places[len(folders)-1-n] = path.Join(folder, word) // the likeliest first
	}
	return places
}

func changesFolder(option string) bool {
	return option == "-C" || strings.HasPrefix(option, "--chdir") || strings.HasPrefix(option, "--directory")
}

// mayFind reports whether an absolute path could be there when call i runs.
func (c *command) mayFind(i int, place string, t Tree, setup string) bool {
	mayBeMade := setup != "" || namedTwice(c.spec.Command, place) ||
		slices.ContainsFunc(c.calls[:i], func(earlier shell.Call) bool { return !earlier.Wrapper && !inert[earlier.Name] })
	name, inside := hostpath.Below(t.Root, place)
	switch {
	case !inside && onHost(place):
		return t.Sees(place, c.blind != nil) || isScratch(place) || namedTwice(setup+" "+c.spec.Command, place)
	case !inside:
		return mayBeMade
	case c.blind == nil && t.Hidden.Allows(name):
		return !t.isFile(name)
	case c.blind != nil:
		for file := range c.blind.Files {
			if own, _ := t.locate(file); hostpath.Within(own, name) {
				return true
			}
		}
	}
	return mayBeMade || t.has(name) || t.Allow.Allows(name) || t.mayFill(name) || t.behindLink(name)
}

// namedTwice reports whether a script may write a file before it uses it.
func namedTwice(script, file string) bool {
	words := strings.FieldsFunc(script, func(r rune) bool { return strings.ContainsRune(" \t\n/'\"<>=;&|()", r) })
	first := slices.Index(words, path.Base(file))
	return first >= 0 && slices.Contains(words[first+1:], path.Base(file))
}

// mayFill reports whether the task may create a folder by writing inside it.
func (t Tree) mayFill(folder string) bool {
	return slices.ContainsFunc(t.Allow.Roots(), func(root string) bool { return strings.HasPrefix(root, folder+"/") })
}

// behindLink reports whether a path leads through a link or a submodule, which
// the commit's tree does not look into.
func (t Tree) behindLink(name string) bool {
	for parent := path.Dir(name); parent != "."; parent = path.Dir(parent) {
		if t.isFile(parent) {
			return true
		}
	}
	return false
}
