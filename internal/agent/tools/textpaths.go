package tools

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// pathPart matches one character of a path, or a bracketed part of a route's name,
// as in app/(shop)/[...slug]/page.tsx and {{name}}/setup.py.
const pathPart = `(?:[\pL\pN_./@+-]|` + bracketed + `|\([\w.-]+\)/)`

const bracketed = `\[\[?[\w.=-]+\]\]?|\{\{?[\w.-]+\}\}?`

var (
	barePath   = lazyregexp.New(`^(?:` + pathPart + `|\$)*[\pL\pN_]$`)
	decoration = lazyregexp.New("(?i)^(?:[\\s#*`'\">-]|//|/\\*|\\d+\\. |(?:updated |new |fixed )?(?:file(?:name)?|path|title)\\s*[:=])*|(?:[\\s*`'\":]|\\*/)*$")
)

// PathLike matches what may be a file's name in prose or in a command's output.
var PathLike = lazyregexp.New(pathPart + `*(?:[\pL\pN_-]|` + bracketed + `)\.[A-Za-z][A-Za-z0-9]{0,9}\b`)

// statedPath returns the path that a block gives: after its fence, on the line
// before, in a diff's header, or on its first line, which is then taken out.
func (t textReader) statedPath(b *block) string {
	first := ""
	if len(b.lines) > 0 {
		first = b.lines[0]
	}
	if i := slices.IndexFunc(b.lines, func(line string) bool { return strings.HasPrefix(line, "+++ ") }); i >= 0 && b.isDiff() {
		return t.asPath(strings.TrimPrefix(b.lines[i][len("+++ "):], "b/"))
	}
	name := cmp.Or(t.asPath(b.info[strings.LastIndexAny(b.info, ": ")+1:]), t.asPath(b.label))
	inside := t.asPath(first)
	namesItsFile := inside != "" && (inside == name || name == "" && slices.Contains(t.files, inside))
	if !namesItsFile {
		return name
	}
	if old, _ := t.read(inside); !strings.HasPrefix(toLF(string(old)), first+"\n") { // unless the file really starts so
		b.lines = b.lines[1:]
	}
	return inside
}

// asPath returns the path that is all of a line but its decoration, or "".
func (t textReader) asPath(line string) string {
	name := strings.TrimPrefix(decoration.ReplaceAllString(line, ""), "./")
	if slices.Contains(t.files, name) {
		return name
	}
	name = strings.TrimPrefix(name, "path/to/") // copied from the instructions
	if !barePath.MatchString(name) || !strings.ContainsAny(name, "./") || name == "file.ext" {
		return ""
	}
	if _, err := t.read(name); err != nil {
		if same := t.filter(func(file string) bool { return strings.HasSuffix(file, "/"+name) }); len(same) == 1 {
			return same[0]
		}
	}
	return name
}

// quotes reports whether content is only a copy of a file that may not be written, such as the test.
func (t textReader) quotes(name, content string) bool {
	old, err := t.read(name)
	return err == nil && !slices.Contains(t.files, name) && slices.Equal(withoutBlankEnds(toLF(string(old))), withoutBlankEnds(content))
}

// unlessInvented returns name, or the writable file that content is a version of
// if name neither exists nor may. Small models name a file after its function.
func (t textReader) unlessInvented(name, content string) string {
	if _, err := t.read(name); !t.closed || !errors.Is(err, fs.ErrNotExist) || slices.Contains(t.files, name) {
		return name
	}
	same := t.filter(func(file string) bool {
		return path.Ext(file) == path.Ext(name) && t.weigh(file, content).likeness >= 0.4
	})
	if len(same) == 1 {
		return same[0]
	}
	return name
}

// holder returns the only file that holds text, or "".
func (t textReader) holder(text string) string {
	holders := t.filter(func(file string) bool {
		content, _ := t.read(file) // a file that cannot be read holds nothing
		return len(loosePlaces(toLF(string(content)), text)) > 0
	})
	if len(holders) != 1 {
		return ""
	}
	return holders[0]
}

// extensions are those of the languages whose name is not their extension.
var extensions = map[string]string{
	"python": ".py", "python3": ".py", "golang": ".go", "javascript": ".js .mjs .cjs .jsx", "js": ".js .mjs .cjs .jsx",
	"typescript": ".ts .tsx", "ts": ".ts .tsx", "rust": ".rs", "ruby": ".rb", "bash": ".sh", "shell": ".sh", "yaml": ".yaml .yml",
	"markdown": ".md", "text": ".txt", "c": ".c .h", "cpp": ".cpp .cc .h .hpp", "c++": ".cpp .cc .h .hpp", "csharp": ".cs", "kotlin": ".kt",
}

// likelyPath returns the file in the block's language that its label mentions,
// that is the only one, or that is most like content. It may be "".
func (t textReader) likelyPath(b block, content string) string {
	language := strings.ToLower(b.info)
	suited := t.filter(func(file string) bool {
		return language == "" || b.isDiff() || slices.Contains(strings.Fields(cmp.Or(extensions[language], "."+language)), path.Ext(file))
	})
	for _, word := range PathLike.FindAllString(b.label, -1) {
		if i := slices.IndexFunc(suited, func(file string) bool { return file == word || path.Base(file) == word }); i >= 0 {
			return suited[i]
		}
	}
	if len(suited) == 1 && language != "" {
		return suited[0]
	}
	name, best := "", 0.0
	for _, file := range suited {
		if likeness := t.weigh(file, content).likeness; likeness > best {
			name, best = file, likeness
		}
	}
	return name
}

// weigh says how well content would do as the new text of a file: by the share
// of its lines that it keeps. It is negative for what looks like a mere part.
func (t textReader) weigh(name, content string) guess {
	data, _ := t.read(name) // a new file has no lines
	old := withoutBlankEnds(toLF(string(data)))
	lines := map[string]bool{}
	for line := range strings.Lines(content) {
		lines[strings.TrimSpace(line)] = true
	}
	kept := 0
	for _, line := range old {
		line = strings.TrimSpace(line)
		if len(line) > 1 && lines[line] {
			kept++
		}
	}
	const barely = 1e-6
	length := strings.Count(content, "\n")
	switch {
	case len(old) == 0:
		return guess{content, barely * float64(length)}
	case len(old) > 20 && length < len(old)/2 && t.window(name, content) == "":
		return guess{content, -1}
	case slices.Equal(old, withoutBlankEnds(content)): // quoted, before the new version
		return guess{content, barely}
	}
	return guess{content, float64(kept) / float64(len(old))}
}

func (t textReader) filter(keep func(file string) bool) []string {
	return slices.DeleteFunc(slices.Clone(t.files), func(file string) bool { return !keep(file) })
}
