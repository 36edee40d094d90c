package lack

import (
	"context"
	"slices"

	"github.com/coderunner/code-runner/dod"
)

// Rerun runs another command where the one that failed has run.
type Rerun func(command string) (dod.Verdict, error)

// FindByRerun is [Find] for a failed command that can be run again. It does that only where
// more evidence could change whether a lack is conclusive.
func FindByRerun(ctx context.Context, failed dod.Verdict, command string, scene Scene, rerun Rerun) ([]Lack, error) {
	lacks := Find(ctx, RunOf(failed), scene)
	if restsOnOrder(failed, lacks) {
		joined, err := rerun("exec 2>&1; " + command)
		if err != nil {
			return nil, err
		}
		if joined.ExitCode == failed.ExitCode {
			lacks = Find(ctx, RunOf(joined), scene)
		}
	}
	i := slices.IndexFunc(lacks, func(l Lack) bool { return l.last && l.Weight == Possible && !l.Mendable })
	if i < 0 || slices.ContainsFunc(lacks, Lack.Conclusive) {
		return lacks, nil
	}
	traced, err := rerun(withTrace(command))
	if err != nil {
		return nil, err
	}
	if (&search{Scene: scene}).diesOf(traced.Stderr, lacks[i]) {
		lacks[i].Weight = Decisive
	}
	return lacks, nil
}

// restsOnOrder reports whether it may matter which line a command printed last. Stdout and
// stderr come through two pipes, so lines that are printed close together may arrive in either
// order. A test runner's failures weigh the same wherever they stand.
func restsOnOrder(failed dod.Verdict, lacks []Lack) bool {
	mayRefuse := func(l Lack) bool { return l.Weight > Incidental && !l.Mendable }
	return failed.Stdout != "" && failed.Stderr != "" && len(failed.Failing) == 0 && slices.ContainsFunc(lacks, mayRefuse)
}
