package dod_test

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/coderunner/code-runner/dod"
)

var (
	capture     = flag.Bool("capture", false, "run every real test runner, and rewrite testdata/captured")
	nodeModules = flag.String("node-modules", "", "for -capture: a node_modules folder with jest and vitest")
)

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
func checkOut(t *testing.T, name, state string) string {
	t.Helper()
	files := readArchive(t, "testdata/projects/"+name+".txtar")
	edit := strings.NewReplacer(projects[name][state]...)
	for name, text := range files {
		files[name] = edit.Replace(text)
	}
	dir := folder(t, files)
	if *nodeModules != "" && strings.HasSuffix(name, "est") {
		if err := os.Symlink(*nodeModules, filepath.Join(dir, "node_modules")); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// hostDetails matches what a report says of the machine that made it.
var hostDetails = regexp.MustCompile(`(?s)<properties>.*?</properties>| hostname="[^"]*"`)

// pack returns a run as archive files, without the paths of this machine.
func pack(t *testing.T, state, dir string, run dod.Run) []txtar.File {
	neutral := strings.NewReplacer(dir, "/src/calc", filepath.Dir(*nodeModules)+"/node_modules", "/src/calc/node_modules", os.Getenv("HOME")+"/", "/home/dev/")
	above := regexp.MustCompile(`(\.\./)+\S*node_modules`)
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
		{"reports", run.Reports, []string{"*.*/stdout", "*.*/stderr", "*.*/*.log", "*.*/*.events"}},
		{"written", run.Written, []string{"report.xml", "target/surefire-reports/*.xml"}},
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
