package lack

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/testfile"
	"github.com/coderunner/code-runner/internal/text"
)

// endings holds, for each form, what may follow a name to make it a file's path.
var endings = map[form][]string{
	asPythonModule: {".py", "/__init__.py", "", ".so"},
	asPythonMember: {".py", "/__init__.py"},
	asNodeModule:   {"", ".js", ".json", ".ts", ".tsx", ".mjs", ".cjs", ".node", "/index.js", "/index.ts"},
	asRustModule:   {".rs", "/mod.rs"},
	asRubyFeature:  {".rb", ".so", ""},
}

// candidates returns the paths that a clue may mean, each from a folder that is not known.
func candidates(c clue) []string {
	name := c.subject
	switch c.sign.names {
	case asPythonModule:
		name = strings.ReplaceAll(name, ".", "/")
	case asPythonMember:
		member, module, _ := strings.Cut(name, " ")
		name = strings.ReplaceAll(module, ".", "/") + "/" + member
	case asNodePackage:
		name = "node_modules/" + name
	case asGoPackage: // some first part of it is the module's name
		var tails []string
		for _, rest, ok := strings.Cut(name, "/"); ok; _, rest, ok = strings.Cut(rest, "/") {
			tails = append(tails, rest)
		}
		return tails
	}
	paths := []string{name}
	if known := endings[c.sign.names]; known != nil {
		paths = nil
		for _, ending := range known {
			paths = append(paths, name+ending)
		}
	}
	return paths
}

// missingFiles confirms a clue that names a file, a module or a test.
func (s *search) missingFiles(ctx context.Context, c clue) []Lack {
	switch c.sign.names {
	case asGoSymbol:
		return s.missingSymbol(ctx, c.subject)
	case asTestName:
		return s.missingTest(ctx, c.subject)
	case asAnyTest:
		return s.missingTests(ctx, c)
	case asProgram:
		return s.onLostPath(c)
	}
	names := candidates(c)
	writable := false
	for _, folder := range s.folders(c.sign.names) {
		for _, name := range names {
			place := hostpath.From(folder, name)
			if c.sign.names == asPythonModule && path.Ext(name) == "" && !holdsPython(place) {
				continue
			}
			if l, found := s.at(ctx, place); found {
				l.written = c.subject
				l.Mendable = l.Mendable || writable || s.allowsNamesake(names) || c.sign.opens && l.Kind != Uncommitted && s.failsInWritableSource()
				return []Lack{l}
			}
			file, inside := hostpath.Below(s.Root, place)
			writable = writable || inside && !s.Present(file) && s.Allow.Allows(file)
		}
	}
	// An include path or a module path can lead anywhere, but what the job may write is simply its work.
	if (c.sign.names == asHeader || c.sign.names == asPythonModule) && !writable && !s.allowsNamesake(names) {
		if lacks := s.outside(c, names); lacks != nil {
			return lacks
		}
		if lacks := s.anywhere(ctx, c, names); lacks != nil {
			return lacks
		}
	}
	if writable {
		return nil
	}
	return s.onLostPath(c)
}

// folders returns the absolute folders from which a relative name may start.
func (s *search) folders(names form) []string {
	folders := []string{s.cwd()}
	for _, file := range s.namedFiles() {
		folders = append(folders, path.Join(s.Root, path.Dir(file)))
	}
	switch names {
	case asNodeModule: // only the importing file's folder counts
		slices.Reverse(folders)
	case asPythonModule, asPythonMember, asHeader, asRubyFeature, asRustModule:
		for _, usual := range []string{"src", "lib", "include"} {
			folders = append(folders, path.Join(s.cwd(), usual))
		}
	}
	return text.Unique(append(folders, s.Root))
}

// failsInWritableSource reports whether the output names a file that the job may write, other than a test.
func (s *search) failsInWritableSource() bool {
	return slices.ContainsFunc(s.namedFiles(), func(file string) bool { return s.Allow.Allows(file) && !testfile.ByPath(file) })
}

// allowsNamesake reports whether the allowlist names a file that does not exist yet, and that one of names could mean.
func (s *search) allowsNamesake(names []string) bool {
	return slices.ContainsFunc(s.Allow.Roots(), func(root string) bool {
		return !s.Present(root) && slices.ContainsFunc(names, func(name string) bool { return endsIn(root, name) })
	})
}

func endsIn(file, name string) bool { return strings.HasSuffix("/"+file, "/"+name) }

// At returns the lack that an absolute path is, if the host has it and the sandbox does not.
func At(ctx context.Context, place string, scene Scene) (Lack, bool) {
	return (&search{Scene: scene}).at(ctx, place)
}

func (s *search) at(ctx context.Context, place string) (Lack, bool) {
	file, inside := hostpath.Below(s.Root, place)
	if inside && s.Source.Root != "" && s.Present(firstLink(s.Root, file)) { // a link that the sandbox has too leads where it does here
		place = hostpath.Real(place)
		file, inside = hostpath.Below(s.Root, place)
	}
	if l, found := s.leftBySetup(place); found {
		return l, true
	}
	if !inside {
		return s.onHost(place)
	}
	if s.Source.Root == "" || hostpath.Within(file, ".git") {
		return Lack{}, false
	}
	if s.Hidden.Allows(file) {
		return Lack{Kind: HiddenFile, Subject: file, Weight: Decisive}, !s.Blind && hostpath.Exists(place)
	}
	if s.Present(file) {
		return Lack{}, false
	}
	if module := s.submoduleOver(file); module != "" && s.isEmpty(module) {
		return Lack{Kind: Submodule, Subject: module, Weight: Decisive}, true
	}
	if !hostpath.Exists(place) {
		return Lack{}, false
	}
	return s.inCheckout(ctx, file)
}

// firstLink returns the first link on the way to a file below root, or else the file.
func firstLink(root, file string) string {
	way := ""
	for part := range strings.SplitSeq(file, "/") {
		way = path.Join(way, part)
		if _, err := os.Readlink(filepath.Join(root, way)); err == nil {
			break
		}
	}
	return way
}

// holdsPython reports whether a place is a folder that Python could import, and not just one of that name.
func holdsPython(place string) bool {
	entries, _ := os.ReadDir(place)
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return path.Ext(entry.Name()) == ".py" })
}

// inCheckout says why a file of the checkout is not in the sandbox. One that the job
// could write is no lack at all, unless git ignores it.
func (s *search) inCheckout(ctx context.Context, file string) (Lack, bool) {
	ignored, _ := s.Source.Ignored(ctx, []string{file}) // git declines to say inside a submodule
	allowed := s.Allow.Allows(file) || slices.ContainsFunc(s.Allow.Roots(), func(root string) bool { return hostpath.Within(root, file) })
	if len(ignored) > 0 {
		return Lack{Kind: Ignored, Subject: file, Weight: Decisive, Mendable: allowed}, true
	}
	if allowed && !testfile.ByPath(file) {
		return Lack{}, false
	}
	l := Lack{Kind: Uncommitted, Subject: file, Weight: Decisive, Mendable: allowed}
	if allowed {
		l.Weight = Incidental
	}
	return l, true
}

// onHost confirms a path outside the repository.
func (s *search) onHost(place string) (Lack, bool) {
	top, _, _ := strings.Cut(strings.TrimPrefix(place, "/"), "/")
	own := slices.Contains([]string{"dev", "proc", "sys"}, top) || place == hostpath.Home() || hostpath.Within(s.Root, place)
	if _, err := os.Stat(place); err != nil || own || s.Sees(place) {
		return Lack{}, false
	}
	// Programs leave files in these folders, and the command may have been meant to make this one.
	scratch := hostpath.WithinAny(place, []string{"/tmp", "/var/tmp", "/run"}) || strings.HasPrefix(place, hostpath.Home()+"/.")
	parent := path.Dir(s.Root)
	beside := hostpath.Within(place, parent) && parent != "/tmp" && parent != hostpath.Home()
	return Lack{Kind: HostPath, Subject: place, Weight: Decisive, Mendable: scratch && !beside}, true
}

// anywhere looks for a module or a header in the whole checkout. Another file may have the same
// name, so a find is decisive only if it is the only one and stands among committed files.
func (s *search) anywhere(ctx context.Context, c clue, names []string) []Lack {
	var files []string
	for _, file := range s.untrackedFiles(ctx) {
		// A compiled module has its interpreter's name before the .so.
		plain := file
		if stem, _, dotted := strings.Cut(path.Base(file), "."); dotted && strings.HasSuffix(file, ".so") {
			plain = path.Join(path.Dir(file), stem+".so")
		}
		if !s.Present(file) && slices.ContainsFunc(names, func(name string) bool { return path.Ext(name) != "" && endsIn(plain, name) }) {
			files = append(files, file)
		}
	}
	if len(files) == 0 {
		return s.emptySubmodules()
	}
	l, found := s.inCheckout(ctx, files[0])
	if !found {
		return nil
	}
	l.written = c.subject
	if len(files) > 1 || !s.Present(path.Dir(files[0])) && c.sign.names != asHeader {
		l.Weight = min(l.Weight, Possible)
	}
	return []Lack{l}
}

// untrackedFiles lists what the checkout has and the commit may lack, ignored or not, without installed packages.
func (s *search) untrackedFiles(ctx context.Context) []string {
	if s.untracked != nil || s.Source.Root == "" {
		return s.untracked
	}
	// Without an answer nothing is confirmed, and the job goes on.
	out, _ := s.git().Feed(ctx, nil, "ls-files", "-z", "--others", "-x", "node_modules", "-x", "site-packages", "-x", "__pycache__")
	s.untracked = append(append([]string{}, git.SplitZ(out)...), s.differing(ctx, "A")...)
	return s.untracked
}

// differing lists the tracked files of the checkout that differ from the commit, by git's letters for how.
func (s *search) differing(ctx context.Context, filter string) []string {
	out, _ := s.git().Feed(ctx, nil, "diff", "-z", "--name-only", "--no-renames", "--no-ext-diff", "--ignore-submodules", "--diff-filter="+filter, s.Commit, "--")
	return git.SplitZ(out)
}
