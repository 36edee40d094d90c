package agent

import (
	"slices"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/agent/loop"
	"github.com/coderunner/code-runner/internal/model"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/internal/text"
)

// TestTools runs its calls in order, on one task.
func TestTools(t *testing.T) {
	b := newBench(t)
	b.job.Allowlist, b.job.Hidden = []string{"src"}, []string{"src/hidden.txt"}
	for name, text := range map[string]string{
		"src/a.go": "package a\n\nfunc A() {}\n", "src/dos.txt": text.BOM + "a\r\nb\r\n", "src/latin.txt": "caf\xe9\nold\n",
		"src/run.sh": "#!/bin/sh\necho old\n", "src/hidden.txt": "func canary", "src/loose.json": "// note\n{}", "src/image.bin": "func\x00",
		"src/le.ps1": "\xff\xfea\x00\r\x00\n\x00\xe9\x00\r\x00\n\x00", "src/be.ps1": "\xfe\xff\x00a\x00\n", "src/torn.bin": "\xff\xfe\x00\xd8a\x00",
		"long.txt": strings.Repeat("a long line of text\n", 5000),
	} {
		b.files[name] = text
	}
	b.prepare()
	log := b.agent.loop.Transcript
	tools := loop.NewToolbox(newChange(b.agent.options, Goal{Task: b.task}, log).role(), log, &loop.Round{}, 2000)
	for _, test := range [][3]string{
		{"read_file", `{"path":"src/a.go","start_line":"3","end_line":null}`, "src/a.go (lines 3-3 of 3)\n```\nfunc A() {}\n```"},
		{"read_file", `{"path":"long.txt"}`, "(lines 1-100 of 5000)"},
		{"read_file", `{"path":"src/a.go","start_line":9}`, "it has only 3 lines"},
		{"read_file", `{"path":"src/image.bin"}`, "binary, 5 bytes"},
		{"read_file", `{"path":"src/hidden.txt"}`, "Error: src/hidden.txt does not exist"},
		{"list_files", ``, "long.txt\nnotes.txt\nsrc/a.go\n"},
		{"list_files", `{"glob":"./src/"}`, "src/dos.txt\nsrc/image.bin\n"},
		{"list_files", `{"glob":"*.go"}`, "src/a.go\n"},
		{"list_files", `{"glob":"[a"}`, "Error: \"[a\" is not a valid glob"},
		{"search", `{"pattern":"^func"}`, "src/a.go:3: func A() {}\n"},
		{"search", `{"pattern":"A(","glob":"src"}`, "src/a.go:3:"},
		{"search", `{"pattern":"long"}`, "There are more."},
		{"search", `{"pattern":"cana.y"}`, "No line matches."},

		{"edit_file", `{"path":"src/dos.txt","old_text":"a\nb","new_text":"a\nc\nd"}`, "Wrote"},
		{"write_file", `{"path":"src/dos.txt","content":"a\nc\nd\n"}`, "already held exactly this text"},
		{"write_file", `{"path":"src/latin.txt","content":"caf\ufffd\nnew\n"}`, "Error: src/latin.txt is not UTF-8"},
		{"edit_file", `{"path":"src/latin.txt","old_text":"old","new_text":"new"}`, "Wrote"},
		{"read_file", `{"path":"src/le.ps1"}`, "```\na\né\n```"},
		{"search", `{"pattern":"^é"}`, "src/le.ps1:2: é"},
		{"edit_file", `{"path":"src/le.ps1","old_text":"x","new_text":"b"}`, "Error: src/le.ps1 is unchanged"},
		{"edit_file", `{"path":"src/le.ps1","old_text":"a\n","new_text":"b\n"}`, "Wrote"},
		{"write_file", `{"path":"src/be.ps1","content":"b\n"}`, "Wrote"},
		{"read_file", `{"path":"src/torn.bin"}`, "binary, 6 bytes"},
		{"edit_file", `{"path":"src/run.sh","old_text":"old","new_text":"new"}`, "Wrote"},
		{"run_command", `{"command":"src/run.sh; exit 3"}`, "Exit status 3.\nnew"},
		{"write_file", `{"path":"src/a.go","content":"package a\n// ... rest unchanged ...\n"}`, "Error: src/a.go is unchanged"},
		{"edit_file", `{"path":"src/a.go","old_text":"{}","new_text":"{"}`, "was written, but it now has a syntax error: src/a.go:3:"},
		{"write_file", `{"path":"src/b.json","content":"{\n\"a\": 1,\n}"}`, "syntax error: line 3"},
		{"write_file", `{"path":"src/b.yml","content":"a: 1\n---\nb: [\n"}`, "syntax error: yaml: line 3"},
		{"write_file", `{"path":"src/loose.json","content":"// note\n[]"}`, "Wrote"},
		{"edit_file", `{"path":"src/new.txt","old_text":"","new_text":"x"}`, "Wrote"},
		{"edit_file", `{"path":"src/absent.txt","old_text":"a","new_text":"b"}`, "Error: src/absent.txt does not exist"},
		{"delete_file", `{"path":"src/b.yml"}`, "Deleted"},
		{"delete_file", `{"path":"notes.txt"}`, "The allowlist is: src"},
		{"run_command", `{"command":"seq 100000; touch src/c notes.new"}`, "Kept its changes to src/c.\nDropped its changes to notes.new."},
		{"run_command", `{"command":"echo OSError: Invalid cross-device link"}`, "Plain mv works"},
		{"run_command", `{"command":"mkdir src/empty"}`, "src/empty/.gitkeep"},
		{"write_file", `{"path":"src/odd[1","content":"x"}`, "Wrote"},
		{"list_files", `{"glob":"odd[1"}`, "src/odd[1\n"},
		{"write_file", `{"path":"src/.gitignore","content":"odd*"}`, "Wrote src/.gitignore.\nGit now ignores src/odd[1"},

		{"write_file", `{"path":"src/new.txt"}`, "Error: content is missing"},
		{"write_file", `{"path":"src/new.txt","content":null}`, "Error: content is missing"},
		{"write_file", `{"path":"src/new.txt","content":{"a":1}}`, "Error: the arguments are not"},
		{"write_file", `{"path":"src/new.txt","cont`, "Error: the arguments are not"},
		{"write_file", `{"path":"src/a\u0000b","content":""}`, "Error:"},
		{"run_command", `{"command":"a\u0000b"}`, "Error: the command holds a NUL"},
		{"apply_patch", `{}`, `Error: there is no tool "apply_patch". The tools are read_file, `},
	} {
		results, err := tools.RunAll(t.Context(), []model.Call{{ID: "c", Name: test[0], Arguments: test[1]}}, false)
		must(t, err)
		if text := results[0].Text; !strings.Contains(text, test[2]) || len(text) > 2200 || strings.Contains(text, "canary") {
			t.Errorf("%s %s gave %d bytes, want %q:\n%s", test[0], test[1], len(text), test[2], text)
		}
	}
	equal(t, []string{b.read("src/dos.txt"), b.read("src/latin.txt"), b.read("src/new.txt")}, []string{text.BOM + "a\r\nc\r\nd\r\n", "caf\xe9\nnew\n", "x"})
	equal(t, []string{b.read("src/le.ps1"), b.read("src/be.ps1")}, []string{"\xff\xfeb\x00\r\x00\n\x00\xe9\x00\r\x00\n\x00", "\xfe\xff\x00b\x00\n"})
	equal(t, slices.Contains(b.task.Changed(), "src/b.yml"), false)
}

func TestAReadCountsAsSeenOnlyFromTheNextReply(t *testing.T) {
	b := newBench(t,
		scripted.Round{Calls: []scripted.Call{tool("read_file", "path", "words.txt"), words("too soon\n")}, More: true},
		do(words(strings.Repeat("a draft\n", 1000)), words(solved)))
	b.files["words.txt"] = strings.Repeat("a line of a long file\n", 900)
	b.solve("")
	holds(t, b.script.Request(1), "that you have not seen")
	equal(t, b.read("words.txt"), solved)
}
