package lack

import (
	"path"
	"slices"

	gitconfig "github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
)

// SubmoduleOver returns the submodule of a commit that a path from the root is or lies in, or "".
func SubmoduleOver(objects *git.Objects, commit, file string) string {
	if lookUp(objects, commit, ".gitmodules") == (git.Entry{}) {
		return ""
	}
	for ; file != "." && file != "" && file != "/"; file = path.Dir(file) {
		if lookUp(objects, commit, file).Mode == filemode.Submodule {
			return file
		}
	}
	return ""
}

// lookUp returns no entry for what cannot be read, so that nothing is confirmed.
func lookUp(objects *git.Objects, commit, file string) git.Entry {
	top, err := objects.Commit(commit)
	if err != nil {
		return git.Entry{}
	}
	entry, _ := objects.Lookup(top.Tree, file)
	return entry
}

func (s *search) submoduleOver(file string) string { return SubmoduleOver(s.Objects, s.Commit, file) }

// isEmpty reports whether a submodule is not checked out in the source, and so not in the sandbox.
func (s *search) isEmpty(module string) bool {
	return s.Source.Root != "" && !hostpath.Exists(s.Source.Root, module, ".git")
}

// emptySubmodules names the submodules in which a missing module or header may be.
func (s *search) emptySubmodules() (lacks []Lack) {
	listing := lookUp(s.Objects, s.Commit, ".gitmodules")
	if !listing.IsRegular() {
		return nil
	}
	data, err := s.Objects.Blob(listing.Hash)
	modules := gitconfig.NewModules()
	if err != nil || modules.Unmarshal(data) != nil {
		return nil
	}
	var paths []string
	for _, module := range modules.Submodules {
		paths = append(paths, module.Path)
	}
	for _, module := range slices.Sorted(slices.Values(paths)) {
		if s.submoduleOver(module) == module && s.isEmpty(module) {
			lacks = append(lacks, Lack{Kind: Submodule, Subject: module, Weight: Possible})
		}
	}
	return lacks
}
