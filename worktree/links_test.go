package worktree_test

import (
	"testing"

	"github.com/coderunner/code-runner/internal/config"
)

func TestALinkMustLeadToTheSameFileInAClone(t *testing.T) {
	start := files{"impl": "a", "sub/calc": "a", "package.json": "{}", ".gitignore": "node_modules/\n"}
	playAll(t, map[string]story{
		"absolute":       {files: start, commands: []string{`ln -sf "$PWD/impl" sub/calc`}, told: "make it relative: ../impl"},
		"out and back":   {files: start, commands: []string{`ln -s "../${PWD##*/}/impl" calc`}, told: "make it relative: impl"},
		"relative":       {files: start, commands: []string{"ln -sf ../impl sub/calc; ln -s sub/calc again"}, changed: "again sub/calc"},
		"to the host":    {files: start, commands: []string{"ln -s /usr/bin/env tool"}, changed: "tool", doubt: "tool (to /usr/bin/env)"},
		"to a sibling":   {files: start, commands: []string{"ln -s ../../other sub/out"}, changed: "sub/out", doubt: "sub/out"},
		"through a link": {files: start, commands: []string{"ln -s .. sub/up; ln -s sub/up/../other out"}, changed: "out sub/up", doubt: ": out (to"},
		"to a lent folder": {
			files: start, own: files{"node_modules/a/x": ""}, commands: []string{"ln -s node_modules/a/x x"}, changed: "x", doubt: "x (to node_modules/a/x)",
		},
	}, config.ModeNamespaces, config.ModeNone)
}
