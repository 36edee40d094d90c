package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/internal/fleet/embedded"
)

func (l *lab) manySlots() error {
	const slots, think = 64, 5 * time.Second
	w, err := l.startWorker(slots)
	if err != nil {
		return err
	}
	defer w.stop()
	idle, err := w.atRest()
	if err != nil {
		return err
	}
	if _, err := interleave(1, 0, w.batch(1, 0)); err != nil {
		return err
	}
	times, err := interleave(0, (l.options.runs+1)/2, w.batch(slots, think), w.batch(1, think))
	if err != nil {
		return err
	}
	after, err := w.atRest()
	if err != nil {
		return err
	}
	printRatio("64 jobs on 64 slots, against one alone", times[0], times[1], 1.5)
	printMemory("Worker memory, idle", idle.megabytes, 45)
	printMemory("Worker memory, peak with those 64", after.peakMegabytes, 300)
	return nil
}

func printMemory(measure string, megabytes, limit float64) {
	printRow(measure, fmt.Sprintf("%.1f MB", megabytes), "", "", judge(megabytes < limit, fmt.Sprintf("%.0f MB", limit)))
}

// soakAlone is the soak with the NATS server in this process, not the worker's.
func (l *lab) soakAlone() error {
	dir, err := os.MkdirTemp(l.scratch, "nats-")
	if err != nil {
		return err
	}
	server, err := embedded.Start(dir, "127.0.0.1:0", nil)
	if err != nil {
		return err
	}
	defer server.Close()
	token, err := fleet.ReadSecret(filepath.Join(dir, fleet.TokenFile))
	if err != nil {
		return err
	}
	return l.soak("--nats", strings.Replace(server.URL(), "//", "//"+token+"@", 1))
}

// soak shows what the worker holds after each tenth of a long run of jobs.
func (l *lab) soak(nats ...string) error {
	const slots, steps, batch = 4, 10, 50 // each job that is waited for polls, so a larger batch would measure that
	w, err := l.startWorker(slots, nats...)
	if err != nil {
		return err
	}
	defer w.stop()
	w.noBlindTests = true // the job itself still goes to their store
	perStep := max(1, l.options.soakJobs/steps)
	for step := 1; step <= steps; step++ {
		for left := perStep; left > 0; left -= batch {
			if _, err := interleave(1, 0, w.batch(min(left, batch), 0)); err != nil {
				return err
			}
		}
		f, err := w.atRest()
		if err != nil {
			return err
		}
		printRow(fmt.Sprintf("Worker after %d jobs", step*perStep), fmt.Sprintf("%.1f MB, peak %.1f", f.megabytes, f.peakMegabytes),
			fmt.Sprintf("%d goroutines, %d files, %d mounts, %d task folders", f.goroutines, f.files, f.mounts, f.tasks), "", "")
	}
	return nil
}
