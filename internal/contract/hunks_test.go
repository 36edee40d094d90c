package contract

import (
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
)

func TestRecounted(t *testing.T) {
	const (
		edited = "diff --git a/a b/a\n@@ -0,0 +1 @@\n+one\n\n+@@ -1 +1 @@\ndiff --git a/b b/b\n@@ -7,9 +7,9 @@ def f():\n old\n\n-gone\n+new\n+newer\n\\ No newline at end of file\n"
		want   = "diff --git a/a b/a\n@@ -0,0 +1,3 @@\n+one\n+\n+@@ -1 +1 @@\ndiff --git a/b b/b\n@@ -7,3 +7,4 @@ def f():\n old\n\n-gone\n+new\n+newer\n\\ No newline at end of file\n"
	)
	if got := string(recounted([]byte(edited))); got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestBlankLinesAfterAHunkAreNotCounted(t *testing.T) {
	const (
		changed = "diff --git a/a b/a\n@@ -1,2 +1,3 @@\n a\n+b\n\n" // its last line is a blank one of the file
		another = "@@ -7,1 +8,2 @@\n+c\n d\n"
		added   = "diff --git a/b b/b\n@@ -0,0 +1,1 @@\n+e\n\\ No newline at end of file\n"
	)
	if got := string(recounted([]byte(changed + "\n" + another + "\n\r\n" + added + "\n"))); got != changed+another+added {
		t.Errorf("got:\n%s", got)
	}
}

func TestALineThatGitWouldDropIsFound(t *testing.T) {
	const (
		head = "--- a/a\n+++ b/a\n"
		hunk = "@@ -1 +1 @@\n-a\n+b\n"
		mail = "From 6fff96497b2573019be54792e85bc3678a27f7f1 Mon Sep 17 00:00:00 2001\n\n- one\n+ two\n@@ three\n---\n"
	)
	for hunks, want := range map[string]int{
		"@@ -0,0 +1,2 @@\n+one\n+two\n+three\n":                      6,
		"@@ -1,2 +1,2 @@\n-a\n+b\n c\n\n d\n-e\n":                    9,
		"@@ -1 +1 @@\n-a\n+b\n@@ -5 +5 @@\n-c\n+d\n+e":               9,
		"@@ -1 +1 @@\n-a\n\\ No newline at end of file\n+b\n":        0,
		"@@ -1,2 +1,2 @@\n\n-a\n+b\n" + head + "@@ -1 +0,0 @@\n-a\n": 0,
		"@@ -1 +1 @@\r\n-a\r\n+b\r\n-- \r\n2.39.5\r\n":               0,
		"@@ -0,0 +1,9 @@\n+git refuses this itself\n":                0,

		hunk + "@@\n c\n+d\n":                                                6,
		hunk + "# lost its sign\n+c\n":                                       7,
		hunk + "-- \n+c\n":                                                   7,
		hunk + "--- a comment of SQL\n":                                      6,
		hunk + "+++ c\n":                                                     6,
		hunk + head + "@@ ... @@\n-c\n":                                      8,
		hunk + "diff --git a/b b/b\nnew file mode 100644\n+c\n":              8,
		"@@\n+a\n" + head + hunk:                                             3,
		hunk + mail + head + hunk + "+c\n":                                   17,
		hunk + "-- \n2.39.5\n\n" + mail + head + hunk:                        0,
		hunk + "-- \nCall\n+1 555 0100\n":                                    0,
		hunk + "# HG changeset patch\ndiff -u shows\n+ more\n" + head + hunk: 0,
		hunk + "\n------------\n":                                            0,
		hunk + "\n--------------2.39.5--\n":                                  0,
		hunk + "\nWhat it does:\n- mends a\n":                                0,
		"@@ -1 +1 @@\n--- a\n+++ b\n":                                        0,
	} {
		if got := strayLine([]byte(head + hunks)); got != want {
			t.Errorf("%q: line %d, want %d", hunks, got, want)
		}
	}
}

func TestNewTestsHoldNothingThatGitWouldDropOrMisplace(t *testing.T) {
	const (
		head    = "--- /dev/null\n+++ b/a\n"
		file    = head + "@@ -0,0 +1 @@\n+a\n"
		unended = "\\ No newline at end of file\n"
	)
	for patch, want := range map[string]int{
		file + "lost its sign\n":                                     5,
		file + "    lost its sign\n":                                 5,
		file + "  --- /dev/null\n  +++ b/b\n  @@ -0,0 +1 @@\n  +b\n": 5,
		"*** Add File: b\n+b\n" + file:                               1,
		file + "Only in b: b\n":                                      5,
		file + "Binary files a/b and b/b differ\n":                   5,
		head + "@@ -2,0 +3 @@\n+a\n":                                 3,
		head + "@@ -0,0 +1,2 @@\n+a\n" + unended + "+b\n":            5,
		head + "@@ -1 +1,2 @@\n a\n" + unended + "+b\n":              5,
		head + "@@ -1 +1 @@\n-a\n" + unended + "+b\n" + unended:      0,
		"\nIndex: a\n=====\ndiff -ruN a/a b/a\n" + file + "\n":       0,
	} {
		if got := faultInTests([]byte(patch)).line; got != want {
			t.Errorf("%q: line %d, want %d", patch, got, want)
		}
	}
}

func TestWhatGitWritesIsTakenForNewTests(t *testing.T) {
	lines := strings.Repeat("line\n", 9)
	repo := testenv.NewRepo(t, map[string]string{"gone": "x\n", "old": lines, "script": "x\n", "unended": "x"})
	repo.Git("rm", "-q", "gone")
	repo.Git("mv", "old", "new")
	repo.Git("update-index", "--chmod=+x", "script")
	repo.Commit(map[string]string{"image": "\x00\x01", "unended": "x\ny", "empty": "", "copy": lines})
	for _, args := range [][]string{{"diff", "-C", "HEAD~"}, {"show"}, {"format-patch", "--stdout", "--root"}} {
		patch := repo.Git(append(args, "--binary", "HEAD")...) + "\n"
		if fault := faultInTests(recounted([]byte(patch))); fault.line != 0 {
			t.Errorf("%v in:\n%s", fault, patch)
		}
	}
}
