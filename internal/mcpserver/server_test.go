package mcpserver

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/skills"
)

func TestTheToolsSayWhetherTheyWrite(t *testing.T) {
	f := newFixture(t)
	c := f.start(f.repo.Dir)
	readOnly := map[string]bool{}
	for _, tool := range must(c.session.ListTools(t.Context(), nil)).Tools {
		readOnly[tool.Name] = tool.Annotations.ReadOnlyHint
	}
	if diff := cmp.Diff(map[string]bool{"check": true, "submit": false, "wait": true, "cancel": false, "list_jobs": true}, readOnly); diff != "" {
		t.Error(diff)
	}
	if must(c.session.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: skillURI})).Contents[0].Text != skills.CodeRunner {
		t.Error("the resource is not the skill")
	}
}

func TestAJobIsCheckedAndLands(t *testing.T) {
	f := newFixture(t)
	c := f.start(f.repo.Dir)
	text := job(object{"job_id": "one", "apply_to_source": true, "blind_tests": blindTest("right")})
	c.call("check", object{"job": text}).has("done=true", "result.status=pass", "result.baseline.exit_code=1", "result.job_id=")
	c.call("list_jobs", nil).has("jobs=[]")

	landed := c.run(text)
	landed.has("result.status=pass", "result.source_commit="+f.repo.Git("rev-parse", "HEAD"), `result.changed_paths=["out"]`, "result.blind_tests.passed=1")
	if len(landed.text) > 1000 {
		t.Errorf("a pass takes %d bytes: %s", len(landed.text), landed.text)
	}
	c.call("list_jobs", nil).has(`jobs.#.job_id=["one"]`, "jobs.0.state=ended", "jobs.0.status=pass")
	c.call("cancel", object{"job_id": "one"}).has("result.status=pass")
	if again := c.call("submit", object{"job": text}).has("job_id=one"); !strings.Contains(again.get("warning"), "nothing was started") {
		t.Errorf("no warning of an id that has run: %s", again.text)
	}
}

// The fixture looks for the canary in all that the client is sent.
func TestNoAnswerHoldsABlindTest(t *testing.T) {
	f := newFixture(t)
	c := f.start(f.repo.Dir)
	c.run(job(object{"apply_to_source": true, "blind_tests": blindTest("other")})).has(
		"result.reason=blind_tests_failed", "result.source_rollback_applied=true",
		"result.course_correction.recommended_action=amend_code_runner_contract", `result.course_correction.evidence.failed_blind_tests=["edges"]`)

	byModel := blindTest("other")
	byModel[0]["origin"] = "model" // its correction tells a person to read the log
	c.run(job(object{"blind_tests": byModel})).has("result.reason=blind_tests_failed")

	f.model.ScriptFor("blind_tests", "Write tests", scripted.Round{Calls: []scripted.Call{scripted.Write("test_"+canary+".sh", canary)}, Text: canary})
	c.run(job(object{"model_role": "blind_tests", "prompt": "Write tests", "definition_of_done": nil, "allowlist": nil})).has("result.status=fail", "result.rounds=1")

	const start = "task_id: t\nprompt: p\nallowlist: [out]\ndefinition_of_done: test -s out\n"
	for text, reason := range map[string]string{
		job(object{"blind_tests": blindTest("x"), "definition_of_done": "curl -f http://localhost:1/"}): "live_endpoint",
		job(object{"blind_tests": blindTest("x"), "definition_of_done": "test -s README"}):              "dod_too_weak",
		job(object{"blind_tests": []string{"echo " + canary + " ("}}):                                   "blind_test_broken",
		job(object{"blind_test": blindTest("x")}):                                                       "invalid_job",
		start + "blind_tests:\n  - echo " + canary + ": x\n":                                            "invalid_job",
		start + "blind_tests: [\"" + canary:                                                             "invalid_job",
	} {
		c.call("check", object{"job": text}).has("result.status=preflight_fail", "result.reason="+reason)
	}
	c.call("check", object{"job": []any{object{"blind_tests": blindTest("x")}}}).has("result.reason=invalid_job")
	c.call("list_jobs", nil).has("jobs.#=3")
}

func TestAWrongArgumentIsToldTheRightOnes(t *testing.T) {
	f := newFixture(t)
	c := f.start(f.repo.Dir)
	c.refused("submit", object{"task_id": "t", "blind_tests": blindTest("x")}, `submit has no argument "blind_tests", and takes job (The job's text`)
	c.refused("wait", object{"job_id": "a", "timeout": 5}, "timeout_seconds")
	c.refused("list_jobs", object{"all": true}, "takes none")
}

func TestAPlanPatchKeepsItsNulls(t *testing.T) {
	f := newFixture(t)
	asObject := object{"task_id": "t", "prompt": "p", "allowlist": "out", "definition_of_done": "test -s out", "max_round": 2}
	f.start(f.repo.Dir).call("check", object{"job": asObject}).has(`result.course_correction.plan_patch={"job_id":null,"max_round":null,"max_rounds":2}`)
}

func TestJobsWaitForASlotAndCanBeCancelled(t *testing.T) {
	f := newFixture(t)
	asked := f.hold()
	c := f.start(f.repo.Dir)
	running := c.submit(job(object{"prompt": "Please hold"}))
	<-asked
	queued, last := c.submit(job(nil)), c.submit(job(nil))
	c.call("wait", object{"job_id": running, "timeout_seconds": 0}).has("done=false", "state=running", "stage=rounds", "round=1", "result=")
	c.awaitProgress("rounds")
	c.call("list_jobs", nil).has(`jobs.#.state=["queued","queued","running"]`)

	c.call("cancel", object{"job_id": queued}).has("done=true", "result.status=cancelled", "result.rounds=0")
	c.call("cancel", object{"job_id": running}).has("done=true", "result.status=cancelled")
	c.call("wait", object{"job_id": last}).has("result.status=pass")
}

func TestASlowCheckGoesOnBetweenCalls(t *testing.T) {
	f := newFixture(t)
	c := f.start(f.repo.Dir)
	slow := object{"job": job(object{"definition_of_done": "sleep 1.5; test -s out"}), "timeout_seconds": 1}
	last := c.call("check", slow).has("done=false")
	// No call is long enough for a check that starts anew.
	for calls := 1; ; calls++ {
		next := c.call("check", slow)
		if next.get("result.status") == "pass" {
			break
		}
		if calls == 120 {
			t.Fatal("the check never ends")
		}
		last = next
	}
	last.has("state=running")

	quick := object{"job": job(nil)}
	c.call("check", quick).has("result.status=pass")
	f.repo.Commit(map[string]string{"out": "done\n"})
	c.call("check", quick).has("result.reason=dod_already_passes")
}

func TestACheckThatNobodyAsksForIsStopped(t *testing.T) {
	f := newFixture(t)
	checks := newChecks(must(service.OpenBound(t.Context(), f.cfg, f.repo.Dir, 1, nil)), 1, 300*time.Millisecond)
	defer checks.close()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	run := checks.join(job(object{"definition_of_done": "sleep 600; test -s out"}))
	detach := context.AfterFunc(ctx, run.cancel)
	defer detach()
	checks.running.Wait()
	if ctx.Err() != nil {
		t.Error("the check went on")
	}
}

func TestTheServerStopsWithCallsUnderWay(t *testing.T) {
	f := newFixture(t)
	c := f.start(f.repo.Dir)
	called := make(chan struct{})
	go func() {
		defer close(called)
		params := &mcp.CallToolParams{Name: "check", Arguments: object{"job": job(object{"definition_of_done": "sleep 600; test -s out"})}}
		params.SetProgressToken(1)
		_, _ = c.session.CallTool(t.Context(), params)
	}()
	c.awaitProgress("baseline")
	began := time.Now()
	c.stop()
	<-called
	if took := time.Since(began); took > longestCall/2 {
		t.Errorf("it took %s", took)
	}
}

func TestAHugeResultIsShort(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("word ", 2000)
	r := &proto.Result{Error: long, Answer: long, Rounds: 100}
	c := &proto.CourseCorrection{Rationale: long, PlanPatch: must(json.Marshal(object{"prompt": long})), Evidence: proto.Evidence{Output: long}}
	for i := range 100 {
		name := fmt.Sprintf("tests/test_%02d.py", i)
		r.ChangedPaths = append(r.ChangedPaths, name)
		r.FixedTests = append(r.FixedTests, long)
		r.Warnings = append(r.Warnings, long)
		r.RoundDetails = append(r.RoundDetails, proto.Round{StdoutTail: long})
		r.BlindTests.Checks = append(r.BlindTests.Checks, proto.BlindCheck{Name: name, Passed: i != 99})
		c.Errors = append(c.Errors, proto.FieldError{Field: name, Error: long, Fix: long})
		c.Evidence.FailingTests = append(c.Evidence.FailingTests, name)
	}
	r.CourseCorrection = c
	before := size(r)
	short := answer{t, string(must(json.Marshal(shorten(r))))}
	short.has("changed_paths.#=33", "left_out.changed_paths=67", "blind_tests.checks.0.name=tests/test_99.py", "course_correction.plan_patch=", "left_out.plan_patch=1")
	if len(short.text) > 12_000 || size(r) != before {
		t.Errorf("%d bytes became %d, and the original now has %d", before, len(short.text), size(r))
	}
}

func TestAResultKeepsItsFieldsNames(t *testing.T) {
	t.Parallel()
	names := func(t reflect.Type) (all []string) {
		for field := range t.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			all = append(all, name)
		}
		return all
	}
	for short, full := range map[reflect.Type]reflect.Type{
		reflect.TypeFor[result](): reflect.TypeFor[proto.Result](), reflect.TypeFor[correction](): reflect.TypeFor[proto.CourseCorrection](),
	} {
		for _, name := range names(short) {
			if name != "left_out" && !slices.Contains(names(full), name) {
				t.Errorf("%s has no field %s", full, name)
			}
		}
	}
}
