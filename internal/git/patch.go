package git

import (
	"context"
	"strings"
)

// PatchedPaths lists the files that a patch writes, whether or not it applies.
func PatchedPaths(ctx context.Context, r Repo, patch []byte) ([]string, error) {
	out, err := r.Feed(ctx, patch, "apply", "--numstat", "-z")
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, record := range SplitZ(out) {
		fields := strings.SplitN(record, "\t", 3) // lines added, lines deleted, path
		paths = append(paths, fields[len(fields)-1])
	}
	return paths, nil
}
