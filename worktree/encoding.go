package worktree

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// Decode returns a file's content as UTF-8, if it has a working-tree-encoding and git can read it as that.
func (t *Task) Decode(ctx context.Context, name string, content []byte) []byte {
	if isASCII(string(content)) {
		return content
	}
	c, err := t.encodingOf(ctx, name)
	if err != nil || c.encoding == "" {
		return content
	}
	if decoded, err := t.decode(ctx, c, string(content)); err == nil {
		return decoded
	}
	return content
}

// Encode returns text in a file's working-tree-encoding, or nil if it has none. It
// returns a [DeniedError] if the text cannot be written in it.
func (t *Task) Encode(ctx context.Context, name, text string) ([]byte, error) {
	c, err := t.encodingOf(ctx, name)
	if err != nil || c.encoding == "" || text == "" {
		return nil, err
	}
	hash, err := t.source.mirror.Objects.WriteBlob([]byte(text))
	if err != nil {
		return nil, err
	}
	// Git checks out what it cannot encode as it is, so only the way back tells.
	encoded, smudgeErr := t.smudge(ctx, c, hash)
	decoded, decodeErr := t.decode(ctx, c, encoded)
	if _, err := whyOf(errors.Join(smudgeErr, decodeErr)); err != nil {
		return nil, err
	}
	if string(decoded) != text {
		t.intake.keptOut[c.path] = fmt.Sprintf("its working-tree-encoding is %s, in which git cannot write all of this text", c.encoding)
		return nil, t.deny(c.path, t.intake.keptOut[c.path])
	}
	return []byte(encoded), nil
}

// encodingOf returns a conversion that does nothing but encode as a file's attributes say.
func (t *Task) encodingOf(ctx context.Context, name string) (conversion, error) {
	at, _, err := t.resolve(name, true)
	if err != nil || !storable(at) {
		return conversion{}, nil // reading or writing it will say why
	}
	if !strings.Contains(t.attributesText(ruleFiles(t.changedFile, attributesFile, []string{at})), "working-tree-encoding=") {
		return conversion{}, nil
	}
	found, err := t.conversions(ctx, t.changedFile, []string{at})
	encoding := found[at].encoding
	rules := map[string]file{attributesFile: regular("* -text -ident -filter working-tree-encoding=" + encoding + "\n")}
	return conversion{path: at, encoding: encoding, rules: rules}, err
}

func (t *Task) decode(ctx context.Context, c conversion, content string) ([]byte, error) {
	hash, err := t.clean(ctx, c, content)
	if err != nil {
		return nil, err
	}
	return t.source.mirror.Objects.Blob(hash)
}

// isASCII is false for the NULs and escapes with which some encodings hide other text in ASCII's range.
func isASCII(content string) bool {
	return !strings.ContainsFunc(content, func(r rune) bool { return r == 0 || r == '\x1b' || r >= utf8.RuneSelf })
}

var (
	utf8Name = lazyregexp.New(`(?i)^UTF-?8`)
	wideName = lazyregexp.New(`(?i)^(UTF-?(16|32)|UCS)`)

	// narrowLine is the end of a line of ASCII, which a wide encoding would pad with NULs.
	narrowLine = lazyregexp.New(`[ -~]{12}\r?\n|[ -~]\r?\n\z`)
)

// mixesInUTF8 reports whether a command has written UTF-8 to a file in another encoding.
// Git would take most such bytes for other characters, and not complain.
func mixesInUTF8(encoding, old, content string) bool {
	if utf8Name.MatchString(encoding) {
		return false
	}
	if wideName.MatchString(encoding) {
		return len(narrowLine.FindAllString(content, -1)) > len(narrowLine.FindAllString(old, -1))
	}
	// A run of bytes beyond ASCII is seldom UTF-8 by chance, and a line's worth hardly ever.
	for line := range strings.Lines(content) {
		if utf8.ValidString(line) && utf8.RuneCountInString(line) < len(line) && !strings.Contains(old, strings.TrimSpace(line)) {
			return true
		}
	}
	return false
}
