package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/worktree"
)

// minCommandTimeout applies when the definition of done is given less.
const minCommandTimeout = 2 * time.Minute

func (t *toolbox) writeFile(ctx context.Context, args arguments) (string, error) {
	old, err := readText(t.Task, args.Path)
	if !utf8.Valid(old) && strings.ContainsRune(args.Content, utf8.RuneError) {
		return "", fmt.Errorf("%s is not UTF-8, and writing it whole would damage it. Use edit_file", args.Path)
	}
	return t.save(ctx, args.Path, string(old), inStyleOf(string(old), args.Content), err == nil)
}

func (t *toolbox) editFile(ctx context.Context, args arguments) (string, error) {
	content, err := readText(t.Task, args.Path)
	old, exists := string(content), err == nil
	switch {
	case args.OldText == "" && old == "":
		return t.save(ctx, args.Path, "", args.NewText, exists)
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("%s does not exist. To create it, write it whole", args.Path)
	case err != nil:
		return "", err
	}
	edited, err := replaceOnce(old, args.OldText, args.NewText)
	if err != nil {
		// Better to hear now that no edit of this file could work.
		if refusal := t.write(ctx, args.Path, old); refusal != nil {
			return "", t.refused(refusal)
		}
		return "", fmt.Errorf("%s is unchanged: %w", args.Path, err)
	}
	return t.save(ctx, args.Path, old, edited, true)
}

// save writes a file even if that breaks its syntax, since the next call may mend it.
func (t *toolbox) save(ctx context.Context, name, old, text string, exists bool) (string, error) {
	if line := elision(old, text); line != "" {
		return "", fmt.Errorf("%s is unchanged: the line %q stands for text that was left out. Write all of it, or replace only the part that changes", name, line)
	}
	if err := t.write(ctx, name, text); err != nil {
		return "", t.refused(err)
	}
	if exists && text == old {
		return name + " already held exactly this text.", nil
	}
	clear(t.looks)
	// A file that did not parse before may be a template, or JSON with comments.
	if err := checkSyntax(name, text); err != nil && (!exists || checkSyntax(name, old) == nil) {
		return "", fmt.Errorf("%s was written, but it now has a syntax error: %w", name, err)
	}
	return fmt.Sprintf("Wrote %s.", name), nil
}

func (t *toolbox) write(ctx context.Context, name, text string) error {
	old, _ := t.Task.Read(name) // a new file is UTF-8
	content, err := encodedLike(old, text)
	if err != nil {
		return err
	}
	return t.Task.Write(ctx, name, content)
}

func (t *toolbox) deleteFile(ctx context.Context, name string) (string, error) {
	if err := t.Task.Delete(ctx, name); err != nil {
		return "", t.refused(err)
	}
	clear(t.looks)
	return fmt.Sprintf("Deleted %s.", name), nil
}

// refused records a denied write, and adds the allowlist to its error.
func (t *toolbox) refused(err error) error {
	var denied *worktree.DeniedError
	if !errors.As(err, &denied) {
		return err
	}
	t.round.deny(denied.Path, denied.Widenable)
	return fmt.Errorf("%s cannot be changed: %s. The allowlist is: %s", denied.Path, denied.Why, t.allowlistInWords())
}

func (a *attempt) allowlistInWords() string { return head(strings.Join(a.job.Allowlist, ", "), 1000) }

func (t *toolbox) runCommand(ctx context.Context, command string) (string, error) {
	if strings.ContainsRune(command, 0) || len(command) > 100<<10 {
		return "", errors.New("the command holds a NUL byte or is over 100 KB. Write files with write_file")
	}
	before, timeout := t.Task.Snapshot(), max(t.check.Timeout(), minCommandTimeout)
	effect, err := t.Task.Edit(ctx, sandbox.Command{Script: command, Timeout: timeout})
	if err != nil {
		return "", brokenError{err}
	}
	if !t.Task.Snapshot().Equal(before) {
		clear(t.looks)
	}
	// A new file that the command does not name is a by-product, such as a test's cache.
	t.recordDenied(t.round, effect.Denied, func(name string) bool { return strings.Contains(command, path.Base(name)) })

	report := []string{fmt.Sprintf("Exit status %d.", effect.ExitCode)}
	if effect.TimedOut {
		report[0] = fmt.Sprintf("Killed after %s.", timeout)
	} else if effect.Limit != "" {
		report[0] = fmt.Sprintf("Killed at the limit on %s.", effect.Limit)
	}
	if len(effect.Changed) > 0 {
		report = append(report, "Kept its changes to "+inWords(effect.Changed)+".")
	}
	if len(effect.Denied) > 0 {
		report = append(report, "Dropped its changes to "+inWords(effect.Denied)+". The allowlist is: "+t.allowlistInWords())
	}
	if len(effect.Ignored) > 0 {
		report = append(report, "Dropped its changes to "+inWords(effect.Ignored)+", which can never be part of the change.")
	}
	report = append(report, excerpt(effect.Combined, t.limit*2/3))
	return strings.Join(report, "\n"), nil
}
