package web

import (
	"cmp"
	"fmt"
	"html/template"
	"path"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/jobid"
	"github.com/coderunner/code-runner/internal/plan/view"
	"github.com/coderunner/code-runner/internal/terminal"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// templateFuncs return plain text, which the templates escape. None may return template.HTML.
var templateFuncs = template.FuncMap{
	"ago": ago, "took": took, "cost": cost, "tokens": terminal.Tokens, "spend": terminal.Spend, "count": text.Count,
	"clean": terminal.Clean, "fit": fit, "clip": clip, "quote": terminal.Quote, "words": words, "headline": headline, "sentence": text.Sentence, "join": strings.Join, "prose": prose,
	"doing": doing, "shortID": jobid.Short, "shortCommit": shortCommit, "repoName": repoName,
	"checkNames": terminal.CheckNames, "hunkNames": terminal.HunkNames, "amendment": terminal.Amendment, "exactLines": view.ExactLines,
	"badge": func(tone, label string) badge { return badge{tone, label} },
	"named": func(label string, items []string) named { return named{label, items} },
	"next":  func(n int) int { return n + 1 },
}

// badge is a state in a word. Its tone is good, bad, warn, busy or idle, each with a colour and a mark.
type badge struct{ Tone, Label string }

// named is a list under a label.
type named struct {
	Label string
	Items []string
}

func ago(t time.Time) string {
	since := time.Since(t)
	switch {
	case t.IsZero():
		return ""
	case since < time.Minute:
		return "just now"
	case since < time.Hour:
		return fmt.Sprintf("%d min ago", int(since.Minutes()))
	case since < 2*day:
		return fmt.Sprintf("%d h ago", int(since.Hours()))
	}
	return fmt.Sprintf("%d days ago", int(since/day))
}

const day = 24 * time.Hour

func took(milliseconds int64) string {
	return terminal.Duration(time.Duration(milliseconds) * time.Millisecond)
}

// cost is in dollars, or in tokens if the backend has no price.
func cost(u proto.Usage) string {
	if u.CostUSD > 0 {
		return terminal.Dollars(u.CostUSD)
	}
	return terminal.Tokens(u)
}

func fit(width int, s string) string { return terminal.Fit(terminal.Line(s), width) }

// clip is [fit] for a text of many lines.
func clip(bytes int, s string) string { return strings.TrimSpace(terminal.Clean(text.Clip(s, bytes))) }

var spellOut = strings.NewReplacer("dod_", "definition of done ", "_", " ")

// words makes a name such as goal_achieved read as words.
func words(name any) string { return spellOut.Replace(fmt.Sprint(name)) }

// headline is [words] for a heading.
func headline(name any) string { return strings.TrimSuffix(text.Sentence(words(name)), ".") }

func shortCommit(commit string) string { return fmt.Sprintf("%.10s", commit) }

// repoName is the last part of a repository's path or URL.
func repoName(source string) string {
	if source == "" {
		return ""
	}
	return cmp.Or(path.Base(strings.TrimSuffix(strings.TrimSuffix(source, ".git"), "/")), source)
}

type span struct {
	Text   string
	IsCode bool
}

// prose splits a message at its backticks, unless one of them is never closed.
func prose(message string) (spans []span) {
	message = terminal.Clean(message)
	parts := strings.Split(message, "`")
	if len(parts)%2 == 0 {
		return []span{{Text: message}}
	}
	for i, part := range parts {
		spans = append(spans, span{Text: part, IsCode: i%2 == 1})
	}
	return spans
}
