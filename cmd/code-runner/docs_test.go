package main

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/planfile"
	"github.com/coderunner/code-runner/internal/repofile"
	"github.com/coderunner/code-runner/internal/shell"
)

// These tests read the manual's examples as the program would. The scenario docs.txtar runs them.

var (
	codeBlock = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	codeSpan  = regexp.MustCompile("`((?:code-runner|make) [^`]+)`")
	link      = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
)

func readPage(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func eachPage(t *testing.T, check func(t *testing.T, path, text string)) {
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, path := range append(pages, "../../README.md") {
		t.Run(filepath.Base(path), func(t *testing.T) { check(t, path, readPage(t, path)) })
	}
}

func TestTheManualsFilesLoad(t *testing.T) {
	eachPage(t, func(t *testing.T, _, page string) {
		for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
			language, text, file := block[1], block[2], filepath.Join(t.TempDir(), "example")
			if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			switch {
			case language == "markdown" || language == "yaml" && strings.Contains(text, "\ntasks:"):
				if p, err := planfile.Load(file, planfile.Options{}); err != nil || !plan.Validate(p, plan.Host{}).Valid {
					t.Errorf("not a valid plan (%v):\n%s", err, text)
				}
			case language == "yaml" && strings.Contains(text, "task_id:"):
				if job := jobfile.Read([]byte(text)); job.Errors != nil || job.Warnings != nil {
					t.Errorf("%v %v:\n%s", job.Errors, job.Warnings, text)
				}
			case language == "yaml" && strings.HasPrefix(text, "# "+repofile.Name):
				if _, err := repofile.Parse([]byte(text)); err != nil {
					t.Errorf("%v:\n%s", err, text)
				}
			case language == "yaml" && strings.HasPrefix(text, "repositories:"): // the replay's own tests read its list
			case language == "yaml":
				if _, err := config.Load(file); err != nil {
					t.Errorf("%v:\n%s", err, text)
				}
			}
		}
	})
}

func TestTheManualsCommandsExist(t *testing.T) {
	makefile := readPage(t, "../../Makefile") + "\nprecommit check:" // those of the reader's own project
	eachPage(t, func(t *testing.T, _, page string) {
		var scripts []string
		for _, span := range codeSpan.FindAllStringSubmatch(page, -1) {
			scripts = append(scripts, span[1])
		}
		for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
			if block[1] == "sh" {
				scripts = append(scripts, block[2])
			}
		}
		for _, text := range scripts {
			script, err := shell.Parse(text)
			if err != nil {
				t.Fatalf("%v: %s", err, text)
			}
			for _, call := range script.Calls() {
				switch call.Name {
				case "make":
					if !regexp.MustCompile(`(?m)^([\w-]+ )*` + call.Args[0] + `( [\w-]+)*:`).MatchString(makefile) {
						t.Errorf("no such target: make %s", call.Args[0])
					}
				case "code-runner":
					cmd, rest, err := newApp(nil, io.Discard, io.Discard).root().Find(call.Args)
					if err != nil || cmd.ParseFlags(rest) != nil || cmd.HasSubCommands() && cmd.Flags().NArg() > 0 {
						t.Errorf("no such command or flag: code-runner %s", call.Args)
					}
				}
			}
		}
	})
}

func TestTheManualsLinksLead(t *testing.T) {
	eachPage(t, func(t *testing.T, path, page string) {
		for _, match := range link.FindAllStringSubmatch(page, -1) {
			target := page
			if match[1] != "" {
				target = readPage(t, filepath.Join(filepath.Dir(path), match[1]))
			}
			if match[2] != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(target, -1), func(h []string) bool {
				return strings.NewReplacer(" ", "-", ".", "", "'", "").Replace(strings.ToLower(h[1])) == match[2]
			}) {
				t.Errorf("no heading for the link %s", match[0])
			}
		}
	})
}

// An archive has only the README, docs/ and the skill.
func TestTheManualsLinksStayInAnArchive(t *testing.T) {
	eachPage(t, func(t *testing.T, path, page string) {
		for _, match := range link.FindAllStringSubmatch(page, -1) {
			target := filepath.Join(filepath.Dir(path), match[1])
			shipped := match[1] == "" || target == "../../README.md" || strings.HasPrefix(target, "../../docs/") || strings.HasPrefix(target, "../../skills/code-runner/")
			if !shipped {
				t.Errorf("the link %s leads out of what `make dist` packs: give the path as code", match[0])
			}
		}
	})
}

func cmdExample(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 3, "example PAGE TEXT FILE")
	for _, block := range codeBlock.FindAllStringSubmatch(ts.ReadFile(filepath.Join(ts.Getenv("TESTDATA"), "..", args[0])), -1) {
		if strings.Contains(block[2], args[1]) {
			ts.Check(os.WriteFile(ts.MkAbs(args[2]), []byte(block[2]), 0o644))
			return
		}
	}
	ts.Fatalf("%s has no example with %q", args[0], args[1])
}
