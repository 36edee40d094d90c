package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/coderunner/code-runner/internal/terminal"
	"github.com/coderunner/code-runner/proto"
)

// printResult prints a result on stdout: one line of JSON, or a summary.
func (a *app) printResult(r *proto.Result) error {
	if a.json {
		return a.printJSON(r)
	}
	return a.stdout.Summary(r)
}

// printJSON prints v on stdout as one line.
func (a *app) printJSON(v any) error {
	var raw, line strings.Builder
	encoder := json.NewEncoder(&raw)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	// JSON lets the controls from DEL upwards through, and some terminals obey them.
	for _, r := range raw.String() {
		if r >= 0x7f && unicode.IsControl(r) {
			fmt.Fprintf(&line, `\u%04x`, r)
		} else {
			line.WriteRune(r)
		}
	}
	_, err := io.WriteString(a.stdout, line.String())
	return err
}

// progress shows jobs' events on stderr until stop is called.
func (a *app) progress() (show func(proto.Event), stop func()) {
	return a.stderr.Progress()
}

// notef tells the user something on stderr, where it cannot spoil JSON.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintln(a.stderr, terminal.Clean(fmt.Sprintf(format, args...)))
}

// cleaned passes whole log lines through [terminal.Clean].
type cleaned struct{ out io.Writer }

func (c cleaned) Write(p []byte) (int, error) {
	_, err := io.WriteString(c.out, terminal.Clean(string(p)))
	return len(p), err
}
