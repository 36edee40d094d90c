package lack

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/text"
)

// buildFiles are where a project sets the folders in which its tools look for modules and headers.
var buildFiles = strings.Fields("Makefile GNUmakefile CMakeLists.txt conftest.py pytest.ini pyproject.toml setup.cfg tox.ini")

// leadsUp finds the paths that start by leaving a folder.
var leadsUp = lazyregexp.New(`(?:\.\./)+[\w.@+/-]*\w`)

// outside looks for a module or a header in the folders beyond the repository that the
// project names. Those only say where to look: the run missed the file, and the host has it.
func (s *search) outside(c clue, names []string) []Lack {
	const mostFolders = 50
	folders := s.namedFolders()
	for _, folder := range folders[:min(len(folders), mostFolders)] {
		if hostpath.Within(folder, s.Root) {
			continue
		}
		for _, name := range names {
			if _, missed := s.onHost(path.Join(folder, name)); !missed || path.Ext(name) == "" {
				continue
			}
			if l, found := s.onHost(folder); found {
				l.written = c.subject
				return []Lack{l}
			}
		}
	}
	return nil
}

// namedFolders returns the absolute folders that the job, the build files, the files in the
// output and a virtual environment's editable installs lead to.
func (s *search) namedFolders() []string {
	if s.Source.Root == "" {
		return nil
	}
	var folders []string
	add := func(from, content string) {
		for _, name := range leadsUp.FindAllString(content, 20) {
			folders = append(folders, path.Join(from, name), path.Join(s.cwd(), name))
		}
	}
	add(s.cwd(), s.Settings)
	files := slices.Clone(s.namedFiles())
	for _, name := range buildFiles {
		files = append(files, path.Join(s.Source.Dir, name))
	}
	for _, file := range files {
		add(path.Join(s.Root, path.Dir(file)), s.checkoutText(file))
	}
	for _, venv := range []string{".venv", "venv"} {
		for _, list := range hostpath.Glob(filepath.Join(s.cwd(), venv), "lib/python*/site-packages/*.pth") {
			file, _ := hostpath.Below(s.Root, list)
			folders = append(folders, slices.DeleteFunc(strings.Split(s.checkoutText(file), "\n"), func(line string) bool { return !path.IsAbs(line) })...)
		}
	}
	return text.Unique(folders)
}
