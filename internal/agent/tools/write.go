package tools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/coderunner/code-runner/internal/agent/loop"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/worktree"
)

func (w Workspace) writeFile(ctx context.Context, use loop.Use, args arguments) (string, error) {
	old, err := w.read(ctx, args.Path)
	if !utf8.Valid(old) && strings.ContainsRune(args.Content, utf8.RuneError) {
		return "", fmt.Errorf("%s is not UTF-8, and writing it whole would damage it. Use edit_file", args.Path)
	}
	exists := err == nil
	if loss := w.Shown.known().checkRewrite(w.identity(args.Path), string(old), args.Content); loss != nil {
		return "", w.unlessRefused(ctx, use.Round, args.Path, string(old), fmt.Errorf("%s is unchanged: %w", args.Path, loss))
	}
	reply, err := w.save(ctx, use.Round, args.Path, string(old), inStyleOf(string(old), args.Content), exists)
	if now, _ := w.read(ctx, args.Path); !bytes.Equal(now, old) { // an error may only be about its syntax
		w.Shown.addWritten(w.identity(args.Path), string(now))
	}
	return reply, err
}

func (w Workspace) editFile(ctx context.Context, use loop.Use, args arguments) (string, error) {
	content, err := w.read(ctx, args.Path)
	old := string(content)
	switch {
	case args.OldText == "" && old == "" && (err == nil || errors.Is(err, fs.ErrNotExist)):
		return w.save(ctx, use.Round, args.Path, "", args.NewText, err == nil)
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("%s does not exist. To create it, write it whole", args.Path)
	case err != nil:
		return "", err
	}
	edited, err := replaceOnce(old, args.OldText, args.NewText)
	if err != nil {
		return "", w.unlessRefused(ctx, use.Round, args.Path, old, fmt.Errorf("%s is unchanged: %w", args.Path, err))
	}
	return w.save(ctx, use.Round, args.Path, old, edited, true)
}

// unlessRefused returns an edit's fault, unless no edit of the file could work, which it is better to hear at once.
func (w Workspace) unlessRefused(ctx context.Context, r *loop.Round, name, content string, fault error) error {
	if refusal := w.write(ctx, name, content); refusal != nil {
		return w.refused(r, refusal)
	}
	return fault
}

// save writes a file even if that breaks its syntax, since the next call may mend it.
func (w Workspace) save(ctx context.Context, r *loop.Round, name, old, content string, exists bool) (string, error) {
	if line := elision(old, content); line != "" {
		return "", fmt.Errorf("%s is unchanged: the line %q stands for text that was left out. Write all of it, or replace only the part that changes", name, line)
	}
	if err := w.write(ctx, name, content); err != nil {
		return "", w.refused(r, err)
	}
	if exists && content == old {
		return name + " already held exactly this text.", nil
	}
	// A file that did not parse before may be a template, or JSON with comments.
	if err := checkSyntax(name, content); err != nil && (!exists || checkSyntax(name, old) == nil) {
		return "", fmt.Errorf("%s was written, but it now has a syntax error: %w", name, err)
	}
	return fmt.Sprintf("Wrote %s.", name), nil
}

// write uses the encoding that git has for the path, or else that of the file that it replaces.
func (w Workspace) write(ctx context.Context, name, content string) error {
	encoded, err := w.Task.Encode(ctx, name, content)
	if err != nil {
		return err
	}
	if encoded == nil {
		old, _ := w.Task.Read(name) // a new file is UTF-8
		encoded = encodingOf(old).Encode(content)
	}
	return w.Task.Write(ctx, name, encoded)
}

func (w Workspace) deleteFile(ctx context.Context, use loop.Use, args arguments) (string, error) {
	if err := w.Task.Delete(ctx, args.Path); err != nil {
		return "", w.refused(use.Round, err)
	}
	return fmt.Sprintf("Deleted %s.", args.Path), nil
}

// refused records a denied write, and adds the allowlist to its error.
func (w Workspace) refused(r *loop.Round, err error) error {
	var denied *worktree.DeniedError
	if !errors.As(err, &denied) {
		return err
	}
	if denied.ByProduct {
		return fmt.Errorf("%s is no part of the change, and commands do not see it: %s", denied.Path, denied.Why)
	}
	r.Deny(denied.Path, denied.Widenable)
	return fmt.Errorf("%s cannot be changed: %s. The allowlist is: %s", denied.Path, denied.Why, w.allowlistInWords())
}

func (w Workspace) allowlistInWords() string { return text.Fit(strings.Join(w.Allowlist, ", "), 1000) }

// maxFailureBytes bounds the output of a command that failed, of which the first errors and the end say most.
const maxFailureBytes = 8 << 10

func (w Workspace) runCommand(ctx context.Context, use loop.Use, args arguments) (string, error) {
	command := args.Command
	if strings.ContainsRune(command, 0) || len(command) > 100<<10 {
		return "", errors.New("the command holds a NUL byte or is over 100 KB. Write files with write_file")
	}
	effect, err := w.Task.Edit(ctx, sandbox.Command{Script: command, Timeout: w.CommandTimeout})
	if err != nil {
		return "", loop.BrokenError{Err: err}
	}
	// A new file that the command does not name is a by-product, such as a test's cache.
	use.Round.DenyDropped(w.Task, effect.Denied, func(name string) bool { return strings.Contains(command, path.Base(name)) })

	report := []string{fmt.Sprintf("Exit status %d.", effect.ExitCode)}
	if effect.TimedOut {
		report[0] = fmt.Sprintf("Killed after %s.", w.CommandTimeout)
	} else if effect.Limit != "" {
		report[0] = fmt.Sprintf("Killed at the limit on %s.", effect.Limit)
	}
	if len(effect.Changed) > 0 {
		report = append(report, "Kept its changes to "+text.List(effect.Changed)+".")
	}
	if len(effect.Denied) > 0 {
		report = append(report, "Dropped its changes to "+text.List(effect.Denied)+". The allowlist is: "+w.allowlistInWords())
	}
	report = append(report, effect.Notes...)
	report = append(report, w.advice(effect)...)
	output := text.Excerpt(effect.Combined, use.Limit*2/3)
	if effect.ExitCode != 0 {
		output = text.Failure(effect.Combined, min(use.Limit*2/3, maxFailureBytes))
	}
	w.Shown.addOutput(output)
	return strings.Join(append(report, output), "\n"), nil
}

// crossDevice is how programs report EXDEV, with which an overlay refuses to rename a folder of a lower layer.
var crossDevice = lazyregexp.New(`(?i)\bEXDEV\b|cross-device link|CrossesDevices`)

// advice says what works instead, if a command has met a limit of the sandbox.
func (w Workspace) advice(effect worktree.Effect) (lines []string) {
	if w.Advise != nil && effect.ExitCode != 0 {
		lines = w.Advise(effect.Combined)
	}
	namesMove := func(line string) bool {
		return slices.Contains(strings.Fields(strings.ReplaceAll(line, "`", "")), "mv")
	}
	if crossDevice.MatchString(effect.Combined) && !slices.ContainsFunc(lines, namesMove) {
		lines = append(lines, "A folder that was here before the command cannot be renamed in one step (EXDEV), not even by git mv. Plain mv works, as it copies.")
	}
	return lines
}
