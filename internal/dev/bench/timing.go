package main

import (
	"fmt"
	"slices"
	"syscall"
	"time"
)

// side readies one run of something, and returns the part that is timed.
type side func() (timed func() error, err error)

// sample is the times of one side's runs, in order of size.
type sample []time.Duration

func (s sample) median() time.Duration { return (s[(len(s)-1)/2] + s[len(s)/2]) / 2 }

func (s sample) String() string {
	if len(s) == 1 {
		return fmt.Sprintf("%d ms", s[0].Milliseconds())
	}
	return fmt.Sprintf("%d ms (%d-%d)", s.median().Milliseconds(), s[0].Milliseconds(), s[len(s)-1].Milliseconds())
}

// interleave runs the sides in turn, and drops the times of the warm-up turns.
func interleave(warmUp, runs int, sides ...side) ([]sample, error) {
	samples := make([]sample, len(sides))
	for turn := range warmUp + runs {
		for i, ready := range sides {
			timed, err := ready()
			if err != nil {
				return nil, err
			}
			syscall.Sync() // so that no side waits for what another wrote
			start := time.Now()
			if err := timed(); err != nil {
				return nil, err
			}
			if turn >= warmUp {
				samples[i] = append(samples[i], time.Since(start))
			}
		}
	}
	for _, s := range samples {
		slices.Sort(s)
	}
	return samples, nil
}

// printRatio prints a row of the table. A target of 0 is none.
func printRatio(measure string, ours, against sample, target float64) {
	ratio := float64(ours.median()) / float64(against.median())
	verdict := ""
	if target > 0 {
		verdict = judge(ratio <= target, fmt.Sprint(target))
	}
	printRow(measure, ours.String(), against.String(), fmt.Sprintf("%.3f", ratio), verdict)
}

func judge(met bool, target string) string {
	if met {
		return target + ", met"
	}
	return target + ", MISSED"
}

func printRow(measure, ours, against, ratio, target string) {
	fmt.Printf("%-46s  %-24s  %-24s  %-6s  %s\n", measure, ours, against, ratio, target)
}
