// Command bench measures a code-runner binary beside baselines, with a scripted
// model, and prints a table. `make bench` runs it; docs/performance.md explains it.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
)

// part is a group of measures that can be run alone.
type part struct {
	name    string
	measure func(*lab) error
}

// bytesPart prints a table of its own, so it comes last.
const bytesPart = "bytes"

var parts = []part{
	{"landed", (*lab).landedTasks},
	{"patch", (*lab).patchTasks},
	{"cold", (*lab).coldTasks},
	{"slots", (*lab).manySlots},
	{"line", (*lab).oneBranch},
	{"soak", (*lab).soakAlone},
	{"soak-embedded", func(l *lab) error { return l.soak() }},
	{"module", (*lab).realModule},
	{"agents", (*lab).otherAgents},
	{"builds", (*lab).otherBuild},
	{bytesPart, (*lab).bytesSent},
}

type options struct {
	binary, dir, only, trees string
	aider, mini, against     string
	runs, soakJobs           int
}

func main() {
	var o options
	flag.StringVar(&o.binary, "binary", "bin/code-runner", "the program to measure")
	flag.StringVar(&o.dir, "dir", "", "a folder in which to keep the repositories for the next run (default: a temporary one)")
	flag.StringVar(&o.only, "only", "", "the parts to run, with commas between: "+strings.Join(partNames(), ", "))
	flag.StringVar(&o.trees, "trees", "1000,10000,100000,go", "the repositories: numbers of files, or go for Go's own tree")
	flag.IntVar(&o.runs, "runs", 7, "timed runs of each side")
	flag.IntVar(&o.soakJobs, "jobs", 2000, "jobs in the soak")
	flag.StringVar(&o.aider, "aider", "", "the aider program to compare with")
	flag.StringVar(&o.mini, "mini", "", "mini-swe-agent's mini program to compare with")
	flag.StringVar(&o.against, "against", "", "another build of code-runner to compare with")
	flag.Parse()
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(o options) error {
	chosen := partNames()
	if o.only != "" {
		chosen = strings.Split(o.only, ",")
	}
	for _, name := range chosen {
		if !slices.Contains(partNames(), name) {
			return fmt.Errorf("there is no part %q; choose from %s", name, strings.Join(partNames(), ", "))
		}
	}
	if o.runs < 1 {
		return fmt.Errorf("-runs is %d; make it 1 or more", o.runs)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	l, err := openLab(ctx, o)
	if err != nil {
		return err
	}
	defer l.close()

	if o.only != bytesPart {
		printRow("Measure", "Ours", "Against", "Ratio", "Target")
	}
	for _, p := range parts {
		if slices.Contains(chosen, p.name) {
			if err := p.measure(l); err != nil {
				return fmt.Errorf("%s: %w", p.name, err)
			}
		}
	}
	return nil
}

func partNames() []string {
	var names []string
	for _, p := range parts {
		names = append(names, p.name)
	}
	return names
}
