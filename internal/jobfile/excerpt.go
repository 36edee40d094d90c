package jobfile

import (
	"cmp"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/proto"
)

const maxLine = 999_999_999

var excerptFields = fields[proto.Excerpt]{
	"path":       func(v value, e *proto.Excerpt) { e.Path = v.line(maxPath) },
	"start_line": func(v value, e *proto.Excerpt) { e.StartLine = int(v.count(maxLine)) },
	"end_line":   func(v value, e *proto.Excerpt) { e.EndLine = int(v.count(maxLine)) },
}

func (v value) excerpts() []proto.Excerpt {
	var excerpts []proto.Excerpt
	for _, item := range v.items(maxEntries) {
		var e proto.Excerpt
		if item.node.Kind == yaml.MappingNode {
			readFields(item, &e, excerptFields)
		} else {
			e = parseExcerpt(item.line(maxPath))
		}
		switch {
		case e.Path == "" && !v.f.Invalid(item.field):
			item.fail("the entry has no path", `write "path", "path:10-50" with no space, or {path, start_line, end_line}`)
		case e.EndLine != 0 && e.EndLine < e.StartLine:
			item.fail("the range ends before it starts", "put the lower line first")
		case e.Path != "":
			excerpts = append(excerpts, e)
		}
	}
	return excerpts
}

var lineRange = lazyregexp.New(`^(.+): ?(\d{1,9})(?: ?([-–]) ?(\d{1,9})?)?$`)

// parseExcerpt reads "path", "path:10-50", "path:10-" and "path:10".
func parseExcerpt(text string) proto.Excerpt {
	parts := lineRange.FindStringSubmatch(text)
	if parts == nil {
		return proto.Excerpt{Path: text}
	}
	start, _ := strconv.Atoi(parts[2])
	end, _ := strconv.Atoi(parts[4])
	start = cmp.Or(start, 1)
	if parts[3] == "" {
		end = start
	}
	return proto.Excerpt{Path: parts[1], StartLine: start, EndLine: end}
}
