package main

import (
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func helpOf(t *testing.T, path ...string) string {
	t.Helper()
	var out strings.Builder
	root := newApp(nil, &out, io.Discard).root()
	root.SetArgs(append(path, "--help"))
	if err := root.Execute(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// listed matches a line of help that gives a command's name and what it does.
var listed = regexp.MustCompile(`(?m)^  ([a-z-]+) +[A-Z]`)

func listedIn(help string) (names []string) {
	for _, match := range listed.FindAllStringSubmatch(help, -1) {
		names = append(names, match[1])
	}
	return names
}

func namesIn(groups []group) (names []string) {
	for _, g := range groups {
		names = append(names, g.names...)
	}
	return names
}

func TestHelpListsEveryCommandInItsGroup(t *testing.T) {
	got := listedIn(helpOf(t))
	if want := []string{"do", "retry", "show", "apply", "run"}; !slices.Equal(got[:5], want) {
		t.Errorf("the help starts with %q, want %q", got[:5], want)
	}
	if want := append(namesIn(commandGroups), "version", "completion", "help"); !slices.Equal(got, want) {
		t.Errorf("the help lists %q, want %q: give each command one place in commandGroups", got, want)
	}
	if got, want := listedIn(helpOf(t, "plan")), namesIn(planGroups); !slices.Equal(got, want) {
		t.Errorf("plan's help lists %q, want %q: give each command one place in planGroups", got, want)
	}
}

func TestHelpFitsATerminal(t *testing.T) {
	var check func(cmd *cobra.Command)
	check = func(cmd *cobra.Command) {
		for line := range strings.SplitSeq(helpOf(t, strings.Fields(cmd.CommandPath())[1:]...), "\n") {
			if len(line) > helpWidth {
				t.Errorf("%s: a line has %d columns: %s", cmd.CommandPath(), len(line), line)
			}
		}
		for _, sub := range cmd.Commands() {
			if cmd.Name() != "completion" { // cobra writes the help for each shell
				check(sub)
			}
		}
	}
	check(newApp(nil, io.Discard, io.Discard).root())
}
