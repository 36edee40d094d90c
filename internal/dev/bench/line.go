package main

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
)

const lineJobs = 16

// oneBranch times many jobs for one branch against one, on two workers of 8 slots.
func (l *lab) oneBranch() error {
	first, err := l.startWorker(lineJobs / 2)
	if err != nil {
		return err
	}
	defer first.stop()
	address, addressErr := fleet.ReadSecret(filepath.Join(first.state, fleet.AddressFile))
	token, err := fleet.ReadSecret(filepath.Join(first.state, fleet.TokenFile))
	if err := cmp.Or(addressErr, err); err != nil {
		return err
	}
	second, err := l.startWorker(lineJobs/2, "--nats", strings.Replace(address, "//", "//"+token+"@", 1))
	if err != nil {
		return err
	}
	defer second.stop()

	for _, kind := range []struct {
		name    string
		gate    proto.BlindGate
		clashes int
		target  float64
	}{
		{"16 before_apply jobs, against one", proto.BeforeApply, 0, 3},
		{"16 after_apply jobs, against one", proto.AfterApply, 0, 7},
		{"16 before_apply, 3 fail merged, against one", proto.BeforeApply, 3, 5},
	} {
		times, err := interleave(0, (l.options.runs+1)/2, first.landings(lineJobs, kind.gate, kind.clashes), first.landings(1, kind.gate, 0))
		if err != nil {
			return err
		}
		printRatio(kind.name, times[0], times[1], kind.target)
	}
	return nil
}

// landings is one `submit --wait` of n jobs that each add a file. Their checks take 2 s each.
// So many pairs of them clash: either passes alone, and fails on top of the other.
func (w *worker) landings(n int, gate proto.BlindGate, clashes int) side {
	return func() (func() error, error) {
		folder := "line-" + rand.Text()
		args := []string{"submit", "--wait", "--json", "--state-dir", w.state}
		for i := range n {
			job := slowJob(w.repo, folder, i, gate)
			if i/2 < clashes {
				job.DefinitionOfDone.Command += fmt.Sprintf(" && test ! -e %s/%d", folder, i^1)
			}
			w.lab.model.Script(job.Prompt, scripted.Do(scripted.Write(job.Allowlist[0], "done\n")))
			data, err := json.Marshal(job)
			path := filepath.Join(w.lab.scratch, "jobs", fmt.Sprint(i, ".json"))
			if err := cmp.Or(err, writeFile(path, string(data))); err != nil {
				return nil, err
			}
			args = append(args, path)
		}
		return func() error {
			out, _ := w.lab.command(w.lab.scratch, w.lab.options.binary, args...).Output() // it exits 1 if any fails
			landed, _ := os.ReadDir(filepath.Join(w.repo, folder))
			if len(landed) != n-clashes {
				return fmt.Errorf("%d of %d jobs landed, and %d should have: %s", len(landed), n, n-clashes, out[max(0, len(out)-4000):])
			}
			return nil
		}, nil
	}
}

func slowJob(repo, folder string, n int, gate proto.BlindGate) proto.Job {
	file := fmt.Sprintf("%s/%d", folder, n)
	return proto.Job{
		TaskID: "bench", Prompt: "Write <" + file + ">", Cwd: repo, Allowlist: []string{file}, MaxRounds: 1,
		DefinitionOfDone: &proto.Check{Command: "sleep 2; test -s " + file},
		BlindTests:       []proto.BlindTest{{Check: proto.Check{Command: "sleep 2; grep -qx done " + file}}},
		ApplyToSource:    true, BlindGate: gate,
	}
}
