package contract

import "testing"

func TestRecounted(t *testing.T) {
	const (
		edited = "diff --git a/a b/a\n@@ -0,0 +1 @@\n+one\n\n+@@ -1 +1 @@\ndiff --git a/b b/b\n@@ -7,9 +7,9 @@ def f():\n old\n\n-gone\n+new\n+newer\n\\ No newline at end of file\n"
		want   = "diff --git a/a b/a\n@@ -0,0 +1,3 @@\n+one\n+\n+@@ -1 +1 @@\ndiff --git a/b b/b\n@@ -7,3 +7,4 @@ def f():\n old\n\n-gone\n+new\n+newer\n\\ No newline at end of file\n"
	)
	if got := string(recounted([]byte(edited))); got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestALineBeyondItsHunkIsFound(t *testing.T) {
	const head = "--- a/a\n+++ b/a\n"
	for hunks, want := range map[string]int{
		"@@ -0,0 +1,2 @@\n+one\n+two\n+three\n":                      6,
		"@@ -1,2 +1,2 @@\n-a\n+b\n c\n\n d\n-e\n":                    9,
		"@@ -1 +1 @@\n-a\n+b\n@@ -5 +5 @@\n-c\n+d\n+e":               9,
		"@@ -1 +1 @@\n-a\n\\ No newline at end of file\n+b\n":        0,
		"@@ -1,2 +1,2 @@\n\n-a\n+b\n" + head + "@@ -1 +0,0 @@\n-a\n": 0,
		"@@ -1 +1 @@\r\n-a\r\n+b\r\n-- \r\n2.39.5\r\n":               0,
		"@@ -0,0 +1,9 @@\n+git refuses this itself\n":                0,
	} {
		if got := strayLine([]byte(head + hunks)); got != want {
			t.Errorf("%q: line %d, want %d", hunks, got, want)
		}
	}
}
