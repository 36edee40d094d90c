package main

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/terminal"
)

// typed gathers what a suggested command must repeat. A flag that came from the
// environment is left out, since the next command will find it there too.
func typed(cmd *cobra.Command, args []string) terminal.Typed {
	var t terminal.Typed
	var all []string
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		words := flagWords(flag)
		all = append(all, words...)
		switch flag.Name {
		case "config", "state-dir", "nats":
			t.Place = append(t.Place, words...)
		case "model", "base-url":
			t.Model = append(t.Model, words...)
		case "cwd", "run-dir":
			t.Plan = append(t.Plan, words...)
		}
	})
	if !startsOneJob(cmd, args) {
		return t
	}
	command := strings.Fields(cmd.CommandPath())[1:]
	t.Again = slices.Concat(command, args, all)
	if cmd.ArgsLenAtDash() >= 0 {
		t.Again = slices.Concat(command, all, []string{"--"}, args)
	}
	return t
}

func startsOneJob(cmd *cobra.Command, args []string) bool {
	return slices.Contains([]string{"run", "check", "do", "draft", "tasks", "retry"}, cmd.Name()) || cmd.Name() == "submit" && len(args) == 1
}

// login matches what a URL has between its scheme, if it has one, and its host.
var login = lazyregexp.New(`(^|://)[^/]*@`)

// flagWords spells a flag so that it works from any folder, and gives away no password.
func flagWords(flag *pflag.Flag) []string {
	name, value := "--"+flag.Name, flag.Value.String()
	if list, ok := flag.Value.(pflag.SliceValue); ok {
		var words []string
		for _, item := range list.GetSlice() {
			words = append(words, name, item)
		}
		return words
	}
	switch {
	case flag.NoOptDefVal == value && value != "":
		return []string{name}
	case flag.NoOptDefVal != "":
		return []string{name + "=" + value}
	case flag.Name == "nats", flag.Name == "base-url":
		urls := strings.Split(value, ",")
		for i, url := range urls {
			urls[i] = login.ReplaceAllString(url, "${1}LOGIN@")
		}
		value = strings.Join(urls, ",")
	case value != "" && slices.Contains([]string{"config", "state-dir", "cwd", "run-dir"}, flag.Name):
		if path, err := filepath.Abs(value); err == nil {
			value = path
		}
	}
	return []string{name, value}
}
