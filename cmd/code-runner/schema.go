package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/proto"
)

func (a *app) schemaCommand() *cobra.Command {
	names := proto.SchemaNames()
	return &cobra.Command{
		Use:       "schema NAME",
		Short:     "Print the JSON Schema of a job, a result or another JSON output",
		Long:      "Print the JSON Schema of a job, or of what a command prints with --json.\n\nNAME is one of: " + strings.Join(names, ", ") + ".",
		Example:   "  code-runner schema job > job.schema.json",
		Args:      cobra.ExactArgs(1),
		ValidArgs: names,
		RunE: func(_ *cobra.Command, args []string) error {
			schema, err := proto.Schema(args[0])
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(json.RawMessage(schema))
			}
			_, err = fmt.Fprintln(a.stdout, strings.TrimSpace(string(schema)))
			return err
		},
	}
}
