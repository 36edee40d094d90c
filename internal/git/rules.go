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

// WithAttribute returns those of paths to which the work tree's rules give an attribute that value.
func WithAttribute(ctx context.Context, r Repo, paths []string, name, value string) ([]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	out, err := r.Feed(ctx, JoinZ(paths), "check-attr", "-z", "--stdin", name)
	if err != nil {
		return nil, err
	}
	var found []string
	for answer := range slices.Chunk(SplitZ(out), 3) { // the path, the name and the value
		if len(answer) == 3 && answer[2] == value {
			found = append(found, answer[0])
		}
	}
	return found, nil
}

// AttributeFiles lists the places at which a .gitattributes would bear on paths.
func AttributeFiles(paths []string) []string {
	dirs := map[string]bool{}
	for _, file := range paths {
		for dir := path.Dir(file); !dirs[dir]; dir = path.Dir(dir) {
			dirs[dir] = true
		}
	}
	var files []string
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		files = append(files, path.Join(dir, ".gitattributes"))
	}
	return files
}
