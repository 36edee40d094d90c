package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/coderunner/code-runner/internal/model/scripted"
)

// worker is a `code-runner worker` process on the smallest tree.
type worker struct {
	lab                  *lab
	process              *exec.Cmd
	repo, state, metrics string
	nats                 []string // the flags that name an outside server, if it has one
	noBlindTests         bool
}

func (l *lab) startWorker(slots int, nats ...string) (w *worker, err error) {
	w = &worker{lab: l, nats: nats}
	w.repo, err = l.checkout("1000", "ours")
	if err != nil {
		return nil, err
	}
	w.state, err = os.MkdirTemp(l.scratch, "worker-")
	if err != nil {
		return nil, err
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	w.metrics = free.Addr().String()
	free.Close()
	if len(nats) == 0 {
		nats = []string{"--listen", "127.0.0.1:0"}
	}
	w.process = l.command(l.scratch, l.options.binary, append([]string{"worker", "--state-dir", w.state, "--repo", w.repo,
		"--slots", strconv.Itoa(slots), "--metrics", w.metrics}, nats...)...)
	log, err := w.process.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := w.process.Start(); err != nil {
		return nil, err
	}
	last := ""
	for lines := bufio.NewScanner(log); lines.Scan(); {
		last = lines.Text()
		if strings.Contains(last, "ready") {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return w, nil
		}
	}
	return nil, errors.Join(fmt.Errorf("the worker did not start: %s", last), w.process.Wait())
}

func (w *worker) stop() {
	_ = w.process.Process.Signal(syscall.SIGTERM)
	_ = w.process.Wait()
}

// batch is one `submit --wait` of n patch-only jobs, each of whose two model calls takes think.
func (w *worker) batch(n int, think time.Duration) side {
	wait := func(context.Context) { time.Sleep(think) }
	return func() (func() error, error) {
		args := append([]string{"submit", "--wait", "--json", "--state-dir", w.state}, w.nats...)
		for i := range n {
			value := rand.Text()
			w.lab.model.Script(value,
				scripted.Round{Before: wait, Calls: []scripted.Call{scripted.Write(valueFile, value+"\n")}, More: true}, scripted.Round{Before: wait})
			spec := trivialJob(w.repo, value, false)
			if w.noBlindTests {
				spec.BlindTests = nil
			}
			job, err := json.Marshal(spec)
			if err != nil {
				return nil, err
			}
			path := filepath.Join(w.lab.scratch, "jobs", strconv.Itoa(i)+".json")
			if err := writeFile(path, string(job)); err != nil {
				return nil, err
			}
			args = append(args, path)
		}
		return func() error {
			_, err := output(w.lab.command(w.lab.scratch, w.lab.options.binary, args...))
			return err
		}, nil
	}
}

// footprint is what a worker holds at one moment.
type footprint struct {
	megabytes, peakMegabytes  float64 // resident
	goroutines, files, mounts int
	tasks                     int // entries left in the state directory's folder of running tasks
}

// atRest measures the worker once it has had time to tidy up.
func (w *worker) atRest() (footprint, error) {
	time.Sleep(3 * time.Second)
	proc := fmt.Sprintf("/proc/%d/", w.process.Process.Pid)
	status, statusErr := os.ReadFile(proc + "status")
	mounts, mountsErr := os.ReadFile(proc + "mountinfo")
	files, filesErr := os.ReadDir(proc + "fd")
	tasks, _ := os.ReadDir(filepath.Join(w.state, "tasks")) // absent before the first job
	metrics, metricsErr := w.scrape()
	resident, residentErr := number(string(status), "VmRSS:")
	peak, peakErr := number(string(status), "VmHWM:")
	goroutines, goroutinesErr := number(metrics, "go_goroutines ")
	return footprint{
		megabytes: resident * 1024 / 1e6, peakMegabytes: peak * 1024 / 1e6,
		goroutines: int(goroutines), files: len(files), mounts: strings.Count(string(mounts), "\n"), tasks: len(tasks),
	}, errors.Join(statusErr, mountsErr, filesErr, metricsErr, residentErr, peakErr, goroutinesErr)
}

func (w *worker) scrape() (string, error) {
	response, err := http.Get("http://" + w.metrics + "/metrics")
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

// number reads the figure on the line that starts with label.
func number(text, label string) (n float64, err error) {
	_, rest, _ := strings.Cut(text, "\n"+label)
	if _, err := fmt.Sscan(rest, &n); err != nil {
		return 0, fmt.Errorf("read %q: %w", label, err)
	}
	return n, nil
}
