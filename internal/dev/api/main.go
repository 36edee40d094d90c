// Command api fails if the module's public packages have changed in a way that would
// break a program written against the release. testdata/api/README.md has the rule.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
)

const exportDir = "testdata/api"

func main() {
	release := flag.String("record", "", "write "+exportDir+" from the release's source in this `folder`, and check nothing")
	flag.Parse()
	if err := run(*release); err != nil {
		fmt.Fprintln(os.Stderr, "api:", err)
		os.Exit(1)
	}
}

func run(release string) error {
	if release != "" {
		return record(release, exportDir)
	}
	changes, err := check(".", exportDir)
	if err != nil {
		return err
	}
	for _, change := range changes {
		fmt.Println(change)
	}
	if len(changes) > 0 {
		return errors.New("these changes break the released API; keep each old declaration, and add the new one beside it")
	}
	return nil
}
