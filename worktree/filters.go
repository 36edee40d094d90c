package worktree

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/mirror"
)

// filtered is some content at a path with a filter.
type filtered struct{ path, filter, content string }

func (c conversion) of(content string) filtered { return filtered{c.path, c.filter, content} }

// isUsers reports whether the path has a filter that a checkout of the mirror does not run.
func (c conversion) isUsers() bool { return c.filter != "" && c.filter != mirror.LargeFiles }

// reading is what a filter makes of a stored file.
type reading struct {
	stored, plain string
	form          form
}

// form is how a stored file stands to the text that a person edits.
type form int

const (
	editable   form = iota // it can be edited as it is, like a notebook without its output
	encrypted              // it cannot, and the filter gives its plain text
	opaque                 // it cannot, and the filter gives nothing else
	unfiltered             // it is plain text that was stored without the filter
)

func (r reading) sealed() bool { return r.form == encrypted || r.form == opaque }

// convert has git run a path's filter, encoding and line ends, one way or the other.
func (t *Task) convert(ctx context.Context, c conversion, stdin []byte, args ...string) ([]byte, error) {
	s, err := t.newSketch(ruleFiles(func(at string) file { return c.rules[at] }, attributesFile, []string{c.path}))
	if err != nil {
		return nil, err
	}
	defer s.remove()
	out, err := t.source.mirror.Filtering(s.files(), s.index()).Feed(ctx, stdin, args...)
	failed, isGits := errors.AsType[*git.Error](err)
	switch {
	case !isGits:
		return out, err
	case c.filter != "": // git's message quotes the filter's command, which may hold a key
		return nil, unconvertible(fmt.Sprintf("its git filter %q fails in the source's folder, where git add shows why", c.filter))
	}
	return nil, unconvertible(fmt.Sprintf("its working-tree-encoding is %s, and git cannot read it as that (%s); write_file and edit_file encode their text",
		c.encoding, failed.Output))
}

// unconvertible says why git cannot store a file.
type unconvertible string

func (u unconvertible) Error() string { return string(u) }

// whyOf splits an error into the reason for a refusal, or a fault of the worker's.
func whyOf(err error) (string, error) {
	if why, ok := errors.AsType[unconvertible](err); ok {
		return string(why), nil
	}
	return "", err
}

// runnable returns an unconvertible unless this host has a path's filter.
func (t *Task) runnable(c conversion) error {
	if c.filter == mirror.LargeFiles {
		if _, err := exec.LookPath("git-lfs"); err != nil {
			return unconvertible(`its git filter "lfs" cannot run, as git-lfs is not installed on this host`)
		}
	} else if c.filter != "" && !t.source.mirror.HasFilter(c.filter) {
		return unconvertible(fmt.Sprintf("its git filter %q cannot run, as the source's git config has no filter.%s.clean", c.filter, c.filter))
	}
	return nil
}

// clean stores content as git add would.
func (t *Task) clean(ctx context.Context, c conversion, content string) (plumbing.Hash, error) {
	if hash, known := t.intake.cleaned[c.of(content)]; known {
		return hash, nil
	}
	if err := t.runnable(c); err != nil {
		return plumbing.ZeroHash, err
	}
	out, err := t.convert(ctx, c, []byte(content), "hash-object", "-w", "--stdin", "--path="+c.path)
	hash := plumbing.NewHash(strings.TrimSpace(string(out)))
	if err == nil && c.filter != "" {
		t.intake.cleaned[c.of(content)] = hash
	}
	return hash, err
}

// smudge returns a stored file as git checkout would write it.
func (t *Task) smudge(ctx context.Context, c conversion, hash plumbing.Hash) (string, error) {
	if err := t.runnable(c); err != nil {
		return "", err
	}
	out, err := t.convert(ctx, c, nil, "cat-file", "--filters", "--path="+c.path, hash.String())
	return string(out), err
}

// read runs a stored file through its filter, to see what kind of filter that is.
func (t *Task) read(ctx context.Context, c conversion, hash plumbing.Hash) (reading, error) {
	key := c.of(hash.String())
	if r, known := t.intake.readings[key]; known {
		return r, nil
	}
	stored, err := t.source.mirror.Objects.Blob(hash)
	if err != nil {
		return reading{}, err
	}
	r := reading{stored: string(stored)}
	r.plain, err = t.smudge(ctx, c, hash)
	if err != nil {
		return reading{}, err
	}
	r.form, err = t.formOf(ctx, c, hash, r)
	if err == nil {
		t.intake.readings[key] = r
	}
	return r, err
}

func (t *Task) formOf(ctx context.Context, c conversion, hash plumbing.Hash, r reading) (form, error) {
	if !resembles(r.stored, r.plain) {
		return encrypted, nil
	}
	once, err := t.clean(ctx, c, r.stored)
	why, err := whyOf(err)
	switch {
	case err != nil, why == "" && once == hash:
		return editable, err
	case r.plain != r.stored:
		return encrypted, nil
	case why != "":
		return opaque, nil
	}
	// The filter leaves this content alone on the way out, but not on the way in.
	back, err := t.smudge(ctx, c, once)
	if err != nil || back == r.stored {
		return unfiltered, err
	}
	if twice, err := t.clean(ctx, c, back); err != nil || twice != once {
		return opaque, err
	}
	return editable, nil
}

var word = lazyregexp.New(`[\pL\pN]+`)

// resembles reports whether most words of a stored file are in its plain text. Some
// filters that encrypt leave what is encrypted alone, so that only this tells them apart.
func resembles(stored, plain string) bool {
	inPlain := map[string]bool{}
	for _, w := range word.FindAllString(plain, -1) {
		inPlain[w] = true
	}
	words := word.FindAllString(stored, -1)
	all := len(words)
	return 2*len(slices.DeleteFunc(words, func(w string) bool { return inPlain[w] })) <= all
}

// readBase reads the base's file at a path with a filter. With no such file it returns the zero reading.
func (t *Task) readBase(ctx context.Context, at string) (reading, error) {
	found, err := t.conversions(ctx, t.baseFile, []string{at})
	if err != nil || !found[at].isUsers() {
		return reading{}, err
	}
	entry, err := t.baseEntries.Lookup(at)
	if err != nil || !entry.IsRegular() {
		return reading{}, err
	}
	return t.read(ctx, found[at], entry.Hash)
}
