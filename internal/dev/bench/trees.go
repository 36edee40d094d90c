package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/coderunner/code-runner/internal/hostpath"
)

// goTree names Go's own source tree, as the toolchain ships it.
const goTree = "go"

// valueFile is the file that every trivial task edits.
const valueFile = "d0/d0/value.txt"

func treeLabel(tree string) string {
	if tree == goTree {
		return "Go's tree"
	}
	return tree + " files"
}

// checkout returns one owner's clean, packed checkout of a tree, and makes it on
// first use. Each side has its own, as if the other did not exist.
func (l *lab) checkout(tree, owner string) (string, error) {
	dir := filepath.Join(l.options.dir, tree+"-"+owner)
	if hostpath.Exists(dir) {
		return dir, nil
	}
	draft := filepath.Join(l.scratch, "draft")
	if err := l.fill(draft, tree); err != nil {
		return "", err
	}
	if err := l.commitAll(draft); err != nil {
		return "", err
	}
	return dir, os.Rename(draft, dir)
}

func (l *lab) commitAll(dir string) error {
	// Git reads again each file that is as new as the index, until the index is rewritten.
	return l.shell(dir, `git init -q; git -c core.bigFileThreshold=0 add -Af; git commit -qm start; git gc -q; sleep 1; git update-index --refresh --force-write-index`)
}

func (l *lab) fill(dir, tree string) error {
	if err := writeFile(filepath.Join(dir, valueFile), "start\n"); err != nil {
		return err
	}
	if tree == goTree {
		return l.shell(dir, `for part in api src test; do if [ -d "$(go env GOROOT)/$part" ]; then cp -RL "$(go env GOROOT)/$part" .; fi; done; chmod -R u+w .`)
	}
	files, err := strconv.Atoi(tree)
	if err != nil {
		return fmt.Errorf("%q is neither a number of files nor %q", tree, goTree)
	}
	random := rand.New(rand.NewPCG(1, 1))
	for i := range files - 1 { // 25 to a folder, 40 folders to a parent, about 1 KB each
		var text strings.Builder
		for range 30 {
			fmt.Fprintf(&text, "setting_%d = %d\n", random.Int32(), random.Int32())
		}
		if err := writeFile(filepath.Join(dir, fmt.Sprintf("d%d/d%d/f%d.txt", i/1000, i/25%40, i%25)), text.String()); err != nil {
			return err
		}
	}
	return nil
}

func writeFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o644)
}
