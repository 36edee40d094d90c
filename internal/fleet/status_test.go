package fleet_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/coderunner/code-runner/internal/config"
	. "github.com/coderunner/code-runner/internal/dev/fleettest"
	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/internal/fleet/embedded"
	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/proto"
)

// publishJobs queues the jobs j<first> to j<end-1> as an outside orchestrator would, with no header.
func publishJobs(js jetstream.JetStream, first, end int) {
	for n := first; n < end; n++ {
		job := fmt.Appendf(nil, `{"job_id": "j%d", "task_id": "t", "prompt": "Do it", "allowlist": ["a"], "definition_of_done": "true"}`, n)
		Must(js.PublishAsync("coderunner.tasks.default", job))
	}
	<-js.PublishAsyncComplete()
}

func rigWithQueue(t *testing.T, length int) *Rig {
	r := NewRig(t)
	Check(t, r.Client.SetUpQueues(t.Context(), fleet.DefaultQueue))
	publishJobs(r.JetStream(), 0, length)
	return r
}

// countReads returns a function that gives the number of queued messages asked for since its last call.
func countReads(r *Rig) func() int {
	nc := r.JetStream().Conn()
	requests := Must(nc.SubscribeSync("$JS.API.STREAM.MSG.GET.CODERUNNER_TASKS"))
	Check(r.T, nc.Flush())
	before := 0
	return func() int {
		Check(r.T, nc.Flush())
		all, _, err := requests.Pending()
		Check(r.T, err)
		since := all - before
		before = all
		return since
	}
}

func wantReads(t *testing.T, what string, got, most int) {
	t.Helper()
	if got == 0 || got > most {
		t.Errorf("%s read %d queued messages, want 1 to %d", what, got, most)
	}
}

func TestLookupsReadLittleOfALongQueue(t *testing.T) {
	const length = 300
	r, ctx := rigWithQueue(t, length), t.Context()
	reads := countReads(r)
	for _, id := range []string{"j0", fmt.Sprint("j", length-1)} {
		Must(r.Client.Job(ctx, id))
		wantReads(t, "a job at an end", reads(), 20)
	}
	Must(r.Client.Status(ctx))
	wantReads(t, "the list", reads(), 2*fleet.RecentJobs)

	finder := r.Client.NewFinder()
	for n := range length {
		Must(finder.Job(ctx, fmt.Sprint("j", n)))
	}
	wantReads(t, "every job in turn", reads(), 2*length)
}

func TestAFinderFollowsAQueueWithGaps(t *testing.T) {
	r, ctx := rigWithQueue(t, 0), t.Context()
	js, finder, random := r.JetStream(), r.Client.NewFinder(), rand.New(rand.NewPCG(1, 2))
	tasks := Must(js.Stream(ctx, "CODERUNNER_TASKS"))
	gone := map[int]bool{}
	for end := 60; end <= 180; end += 60 {
		publishJobs(js, end-60, end)
		for n := range end {
			if !gone[n] && (random.IntN(4) == 0 || n > 70 && n < 110) {
				Check(t, tasks.DeleteMsg(ctx, uint64(n+1)))
				gone[n] = true
			}
		}
		for _, n := range random.Perm(end) {
			_, err := finder.Job(ctx, fmt.Sprint("j", n))
			if (err != nil) != gone[n] {
				t.Fatalf("j%d: gone is %v, and the lookup gave %v", n, gone[n], err)
			}
		}
	}

	Check(t, js.DeleteStream(ctx, "CODERUNNER_TASKS"))
	Check(t, r.Client.SetUpQueues(ctx, fleet.DefaultQueue))
	publishJobs(js, 1000, 1200)
	Must(finder.Job(ctx, "j1050"))
}

// wantState checks a job's state both in the list and on its own.
func wantState(r *Rig, id, want string) {
	r.T.Helper()
	ctx := r.T.Context()
	job, err := r.Client.Job(ctx, id)
	if err != nil || job.State != want {
		r.T.Errorf("job %s is %+v (%v), want %s", id, job, err, want)
	}
	var listed []string
	for _, job := range Must(r.Client.Status(ctx)).Jobs {
		if job.JobID == id {
			listed = append(listed, job.State)
		}
	}
	if got := strings.Join(listed, " "); got != want {
		r.T.Errorf("job %s is listed as %q, want %s", id, got, want)
	}
}

func end(r *Rig, claim *fleet.Claim, id string) {
	Check(r.T, claim.End(r.T.Context(), &proto.Result{JobID: id, Status: proto.StatusFail}))
	Check(r.T, claim.Publish(r.T.Context()))
}

func TestStatusLosesNoJobOnItsWay(t *testing.T) {
	r, ctx := NewRig(t), t.Context()
	msg := deliver(r, "a")
	wantState(r, "a", fleet.StateQueued)
	claim := take(r, msg, fleet.Owned)
	for n := range fleet.RecentJobs + 1 {
		id := fmt.Sprint("later", n)
		later := deliver(r, id)
		end(r, take(r, later, fleet.Owned), id)
		later.Acknowledge(ctx)
	}
	publishJobs(r.JetStream(), 0, 3*fleet.RecentJobs)
	wantState(r, "j0", fleet.StateQueued)
	wantState(r, fmt.Sprint("j", 3*fleet.RecentJobs-1), fleet.StateQueued)
	wantState(r, "a", fleet.StateRunning)
	for range 10 * fleet.RecentJobs {
		Check(t, claim.Save(ctx, journal.Entry{}))
	}
	wantState(r, "later5", fleet.StateEnded)
	Check(t, claim.HandBack(ctx))
	wantState(r, "a", fleet.StateQueued)

	claim = take(r, msg, fleet.Owned)
	records := Must(r.JetStream().Stream(ctx, "CODERUNNER_JOBS"))
	Check(t, records.Purge(ctx)) // as the stream's cap would
	r.Client.StoreEvent(ctx, "a", proto.Event{})
	r.Client.NewPresence().Report(ctx, &fleet.WorkerStatus{Name: "worker", Jobs: []string{"a"}})
	wantState(r, "a", fleet.StateRunning)

	end(r, claim, "a")
	wantState(r, "a", fleet.StateEnded)
	msg.Acknowledge(ctx)
	Check(t, records.Purge(ctx))
	wantState(r, "a", fleet.StateEnded)
}

func TestAQueueCountsAJobAsItIsListed(t *testing.T) {
	r, ctx := NewRig(t), t.Context()
	claim := take(r, deliver(r, "a"), fleet.Owned)
	r.Client.NewPresence().Report(ctx, &fleet.WorkerStatus{Name: "worker", Queues: []string{fleet.DefaultQueue}})
	wantCounts := func(waiting, running int) {
		t.Helper()
		want := fleet.QueueStatus{Name: fleet.DefaultQueue, Waiting: waiting, Running: running, Workers: 1}
		if got := Must(r.Client.Status(ctx)).Queues; len(got) != 1 || got[0] != want {
			t.Errorf("the queues are %+v, want %+v", got, want)
		}
	}
	wantCounts(0, 1)
	Check(t, claim.HandBack(ctx))
	wantCounts(1, 0)
}

// longQueue returns a client of an embedded server that holds length queued jobs, and a plain connection.
func longQueue(b *testing.B, length int) (*fleet.Client, jetstream.JetStream) {
	cfg := config.Default()
	cfg.StateDir = b.TempDir()
	b.Cleanup(Must(embedded.Start(cfg.StateDir, "127.0.0.1:0", nil)).Close)
	client := Must(fleet.Connect(b.Context(), cfg, "", nil))
	b.Cleanup(client.Close)
	if err := client.SetUpQueues(b.Context(), fleet.DefaultQueue); err != nil {
		b.Fatal(err)
	}
	nc := Must(nats.Connect(client.URL(), nats.Token(Must(fleet.ReadSecret(filepath.Join(cfg.StateDir, fleet.TokenFile))))))
	b.Cleanup(nc.Close)
	js := Must(jetstream.New(nc, jetstream.WithPublishAsyncMaxPending(length)))
	publishJobs(js, 0, length)
	return client, js
}

func BenchmarkQueue(b *testing.B) {
	for _, length := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(length), func(b *testing.B) {
			client, js := longQueue(b, length)
			ctx := b.Context()
			measure := func(name string, do func()) {
				b.Run(name, func(b *testing.B) {
					for b.Loop() {
						do()
					}
				})
			}
			measure("list", func() { Must(client.Status(ctx)) })
			measure("first", func() { Must(client.Job(ctx, "j0")) })
			measure("middle", func() { Must(client.Job(ctx, fmt.Sprint("j", length/2))) })
			measure("last", func() { Must(client.Job(ctx, fmt.Sprint("j", length-1))) })
			measure("every", func() {
				finder := client.NewFinder()
				for n := range length {
					Must(finder.Job(ctx, fmt.Sprint("j", n)))
				}
			})
			measure("cancels", func() { cancelOneByOne(b, client, js, length) })
		})
	}
}

// cancelOneByOne cancels each job once a worker's watch has found the one before.
func cancelOneByOne(b *testing.B, client *fleet.Client, js jetstream.JetStream, length int) {
	ctx, stop := context.WithCancel(b.Context())
	if err := Must(js.Stream(ctx, "CODERUNNER_CANCELS")).Purge(ctx); err != nil {
		b.Fatal(err)
	}
	cancels := Must(client.WatchCancels([]string{fleet.DefaultQueue}, time.Second))
	defer cancels.Close()
	found := make(chan struct{}, 2*length)
	var following sync.WaitGroup
	defer following.Wait()
	defer stop()
	following.Go(func() {
		cancels.Follow(ctx, fleet.CancelHandler{Cancelled: func(map[string]bool) {}, Unowned: func(*fleet.Message) error {
			found <- struct{}{}
			return nil
		}})
	})
	for n := range length {
		Must(js.Publish(ctx, fmt.Sprint("coderunner.cancel.j", n), nil))
		<-found
	}
}
