package git

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
)

// Ignored returns those of paths that the work tree's ignore rules match,
// whether they exist or not. It does not read the index.
func Ignored(ctx context.Context, r Repo, paths []string) ([]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	// With ./ in front, a name that starts with a colon is no pathspec magic.
	plain := make([]string, len(paths))
	for i, path := range paths {
		plain[i] = "./" + path
	}
	out, err := r.Feed(ctx, JoinZ(plain), "check-ignore", "--no-index", "-z", "--stdin")
	if err != nil && ExitCode(err) != 1 {
		return nil, err
	}
	ignored := SplitZ(out)
	for i, path := range ignored {
		ignored[i] = strings.TrimPrefix(path, "./")
	}
	return ignored, nil
}

// Attributes returns, for each path, the values that the work tree's rules give to the named
// attributes. One that is only set or unset has no value.
func Attributes(ctx context.Context, r Repo, paths []string, names ...string) (map[string][]string, error) {
	values, err := AttributeStates(ctx, r, paths, names...)
	for _, states := range values {
		for i, state := range states {
			if slices.Contains([]string{"unspecified", "set", "unset"}, state) {
				states[i] = ""
			}
		}
	}
	return values, err
}

// AttributeStates is [Attributes] with git's words "set", "unset" and "unspecified" where there is no value.
func AttributeStates(ctx context.Context, r Repo, paths []string, names ...string) (map[string][]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	out, err := r.Feed(ctx, JoinZ(paths), append([]string{"check-attr", "-z", "--stdin"}, names...)...)
	if err != nil {
		return nil, err
	}
	values := map[string][]string{}
	for answer := range slices.Chunk(strings.Split(string(out), "\x00"), 3) { // the path, the name and the value
		if len(answer) < 3 {
			break
		}
		values[answer[0]] = append(values[answer[0]], answer[2])
	}
	return values, nil
}

// WithAttribute returns those of paths to which the work tree's rules give an attribute that value.
func WithAttribute(ctx context.Context, r Repo, paths []string, name, value string) ([]string, error) {
	values, err := Attributes(ctx, r, paths, name)
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !slices.Contains(values[path], value) }), err
}

// AttributeFiles lists the places at which a .gitattributes would bear on paths.
func AttributeFiles(paths []string) []string { return RuleFiles(".gitattributes", paths) }

// RuleFiles lists the places at which a file of rules with that name would bear on paths.
func RuleFiles(name string, paths []string) []string {
	dirs := map[string]bool{}
	for _, file := range paths {
		for dir := path.Dir(file); !dirs[dir]; dir = path.Dir(dir) {
			dirs[dir] = true
		}
	}
	var files []string
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		files = append(files, path.Join(dir, name))
	}
	return files
}
