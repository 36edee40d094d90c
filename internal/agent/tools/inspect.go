package tools

import (
	"encoding/json"
	"errors"
	"fmt"
	"go/parser"
	"go/token"
	"io"
	"path"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/text"
)

// checkSyntax parses a Go, JSON or YAML file. Any other kind passes.
func checkSyntax(name, source string) error {
	source = strings.TrimPrefix(source, text.BOM)
	switch strings.ToLower(path.Ext(name)) {
	case ".go":
		_, err := parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution)
		return err
	case ".json":
		var syntax *json.SyntaxError
		if errors.As(json.Unmarshal([]byte(source), new(json.RawMessage)), &syntax) {
			return fmt.Errorf("line %d: %w", 1+strings.Count(source[:max(syntax.Offset-1, 0)], "\n"), syntax)
		}
	case ".yaml", ".yml":
		decoder := yaml.NewDecoder(strings.NewReader(source))
		for {
			err := decoder.Decode(new(yaml.Node))
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// placeholder matches a line that stands for text left out: a comment or an
// aside, with an ellipsis and a telling word, or a telling phrase.
var placeholder = func() *lazyregexp.Regexp {
	const (
		comment  = `(?://+|#+|/\*+|\{/\*|--|;+|<!--)`
		ellipsis = `(?:\.\.\.|…)`
		subject  = `(?:code|file|functions?|methods?|class|implementation|imports|tests|contents?|lines)`
		same     = `(?:unchanged|omitted|the same|as before)`
		telling  = `(?:rest\b|unchanged|omitted|(?:existing|remaining|previous|other|original|same) (?:\w+ )?` + subject + `\b)`
		closer   = `[\s.…)\]*/}>-]*$`
	)
	return lazyregexp.New(`(?i)^(?:` +
		comment + `?\s*[(\[]?` + ellipsis + `\s+[(\[]?(?:the |keep )?` + telling +
		`|` + comment + `\s*[(\[]?(?:the |keep )?(?:rest of (?:\w+ ){0,2}\w+|(?:existing|remaining|previous) ` + subject + `)(?: here)?\s*` + ellipsis + closer +
		`|` + comment + `\s*[(\[]?(?:the )?(?:rest|remainder|(?:rest of|existing|remaining|other) (?:the )?` + subject + `) (?:is |are |remains? |stays? )?` + same + closer +
		`)`)
}()

// elision returns a placeholder line that text has and old did not, or "".
func elision(old, text string) string {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if len(line) < 200 && placeholder.MatchString(line) && !strings.Contains(old, line) {
			return line
		}
	}
	return ""
}
