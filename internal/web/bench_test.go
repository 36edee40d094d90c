package web_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/coderunner/code-runner/internal/config"
	. "github.com/coderunner/code-runner/internal/dev/fleettest"
	"github.com/coderunner/code-runner/internal/dev/golden"
	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/internal/fleet/embedded"
	"github.com/coderunner/code-runner/proto"
)

const benchJobs = 10_000

// BenchmarkPages times whole requests over loopback, with 1,000 plans, and 10,000 jobs here, on a fleet, in its queue, and in both places.
func BenchmarkPages(b *testing.B) {
	for _, where := range []string{"here", "fleet", "queued", "both"} {
		b.Run(where, func(b *testing.B) {
			cfg := config.Default()
			cfg.StateDir = b.TempDir()
			if where != "here" {
				fillFleet(b, cfg, where == "queued")
			}
			if where == "here" || where == "both" {
				for n := range benchJobs {
					store(b, cfg, benchResult(n), time.Duration(benchJobs-n)*time.Minute)
				}
			}
			storePlans(b, cfg)
			began := time.Now()
			v := visit(b, cfg)
			start := time.Since(began)
			v.get("/").says(map[bool]string{true: "Queued 10000", false: "Landed 9000"}[where == "queued"])
			for _, page := range [][2]string{
				{"overview", "/"}, {"search", "/?q=title+j99"}, {"list", "/?status=landed&page=50"}, {"job", "/jobs/j5000"}, {"fleet", "/fleet"}, {"plans", "/plans"},
			} {
				b.Run(page[0], func(b *testing.B) {
					var times []time.Duration
					for b.Loop() {
						began := time.Now()
						v.get(page[1])
						times = append(times, time.Since(began))
					}
					b.ReportMetric(float64(slices.Max(times).Milliseconds()), "worst-ms")
					b.ReportMetric(start.Seconds(), "start-s")
				})
			}
		})
	}
}

// storePlans copies the stored run of one plan.
func storePlans(b *testing.B, cfg *config.Config) {
	for n := range benchJobs / 10 {
		if err := os.CopyFS(filepath.Join(cfg.StateDir, "plans", fmt.Sprint(n)), os.DirFS(golden.Path(b, "v2/plan/run"))); err != nil {
			b.Fatal(err)
		}
	}
}

// benchResult is of some 6 kB, as one with two rounds is. Each tenth has failed.
func benchResult(n int) proto.Result {
	r := ended(fmt.Sprint("j", n), fmt.Sprint("/src/repo", n%20), "")
	if n%10 == 9 {
		r = ended(r.JobID, r.Source, proto.ReasonRoundsExhausted)
	}
	round := proto.Round{Status: "fail", StdoutTail: strings.Repeat("a line of a test's output\n", 100)}
	r.RoundDetails = []proto.Round{round, round}
	return r
}

// fillFleet stores the jobs as workers would, or else leaves them in a queue.
func fillFleet(b *testing.B, cfg *config.Config, queued bool) {
	server := Must(embedded.Start(cfg.StateDir, "127.0.0.1:0", nil))
	b.Cleanup(server.Close)
	client := Must(fleet.Connect(b.Context(), cfg, "", nil))
	defer client.Close()
	if err := client.SetUpQueues(b.Context(), fleet.DefaultQueue); err != nil {
		b.Fatal(err)
	}
	token := strings.TrimSpace(string(Must(os.ReadFile(filepath.Join(cfg.StateDir, fleet.TokenFile)))))
	nc := Must(nats.Connect(server.URL(), nats.Token(token)))
	defer nc.Close()
	js := Must(jetstream.New(nc))
	for n := range benchJobs {
		r := benchResult(n)
		subject := "coderunner.state.job." + r.JobID
		message := Object{"version": 1, "job_id": r.JobID, "task_id": r.TaskID, "title": r.Title, "queue": "default", "queued": time.Now(), "result": r}
		if queued {
			subject = "coderunner.tasks.default"
			message = Object{"job_id": r.JobID, "task_id": r.TaskID, "prompt": r.Title, "cwd": r.Source, "allowlist": "a", "definition_of_done": "false"}
		}
		Must(js.Publish(b.Context(), subject, Must(json.Marshal(message))))
	}
}
