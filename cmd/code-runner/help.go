package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// helpWidth is the most columns that a line of help takes.
const helpWidth = 80

// group is a heading of the help, and the commands under it in their order.
type group struct {
	title string
	names []string
}

// addGrouped adds commands to parent in the order of groups. Those that no group names come last.
func addGrouped(parent *cobra.Command, groups []group, commands []*cobra.Command) {
	for _, g := range groups {
		parent.AddGroup(&cobra.Group{ID: g.title, Title: g.title + ":"})
		for _, name := range g.names {
			i := slices.IndexFunc(commands, func(cmd *cobra.Command) bool { return cmd.Name() == name })
			if i < 0 {
				continue
			}
			commands[i].GroupID = g.title
			parent.AddCommand(commands[i])
			commands = slices.Delete(commands, i, i+1)
		}
	}
	parent.AddCommand(commands...)
}

// layOutHelp keeps the help of root and of every command below it within helpWidth.
func layOutHelp(root *cobra.Command) {
	cobra.AddTemplateFunc("fill", fill)
	root.SetHelpTemplate("{{or .Long .Short | fill}}\n\n{{.UsageString}}")
	root.SetUsageTemplate(strings.NewReplacer(
		".FlagUsages ", fmt.Sprintf(".FlagUsagesWrapped %d ", helpWidth),
		"Additional Commands:", "Other commands:",
		"Global Flags:", "Global flags:",
		"for more information about a command", "for more about a command",
	).Replace(root.UsageTemplate()))
}

// fill breaks each paragraph into lines of helpWidth. One with an indented line is a list or an example, and stays.
func fill(text string) string {
	paragraphs := strings.Split(strings.TrimSpace(text), "\n\n")
	for i, paragraph := range paragraphs {
		if !strings.Contains("\n"+paragraph, "\n ") && !strings.Contains("\n"+paragraph, "\n\t") {
			paragraphs[i] = strings.Join(linesOf(strings.Fields(paragraph)), "\n")
		}
	}
	return strings.Join(paragraphs, "\n\n")
}

func linesOf(words []string) (lines []string) {
	for _, word := range words {
		last := len(lines) - 1
		if last < 0 || len(lines[last])+len(" ")+len(word) > helpWidth {
			lines = append(lines, word)
		} else {
			lines[last] += " " + word
		}
	}
	return lines
}
