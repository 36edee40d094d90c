package runner_test

import (
	"context"
	"fmt"
	"log"

	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/runner"
)

// A program can run jobs itself, with no broker. The sandbox starts that same
// program again, and takes over before its main.
func Example() {
	r, err := runner.Open("") // the default config
	if err != nil {
		log.Fatal(err)
	}
	result, err := r.Run(context.Background(), runner.Request{
		Job: []byte(`
task_id: cache-ttl
cwd: /src/shop
prompt: Make cache entries expire after their TTL.
allowlist: [cache.py]
definition_of_done: python3 -m unittest test_cache`),
		Events: func(e proto.Event) { log.Println(e.Stage, e.Message) },
	})
	switch {
	case err != nil:
		log.Fatal(err)
	case result.Status == proto.StatusPass:
		fmt.Println("the patch is", result.PatchArtifact)
	case result.CourseCorrection != nil:
		fmt.Println(result.CourseCorrection.RecommendedAction)
	}
}
