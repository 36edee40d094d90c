package lack

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/hostpath"
)

// leftBySetup returns the lack that an absolute path is, if it lies in what setup left in a temporary folder.
func (s *search) leftBySetup(place string) (Lack, bool) {
	i := slices.IndexFunc(s.Temporary, func(left string) bool { return hostpath.Within(place, left) })
	if i < 0 {
		return Lack{}, false
	}
	return Lack{Kind: Temporary, Subject: s.Temporary[i], Weight: Decisive}, true
}

// searchPaths holds, for the forms that are looked for along a path, the variables that give it.
var searchPaths = map[form][]string{
	asProgram:      {"PATH"},
	asPythonModule: {"PYTHONPATH", "VIRTUAL_ENV", "PYTHONUSERBASE", "CONDA_PREFIX"},
	asNodePackage:  {"NODE_PATH"},
	asRubyFeature:  {"RUBYLIB", "GEM_HOME", "GEM_PATH", "BUNDLE_PATH"},
	asHeader:       {"CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "PERL5LIB"},
}

// onLostPath explains a missing program or module by a search path that leads into what setup
// left in a temporary folder. That is decisive only if the very file was seen there.
func (s *search) onLostPath(c clue) []Lack {
	for _, name := range slices.Sorted(maps.Keys(s.Variables)) {
		if !slices.Contains(searchPaths[c.sign.names], name) {
			continue
		}
		for folder := range strings.SplitSeq(s.Variables[name], ":") {
			if l, found := s.leftBySetup(folder); found {
				l.written = c.subject
				if !slices.Contains(s.Temporary, path.Join(folder, c.subject)) {
					l.Weight = Possible
				}
				return []Lack{l}
			}
		}
	}
	return nil
}
