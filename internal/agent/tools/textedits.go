package tools

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/model"
	"github.com/coderunner/code-runner/internal/text"
)

// textReader turns a plain-text reply into tool calls. Small models seldom keep
// to the format, so a block that names no file goes to the one that it resembles.
type textReader struct {
	// files are those that the model is likely to mean: the writable ones.
	files []string
	// closed says that no other file may be written.
	closed bool
	// shown is the opening prompt. A block that is only copied from it is no edit.
	shown string
	read  func(name string) ([]byte, error)
}

// ReadCalls returns the calls that a plain-text reply to that opening prompt asks for.
func (w Workspace) ReadCalls(opening, reply string) []model.Call {
	files := w.LikelyFiles()
	return textReader{files: files, closed: w.allowsOnly(files), shown: opening, read: w.Read}.calls(reply)
}

// fileExtension matches the end of a file's name, and not that of a folder such as [...slug].
var fileExtension = lazyregexp.New(`\.[\pL\pN_+-]+$`)

// LikelyFiles returns the writable files that have been shown, then the first of the rest, and
// those that the allowlist names but that are yet to be made.
func (w Workspace) LikelyFiles() []string {
	const most = 30 // of the files that exist, and twice that in all
	files, more := w.Writable(most)
	if more {
		writable := slices.Collect(w.Task.Writable())
		shown := slices.DeleteFunc(w.Shown.Files(), func(name string) bool { return !slices.Contains(writable, name) })
		files = text.Unique(slices.Concat(shown, files))[:most]
	}
	for _, pattern := range w.Allowlist {
		if len(files) >= 2*most || !barePath.MatchString(pattern) || !fileExtension.MatchString(pattern) {
			continue
		}
		if _, err := w.Task.Read(pattern); errors.Is(err, fs.ErrNotExist) {
			files = append(files, path.Clean(pattern))
		}
	}
	return files
}

// OnlyFile returns the one file that may be written, or "" if there may be others.
func (w Workspace) OnlyFile() string {
	if files := w.LikelyFiles(); len(files) == 1 && w.allowsOnly(files) {
		return files[0]
	}
	return ""
}

func (w Workspace) allowsOnly(files []string) bool {
	return !slices.ContainsFunc(w.Allowlist, func(pattern string) bool { return !slices.Contains(files, path.Clean(pattern)) })
}

// guess is a whole file that came without a path of its own.
type guess struct {
	content  string
	likeness float64
}

func (t textReader) calls(reply string) (calls []model.Call) {
	guesses := map[string]guess{}
	named := map[string]bool{}
	previous, heading := "", ""
	for _, b := range splitBlocks(reply) {
		if b.directive != "" {
			calls = append(calls, directiveCall(b))
			continue
		}
		lines := len(b.lines)
		b.label = windowExtent.ReplaceAllString(cmp.Or(b.label, heading), "")
		heading = ""
		name := t.statedPath(&b)
		content := strings.TrimRight(strings.Join(b.lines, "\n"), "\n") + "\n"
		parts, partial := b.replacements()
		switch {
		case partial:
			for _, part := range parts {
				name = cmp.Or(name, t.holder(part.old), previous, t.likelyPath(b, part.old))
				calls = append(calls, newCall("edit_file", "path", name, "old_text", part.old, "new_text", part.new))
			}
			if len(parts) == 0 { // the tool's error says what is missing
				calls = append(calls, newCall("edit_file", "path", name))
			}
		case name == "":
			if likely := t.likelyPath(b, content); likely != "" && content != "\n" && !strings.Contains(t.shown, text.Fenced("", content)) {
				if g := t.weigh(likely, content); g.likeness >= guesses[likely].likeness {
					guesses[likely] = g
				}
			}
		case t.quotes(name, content):
			continue
		case content == "\n" && len(b.lines) < lines: // a block that holds only a path
			heading = name
			continue
		default:
			name = t.unlessInvented(name, content)
			calls = append(calls, t.rewrite(name, content))
		}
		named[name] = true
		previous = name
	}
	for _, name := range t.files {
		if g, ok := guesses[name]; ok && !named[name] {
			calls = slices.Insert(calls, 0, t.rewrite(name, g.content))
		}
	}
	return calls
}

// rewrite writes a whole file, or else the part of it that content is a new version of.
func (t textReader) rewrite(name, content string) model.Call {
	if old := t.window(name, content); old != "" {
		return newCall("edit_file", "path", name, "old_text", strings.TrimSuffix(old, "\n"), "new_text", strings.Trim(content, "\n"))
	}
	return newCall("write_file", "path", name, "content", content)
}

func directiveCall(b block) model.Call {
	switch b.directive {
	case "READ":
		name, lines, _ := strings.Cut(strings.Trim(readRange.ReplaceAllString(b.argument, ":$1"), "`"), ":")
		first, last, _ := strings.Cut(lines, "-")
		return newCall("read_file", "path", name, "start_line", first, "end_line", last)
	case "DELETE":
		return newCall("delete_file", "path", strings.Trim(b.argument, "`"))
	case "RUN":
		if strings.Count(b.argument, "`") == 2 && strings.HasPrefix(b.argument, "`") {
			b.argument = strings.Trim(b.argument, "`")
		}
		return newCall("run_command", "command", b.argument)
	}
	return newCall("give_up", "reason", b.argument)
}
