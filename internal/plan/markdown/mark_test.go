package markdown

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

func TestTickKeepsEveryOtherByte(t *testing.T) {
	text := sample(t, "tasks.md") + "- [ ] 1.2 The same id again\n"
	want := strings.NewReplacer("[ ] 1.10", "[x] 1.10", "[ ] 1.1 ", "[x] 1.1 ", "[ ] 1.2 The same", "[x] 1.2 The same").Replace(text)
	p := read(t, text)
	for encoding, encode := range encodings {
		t.Run(encoding, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "tasks.md")
			if err := os.WriteFile(path, encode(text), 0o640); err != nil {
				t.Fatal(err)
			}
			for _, id := range []string{"1.10", "1.1", "1.1", "1.2a", "1.2-2"} {
				if err := Mark(path, taskOf(t, p, id), true); err != nil {
					t.Fatal(err)
				}
			}
			if got, _ := os.ReadFile(path); !bytes.Equal(got, encode(want)) {
				t.Errorf("the file is now %q", got)
			}
		})
	}
}

func save(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Error(err)
	}
}

func saved(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// In these texts, {ab} is a box that holds a before the task is marked, and b after.
func TestMarkSetsStepsAndGroups(t *testing.T) {
	for _, c := range []struct {
		id   string
		done bool
		text string
	}{
		{"1.1", true, "- [ ] 1. G\n  - {-x} 1.1 A\n  - [ ] 1.2 B\n"},
		{"1.2", true, "- {~x} 1. G\n- [X] 1.1 A\n- { x} 1.2 B\n- [ ]* 1.3 C\n"},
		{"1.2", true, "- [ ] 1. G\n  - [ ] 1.1 A\n  - { x}* 1.2 B\n"},
		{"1.1", true, "- [ ] 1. G\n  - { x}* 1.1 A\n  - [ ]* 1.2 B\n"},
		{"1.1", true, "- [ ] 1. P\n  - A step\n  - { x} 1.1 A\n"},
		{"1.1", false, "- {x } 1. G\n  - {X } 1.1 A\n  - [x] 1.2 B\n"},
		{"1.2", false, "- [x] 1. G\n  - [x] 1.1 A\n  - {x }* 1.2 B\n"},
		{"1.1", true, "## 1. S\n- [x] 1.1 A\n  - { x} 1.1.1 A step\n  - [ ] A note\n"},
		{"1", true, "## 1. S\n- { x} A [ ]\n  - {-x} B\n- [X] C\n## 2. T\n- [ ] A\n"},
		{"1", true, "### Task 1: A\n- { x} Step\n```\n- [ ] Example\n```\n- { x} Step\n### Task 2: B\n- [ ] Step\n"},
		{"1", true, "### Task 1: Draw a [ ] box { x}\n"},
		{"1", false, "### {x } Task 1: A\n- [x] Step\n"},
	} {
		var before, after string
		for i, piece := range strings.Split(c.text, "{") {
			if i > 0 {
				before += "[" + piece[:1] + "]"
				after += "[" + piece[1:2] + "]"
				piece = piece[3:]
			}
			before += piece
			after += piece
		}
		encode := encodings["utf-16be"]
		got, err := withMarks(encode(before), t.TempDir(), taskOf(t, read(t, before), c.id), c.done)
		if err != nil || !bytes.Equal(got, encode(after)) {
			t.Errorf("%q became %q: %v", c.text, strings.ReplaceAll(string(got), "\x00", ""), err)
		}
	}
}

func TestMarkFindsItsTaskInAnEditedFile(t *testing.T) {
	const (
		distinct = "- [ ] 1.1 A\n- [ ] 1.2 B\n  - Its step\n"
		twins    = "- [ ] 1.1 Check\n- [ ] 1.2 Check\n"
	)
	// Task 1.2 is ticked. A "+" stands for the box that should be, and with none it is an error.
	for _, c := range []struct{ was, is string }{
		{distinct, "- [ ] 1.1 A\n- [ ] 1.2 New\n- + 1.3 B\n  - Its step\n"},
		{distinct, "- + 1.1 B  \n\n\n  - Its step\n- [ ] 1.2 A\n"},
		{distinct, "- [ ] 1.1 A\n- [ ] 1.2 New\n- + 1.2 B\n  - Its step\n"},
		{distinct, "- [ ] 1.1 A\n- [ ] 1.2 B\n  - Another step\n"},
		{distinct, "- [ ] 1.1 A\n- [ ] 1.2 [VERIFY] B\n  - Its step\n"},
		{distinct, "- [ ] 1.1 A\n## Later\n- [ ] 2.1 B\n  - Its step\n"},
		{distinct, ""},
		{twins, "- [ ] 1.1 New\n- [ ] 1.2 Check\n- + 1.3 Check\n"},
		{twins, "- [ ] 1.1 Check\n- + 1.2 Check\n- [ ] 1.3 Check\n"},
		{twins, "- [ ] 1.2 Check\n"},
		{"- [ ] 1. A\n  - [ ] 1.2 Test\n- [ ] 2. B\n  - [ ] 2.2 Test\n", "- [ ] 1. B\n  - [ ] 1.2 Test\n"},
		{"- [ ] 1. A\n  - [ ] 1.2 Test\n- [ ] 2. B\n  - [ ] 2.2 Test\n", "- [ ] 1. B\n  - [ ] 1.2 Test\n- + 2. A\n  - + 2.2 Test\n"},
	} {
		got, err := withMarks([]byte(strings.ReplaceAll(c.is, "+", "[ ]")), t.TempDir(), taskOf(t, read(t, c.was), "1.2"), true)
		if want := strings.ReplaceAll(c.is, "+", "[x]"); want == c.is && err == nil || want != c.is && string(got) != want {
			t.Errorf("%q became %q: %v", c.is, got, err)
		}
	}
}

func TestASaveAfterTheReadIsNotWrittenOver(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tasks.md")
	save(t, path, "# A title\n- [ ] 1.1 A\n")
	same(t, patchFile(path, []byte("- [ ] 1.1 A\n"), []byte("- [x] 1.1 A\n")) != nil, true)
	same(t, saved(t, path), "# A title\n- [ ] 1.1 A\n")
}

func TestMarkWaitsForASaveInPlace(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tasks.md")
	save(t, path, "")
	time.AfterFunc(saveTime/2, func() { save(t, path, "# A title\n- [ ] 1.1 A\n") })
	if err := Mark(path, read(t, "- [ ] 1.1 A\n").Tasks[0], true); err != nil {
		t.Fatal(err)
	}
	same(t, saved(t, path), "# A title\n- [x] 1.1 A\n")
}

func TestASaveWaitsForTheTick(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has leases")
	}
	path := filepath.Join(t.TempDir(), "tasks.md")
	save(t, path, "old")
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	if !holdOffWriters(file) {
		t.Skip("this file system has no leases")
	}
	over := make(chan struct{})
	go func() {
		defer close(over)
		save(t, path, "new")
	}()
	time.Sleep(saveTime) // in which a save that did not wait would end
	if _, err := file.WriteAt([]byte("x"), 0); err != nil {
		t.Error(err)
	}
	file.Close()
	<-over
	same(t, saved(t, path), "new")
}
