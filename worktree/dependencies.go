package worktree

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
)

var (
	// dependencyNames are the ignored folders of a source that commands see unasked.
	dependencyNames = []string{"node_modules", ".venv", "venv", "vendor"}

	// projectMarks are the files beside which to look for them.
	projectMarks = []string{"package.json", "pyproject.toml", "setup.py", "requirements.txt", "Pipfile", "go.mod", "Gemfile", "composer.json"}
)

// dependency is an ignored folder of the source that a task borrows. It needs a
// mount of its own, because an overlay's layers cannot be grafted on at depth.
type dependency struct {
	path   string // from the repository's root
	layers stack  // what setup changed in it, and the source's folder
}

// emptied reports whether setup has deleted or replaced all that the source's folder holds.
func (d dependency) emptied() bool {
	host := d.layers[len(d.layers)-1]
	merged := d.layers.at("")
	return !slices.ContainsFunc(merged.names(), func(name string) bool {
		return slices.Contains(merged.child(name).from, host+"/"+name)
	})
}

func (t *Task) lentPaths() []string {
	var paths []string
	for _, d := range t.lent {
		paths = append(paths, d.path)
	}
	return paths
}

// Lent lists the source's dependency folders that commands see with an installation, or with
// none if it is nil, and those of them that its setup wrote to.
func (t *Task) Lent(i *Installation) (all, written []string) {
	for _, d := range cmp.Or(i, t.bare).dependencies {
		all = append(all, t.relative(d.path))
		if len(d.layers[:len(d.layers)-1].at("").names()) > 0 {
			written = append(written, t.relative(d.path))
		}
	}
	return all, written
}

// InstalledCopies lists, by the checkout's virtual environment, those of paths of which it holds a
// copy that setup has not replaced. A check may import that copy, and not the change.
func (t *Task) InstalledCopies(i *Installation, paths []string) map[string][]string {
	copies := map[string][]string{}
	for _, d := range cmp.Or(i, t.bare).dependencies {
		host := d.layers[len(d.layers)-1]
		sites, _ := fs.Glob(os.DirFS(host), "lib/*/site-packages")
		for _, site := range sites {
			for _, file := range paths {
				if d.lendsCopy(site, file, t.base().at(file)) {
					copies[t.relative(d.path)] = append(copies[t.relative(d.path)], t.relative(file))
				}
			}
		}
	}
	return copies
}

// lendsCopy looks in a folder of packages for each ending of a file's path. A bare name
// is too common to count, unless the content is the base's too.
func (d dependency) lendsCopy(site, file string, original node) bool {
	host := d.layers[len(d.layers)-1]
	for ending, more := file, true; more; _, ending, more = strings.Cut(ending, "/") {
		n := d.layers.at(path.Join(site, ending))
		if n.isFile() && hostpath.Within(n.from[0], host) && (strings.Contains(ending, "/") || n.size > 0 && same(n, original)) {
			return true
		}
	}
	return false
}

func marksProject(name string) bool { return slices.Contains(projectMarks, name) }

func findProjects(ctx context.Context, tree git.Repo) ([]string, error) {
	args := []string{"ls-files", "-z", "--"}
	for _, name := range projectMarks {
		args = append(args, "*/"+name)
	}
	out, err := tree.Feed(ctx, nil, args...)
	var projects []string
	for _, manifest := range git.SplitZ(out) {
		projects = append(projects, path.Dir(manifest))
	}
	slices.Sort(projects)
	return slices.Compact(projects), err
}

// findDependencies looks beside each project of the base, and from the job's
// folder up to the root.
func (t *Task) findDependencies(ctx context.Context) error {
	repo := t.source.mirror.Source
	if repo.Root == "" {
		return nil
	}
	folders := append(slices.Clone(t.slot.Projects), ".")
	for dir := repo.Dir; dir != "" && dir != "."; dir = path.Dir(dir) {
		folders = append(folders, dir)
	}
	slices.Sort(folders)

	var found []string
	for _, folder := range slices.Compact(folders) {
		for _, name := range dependencyNames {
			at := path.Join(folder, name)
			if info, err := os.Stat(filepath.Join(repo.Root, at)); err == nil && info.IsDir() && !hostpath.Exists(filepath.Join(t.slot.files(), at)) {
				found = append(found, at)
			}
		}
	}
	if len(found) == 0 {
		return nil
	}
	ignored, err := repo.Ignored(ctx, found)
	if err != nil {
		return err
	}
	for _, at := range found {
		host, err := filepath.EvalSymlinks(filepath.Join(repo.Root, at))
		// A virtual environment often ignores itself, from the inside.
		if err == nil && (slices.Contains(ignored, at) || hostpath.Exists(filepath.Join(host, "pyvenv.cfg"))) {
			t.lent = append(t.lent, dependency{path: at, layers: stack{host}})
		}
	}
	return nil
}

// dependencyAt returns the dependency folder that holds a path, and the path from there.
func (t *Task) dependencyAt(file string) (*dependency, string) {
	for i, d := range t.installed.dependencies {
		if hostpath.Within(file, d.path) {
			return &t.installed.dependencies[i], strings.TrimPrefix(file[len(d.path):], "/")
		}
	}
	return nil, ""
}
