package main

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
)

// The real module, the fault that is put in it, and the command that shows it.
const (
	module      = "github.com/spf13/cobra"
	faultyFile  = "args.go"
	rightLine   = "if len(args) != n {"
	faultyLine  = "if len(args) < n {"
	moduleCheck = "go test -count=1 -skip TestFailGen ./..." // those fail for root
)

// realModule compares a job with the same check, edit and check in a warm
// checkout. Each edit is new to the compiler's cache.
func (l *lab) realModule() error {
	repo := filepath.Join(l.scratch, "module")
	faulty, err := l.faultyModule(repo)
	if err != nil {
		return err
	}
	mended := func() string { return fmt.Sprintf("%s // %s", rightLine, rand.Text()) }
	ours := func() (func() error, error) {
		marker := rand.Text()
		l.model.Script(marker, scripted.Do(scripted.Tool("edit_file", map[string]any{"path": faultyFile, "old_text": "\t\t" + faultyLine + " // fault", "new_text": "\t\t" + mended()})))
		return l.runJob(l.options.binary, filepath.Join(l.scratch, "state-module"), proto.Job{
			TaskID: "bench", Prompt: "Mend ExactArgs. " + marker, Cwd: repo, Allowlist: []string{faultyFile}, DefinitionOfDone: &proto.Check{Command: moduleCheck},
		})
	}
	byHand := func() (func() error, error) {
		return func() error {
			return l.shell(repo, `if $1; then exit 1; fi; printf %s "$3" >"$2"; $1; git checkout -q -- "$2"`,
				moduleCheck, faultyFile, strings.Replace(faulty, faultyLine+" // fault", mended(), 1))
		}, nil
	}
	times, err := interleave(1, l.options.runs, ours, byHand)
	if err == nil {
		printRatio("go test job on cobra, against a warm checkout", times[0], times[1], 1.3)
	}
	return err
}

// copyModule copies a module that this one requires to dir, and downloads what that one requires.
func (l *lab) copyModule(module, dir string) error {
	from, err := output(l.command("", "go", "list", "-m", "-f", "{{.Dir}}", module))
	if err != nil {
		return err
	}
	if err := os.CopyFS(dir, os.DirFS(from)); err != nil {
		return err
	}
	download := l.command(dir, "go", "mod", "download")
	download.Env = os.Environ() // which may name a proxy
	_, err = output(download)
	return err
}

// faultyModule makes a repository of the module with the fault in it, and returns the faulty file's text.
func (l *lab) faultyModule(repo string) (string, error) {
	if err := l.copyModule(module, repo); err != nil {
		return "", err
	}
	text, err := os.ReadFile(filepath.Join(repo, faultyFile))
	if err != nil {
		return "", err
	}
	faulty := strings.Replace(string(text), rightLine, faultyLine+" // fault", 1)
	if err := writeFile(filepath.Join(repo, faultyFile), faulty); err != nil {
		return "", err
	}
	return faulty, l.commitAll(repo)
}
