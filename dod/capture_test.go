package dod_test

import (
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/dev/testenv"
)

var capture = flag.Bool("capture", false, "run every real test runner, and rewrite testdata/captured")

// CODE_RUNNER_TEST_RUNNERS lists more folders of programs, such as a node_modules/.bin, for these tests alone.
func init() {
	if folders := os.Getenv("CODE_RUNNER_TEST_RUNNERS"); folders != "" {
		os.Setenv("PATH", folders+string(os.PathListSeparator)+os.Getenv("PATH"))
	}
}

// nodeModules returns the node_modules folder that holds a program, or "".
func nodeModules(program string) string {
	found, _ := exec.LookPath(program)
	if modules, ok := strings.CutSuffix(filepath.Dir(found), "/.bin"); ok {
		return modules
	}
	return ""
}

// need checks for tools. One that ends in "?" may be missing even where the others are required.
func need(t *testing.T, tools ...string) {
	t.Helper()
	for _, tool := range tools {
		tool, optional := strings.CutSuffix(tool, "?")
		if _, err := exec.LookPath(tool); err != nil && optional {
			t.Skipf("%s is not installed", tool)
		}
		testenv.NeedTool(t, tool)
	}
}

func readArchive(t testing.TB, name string) map[string]string {
	t.Helper()
	archive, err := txtar.ParseFile(name)
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for _, file := range archive.Files {
		files[file.Name] = string(file.Data)
	}
	return files
}

// checkOut makes a sample project in one of its states.
func checkOut(t *testing.T, name, state string, more map[string]string) string {
	t.Helper()
	files := readArchive(t, "testdata/projects/"+name+".txtar")
	edit := strings.NewReplacer(projects[name][state]...)
	for name, text := range files {
		files[name] = edit.Replace(text)
	}
	maps.Copy(files, more)
	dir := folder(t, files)
	if modules := nodeModules(strings.TrimPrefix(name, "node-")); modules != "" {
		if err := os.Symlink(modules, filepath.Join(dir, "node_modules")); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// hostDetails matches what a report says of the machine that made it.
var hostDetails = regexp.MustCompile(`(?s)<properties>.*?</properties>| hostname="[^"]*"`)

// pack returns a run as archive files, without the paths of this machine.
func pack(t *testing.T, state, dir string, run dod.Run) []txtar.File {
	neutral := strings.NewReplacer(dir, "/src/calc", os.Getenv("HOME")+"/", "/home/dev/")
	above := regexp.MustCompile(`(\.\./|/)[\w./-]*?/node_modules`)
	var files []txtar.File
	add := func(name, text string) {
		text = above.ReplaceAllString(hostDetails.ReplaceAllString(neutral.Replace(text), ""), "node_modules")
		files = append(files, txtar.File{Name: path.Join(state, name), Data: []byte(text)})
	}
	add("status", strconv.Itoa(run.ExitCode))
	add("output", run.Stdout+run.Stderr)
	for _, kind := range []struct {
		name  string
		files fs.FS
		globs []string
	}{
		{"reports", run.Reports, []string{
			"*.*/stdout", "*.*/stderr", "*.*/*succeeded", "*.*/unfinished.*", "*.*/expected.bun", "*.*/*.log", "*.*/*.events", "*.*/*.xml", "*.*/*.tap", "*.*/*.outline", "*.*/spool/_/_/_/t/*",
		}},
		{"written", run.Written, []string{"report.xml", "target/surefire-reports/*.xml", "build/test-results/test/*.xml"}},
	} {
		for _, glob := range kind.globs {
			names, _ := fs.Glob(kind.files, glob)
			for _, name := range names {
				text, err := fs.ReadFile(kind.files, name)
				if err != nil {
					t.Fatal(err)
				}
				add(kind.name+"/"+name, string(text))
			}
		}
	}
	return files
}

func captured(name string) string { return "testdata/captured/" + name + ".txtar" }

func save(t *testing.T, name, command string, files []txtar.File) {
	comment := fmt.Sprintf("What `%s` left in each state of its sample project. Made by go test -capture.\n", command)
	if err := os.WriteFile(captured(name), txtar.Format(&txtar.Archive{Comment: []byte(comment), Files: files}), 0o644); err != nil {
		t.Fatal(err)
	}
}

// replay returns the captured run of each state.
func replay(t testing.TB, name string) map[string]dod.Run {
	runs := map[string]dod.Run{}
	files := readArchive(t, captured(name))
	for file, text := range files {
		state, isStatus := strings.CutSuffix(file, "/status")
		if !isStatus {
			continue
		}
		under := func(folder string) fs.FS {
			found := fstest.MapFS{}
			for name, text := range files {
				if name, ok := strings.CutPrefix(name, state+folder); ok {
					found[name] = &fstest.MapFile{Data: []byte(text)}
				}
			}
			return found
		}
		status, _ := strconv.Atoi(strings.TrimSpace(text))
		run := printed(status, files[state+"/output"])
		run.Reports, run.Written = under("/reports/"), under("/written/")
		runs[state] = run
	}
	return runs
}
