package git

import (
	"context"
	"fmt"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// Staged is a path's entry in an index.
type Staged struct {
	Entry
	Sparse   bool // a sparse checkout leaves the file out
	Unmerged bool // the file has a conflict, and the entry is one of its sides
}

// ReadIndex returns the index's entries for paths, and perhaps for others.
func ReadIndex(ctx context.Context, r Repo, paths []string) (map[string]Staged, error) {
	const mostArguments = 500
	args := []string{"ls-files", "--stage", "-t", "-z", "--"}
	if len(paths) <= mostArguments {
		args = append(args, paths...)
	}
	out, err := r.With("GIT_LITERAL_PATHSPECS=1").Feed(ctx, nil, args...)
	if err != nil {
		return nil, err
	}
	index := map[string]Staged{}
	for _, record := range SplitZ(out) {
		head, path, _ := strings.Cut(record, "\t")
		fields := strings.Fields(head) // tag, mode, hash, stage
		mode, err := filemode.New(fields[1])
		if err != nil {
			return nil, err
		}
		index[path] = Staged{Entry: Entry{Mode: mode, Hash: plumbing.NewHash(fields[2])}, Sparse: fields[0] == "S", Unmerged: fields[3] != "0"}
	}
	return index, nil
}

// IndexInfo is the input with which update-index -z --index-info stages each
// change's New.
func IndexInfo(changes []Change) []byte {
	records := make([]string, len(changes))
	for i, change := range changes {
		records[i] = fmt.Sprintf("%o %s\t%s", uint32(change.New.Mode), change.New.Hash, change.Path)
	}
	return JoinZ(records)
}
