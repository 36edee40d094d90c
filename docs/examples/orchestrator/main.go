// Command orchestrator submits a job, and resubmits it for as long as its course
// correction holds a patch that needs no approval. It prints the last result.
//
//	NATS_URL=nats://orchestrator:PASSWORD@host:4222 go run ./docs/examples/orchestrator job.json
package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/coderunner/code-runner/proto"
)

const maxSubmissions = 3

func main() {
	if len(os.Args) != 2 || os.Getenv("NATS_URL") == "" {
		log.Fatal("usage: NATS_URL=nats://... orchestrator JOB.json")
	}
	result, err := orchestrate(context.Background(), os.Getenv("NATS_URL"), os.Args[1])
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(result)
	}
	if err != nil {
		log.Fatal(err)
	}
	if result.Status != proto.StatusPass {
		os.Exit(1)
	}
}

func orchestrate(ctx context.Context, url, file string) (*proto.Result, error) {
	job, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	nc, err := nats.Connect(url, nats.CustomInboxPrefix("_INBOX_orchestrator"), nats.MaxReconnects(-1))
	if err != nil {
		return nil, err
	}
	defer nc.Close()
	js, err := jetstream.New(nc)
	if err != nil {
		return nil, err
	}
	for submissions := 1; ; submissions++ {
		result, err := run(ctx, js, job)
		if err != nil {
			return nil, err
		}
		c := result.CourseCorrection
		if c == nil || c.PlanPatch == nil || c.NeedsApproval || submissions == maxSubmissions {
			return result, nil
		}
		log.Printf("%s: applying %q", c.Reason, c.PlanPatch)
		if job, err = jsonpatch.MergePatch(job, c.PlanPatch); err != nil {
			return nil, err
		}
	}
}

// run submits job under a new job_id, and waits for its result. A job that uses
// regression_check, format, repeat or network: dependencies must say schema_version 2.
func run(ctx context.Context, js jetstream.JetStream, job []byte) (*proto.Result, error) {
	id, subjects := rand.Text(), proto.DefaultSubjects
	job, err := jsonpatch.MergePatch(job, fmt.Appendf(nil, `{"job_id": %q}`, id))
	if err != nil {
		return nil, err
	}
	if _, err := js.Publish(ctx, subjects.Tasks("default"), job); err != nil {
		return nil, err
	}
	// The result is stored, so neither a quick job nor a reconnection can hide it.
	results, err := js.OrderedConsumer(ctx, "CODERUNNER_RESULTS", jetstream.OrderedConsumerConfig{
		FilterSubjects: []string{subjects.Results(id)},
	})
	if err != nil {
		return nil, err
	}
	for {
		msg, err := results.Next()
		if errors.Is(err, nats.ErrTimeout) || errors.Is(err, jetstream.ErrNoHeartbeat) {
			continue
		}
		if err != nil {
			return nil, err
		}
		var result proto.Result
		return &result, json.Unmarshal(msg.Data(), &result)
	}
}
