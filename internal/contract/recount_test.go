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
