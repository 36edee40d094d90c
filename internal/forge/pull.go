package forge

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/coderunner/code-runner/internal/fault"
	"github.com/coderunner/code-runner/internal/problem"
)

// allPages only keeps a server whose pages never end from holding a job for ever.
const allPages = 1000

// Pull is a pull request. The zero Pull is none.
type Pull struct {
	Number int
	URL    string
	Base   string
	Open   bool // it is neither closed nor merged
	body   string
}

// Wanted is what a job wants a branch's pull request to say. Its texts must be [Inert] already.
type Wanted struct {
	Head, Base string
	Title      string
	Draft      bool
	Sections   []Section // the last is the job's own
}

func (p Wanted) body() string {
	body, _ := withSections("", p.Sections)
	return body
}

func (p Wanted) titleWith(draftPrefix string) string {
	if p.Draft {
		return draftPrefix + p.Title
	}
	return p.Title
}

// Find returns the pull request from a branch: the oldest open one, or else the newest
// closed one, or else none. Its base may be another than the one that is expected.
func (r *Repository) Find(ctx context.Context, head, base string) (Pull, error) {
	pulls, err := r.forge.dialect.find(ctx, r, head, base)
	return choose(pulls, base), err
}

func choose(pulls []Pull, base string) Pull {
	slices.SortFunc(pulls, func(a, b Pull) int { return cmp.Compare(a.Number, b.Number) })
	var chosen Pull
	for _, p := range pulls {
		if p.Open && p.Base == base {
			return p
		}
		if !chosen.Open {
			chosen = p
		}
	}
	return chosen
}

// list reads some pages of pull requests, and keeps those from one branch.
func (r *Repository) list(ctx context.Context, first url.Values, head string, pages int) ([]Pull, error) {
	f := r.forge
	var found []Pull
	query := first.Encode()
	for n := 0; query != "" && n < pages; n++ {
		var page []wirePull
		var header http.Header
		err := f.retrying(ctx, func() (err error) {
			header, err = f.send(ctx, http.MethodGet, f.dialect.pullsPath(r.name)+"?"+query, nil, &page)
			return err
		})
		if err != nil {
			return nil, err
		}
		for _, w := range page {
			seen := slices.ContainsFunc(found, func(p Pull) bool { return p.Number == w.pull().Number }) // pages shift as others are opened
			if w.isFrom(head) && !seen {
				found = append(found, w.pull())
			}
		}
		query = nextQuery(header)
	}
	if query != "" && pages == allPages {
		return nil, problem.New(Unusable, checkEntry, "the list of the pull requests of %s has over %d pages", r.URL(), allPages)
	}
	return found, nil
}

// Propose opens the branch's pull request, or adds to the description of the one that it
// has. One that has been closed is returned as it is. complete is false if the description
// had no room for the job's section. Calling it again changes nothing.
func (r *Repository) Propose(ctx context.Context, p Wanted) (pull Pull, complete bool, err error) {
	pull, err = r.findOrOpen(ctx, p)
	if err != nil || !pull.Open {
		return pull, false, err
	}
	body, complete := withSections(pull.body, p.Sections)
	if body == pull.body {
		return pull, complete, nil
	}
	return pull, complete, r.edit(ctx, pull, r.forge.dialect.describing(body))
}

// findOrOpen looks before each try at opening, and after the last. No forge takes an
// idempotency key, and a request that failed may still have opened one.
func (r *Repository) findOrOpen(ctx context.Context, p Wanted) (Pull, error) {
	f := r.forge
	pull, err := r.findOne(ctx, p)
	if err != nil || pull.Number != 0 {
		return pull, err
	}
	if err := fault.At(ctx, fault.PullRequestSought); err != nil {
		return Pull{}, err
	}
	var lookErr error
	tried := false
	openErr := f.retrying(ctx, func() error {
		if tried {
			pull, lookErr = r.findOne(ctx, p)
		}
		if lookErr != nil || pull.Number != 0 {
			return nil
		}
		tried = true
		pull, err = r.open(ctx, p)
		return err
	})
	if lookErr != nil {
		return Pull{}, lookErr
	}
	listed, lookErr := r.findOne(ctx, p)
	switch {
	case listed.Number != 0:
		return listed, nil
	case openErr == nil && pull.Number != 0: // a list may lag behind
		return pull, nil
	}
	return Pull{}, cmp.Or[error](openErr, lookErr, problem.New(Unusable, checkEntry, "%s took the pull request, but does not show it", f.URL()))
}

// open makes one request for a pull request. Once that is sent, only its timeout ends the wait, and
// not ctx: a forge may act on an abandoned request after the next try has looked, and so open two.
func (r *Repository) open(ctx context.Context, p Wanted) (Pull, error) {
	if ctx.Err() != nil {
		return Pull{}, context.Cause(ctx)
	}
	f := r.forge
	var opened wirePull
	_, err := f.send(context.WithoutCancel(ctx), http.MethodPost, f.dialect.pullsPath(r.name), f.dialect.opening(p), &opened)
	return opened.pull(), err
}

// findOne is Find, but closes any second pull request that this very proposal has
// opened. Gitea opens two if it gets two requests at once.
func (r *Repository) findOne(ctx context.Context, p Wanted) (Pull, error) {
	pulls, err := r.forge.dialect.find(ctx, r, p.Head, p.Base)
	if err != nil {
		return Pull{}, err
	}
	chosen := choose(pulls, p.Base)
	for _, other := range pulls {
		if other.Open && other.Number != chosen.Number && other.Base == chosen.Base && strings.TrimSpace(other.body) == p.body() {
			if err := r.edit(ctx, other, r.forge.dialect.closing()); err != nil {
				return Pull{}, err
			}
		}
	}
	return chosen, nil
}

func (r *Repository) edit(ctx context.Context, p Pull, fields map[string]any) error {
	return r.forge.call(ctx, r.forge.dialect.editMethod(), r.pullPath(p.Number), fields, nil)
}

func (r *Repository) pullPath(number int) string {
	return r.forge.dialect.pullsPath(r.name) + "/" + strconv.Itoa(number)
}
