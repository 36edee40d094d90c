package web_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	. "github.com/coderunner/code-runner/internal/dev/fleettest"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/proto"
)

func TestOnlyTheLinkLogsIn(t *testing.T) {
	r := RigWithoutServer(t)
	r.Script("secretive", nil)
	runHere(r, "secretive", nil)
	owner, other := visit(t, r.Config), visit(t, r.Config)
	owner.get("/jobs/secretive")

	token := Must(url.Parse(owner.link)).Query().Get("token")
	session := owner.client.Jar.Cookies(Must(url.Parse(owner.base)))[0]
	theirs := other.client.Jar.Cookies(Must(url.Parse(other.base)))[0]
	stranger := &visitor{t: t, base: owner.base, client: &http.Client{}}
	for _, cookie := range []string{"", session.Name + "=", session.Name + "=" + token, session.Name + "=" + theirs.Value} {
		for _, path := range []string{"/", "/?token=" + token, "/fleet", "/plans", "/jobs/secretive", "/jobs/secretive/artifacts/task.patch", "/login", "/login?token=" + token[1:]} {
			stranger.send(http.MethodGet, path, nil, "Cookie", cookie).is(http.StatusUnauthorized).says("code-runner ui").lacks("secretive", token)
		}
		stranger.send(http.MethodPost, "/jobs/secretive/retry", nil, "Cookie", cookie).is(http.StatusUnauthorized)
	}

	stranger.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	set := stranger.send(http.MethodGet, "/login?token="+token, nil).is(http.StatusSeeOther).header.Get("Set-Cookie")
	if !strings.Contains(set, "HttpOnly") || !strings.Contains(set, "SameSite=Lax") {
		t.Errorf("the cookie is %q", set)
	}
}

func TestARequestMustNameThisHost(t *testing.T) {
	v := visit(t, RigWithoutServer(t).Config, "builds.example")
	cookie := v.client.Jar.Cookies(Must(url.Parse(v.base)))[0].String()
	for host, status := range map[string]int{
		"localhost:9000": 200, "127.0.0.1": 200, "[::1]:80": 200, "Builds.Example:443": 200,
		"rebound.example": 403, "localhost.rebound.example": 403, "127.0.0.1.rebound.example": 403, "192.0.2.1": 403,
	} {
		v.send(http.MethodGet, "/", nil, "Host", host, "Cookie", cookie).is(status)
	}
	refused := v.send(http.MethodGet, strings.TrimPrefix(v.link, v.base), nil, "Host", "rebound.example").is(http.StatusForbidden).says("--host")
	if cookie := refused.header.Get("Set-Cookie"); cookie != "" {
		t.Errorf("another host's name got the cookie %q", cookie)
	}
}

func TestAnotherSiteCannotAct(t *testing.T) {
	r := NewRig(t)
	r.Enqueue("", r.JobText("a", nil))
	v := visit(t, r.Config)
	for _, header := range [][]string{
		{"Origin", "http://other.example"}, {"Origin", "http://127.0.0.1:1"}, {"Origin", "null"},
		{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"},
	} {
		v.send(http.MethodPost, "/jobs/a/cancel", nil, header...).is(http.StatusForbidden)
	}
	v.send(http.MethodGet, "/jobs/a/cancel", nil).is(http.StatusNotFound)
	if Must(r.Client.IsCancelled(t.Context(), "a")) {
		t.Fatal("the job was cancelled")
	}
	v.post("/jobs/a/cancel", nil).is(http.StatusOK).says("asked to stop")
	if !Must(r.Client.IsCancelled(t.Context(), "a")) {
		t.Error("the page's own button did not cancel the job")
	}
}

func TestOthersTextStaysText(t *testing.T) {
	const markup = `"'><img src=x onerror=alert(1)>`
	const hostile = markup + "\x1b]0;\u202e"
	r := RigWithoutServer(t)
	r.Model.Script("", scripted.Round{
		Text:  hostile,
		Calls: []scripted.Call{scripted.Write(markup, hostile+"\n"), scripted.Write("denied"+markup, "x"), scripted.Tool(markup, Object{hostile: hostile})},
	})
	runHere(r, "a", Object{
		"title": hostile, "prompt": hostile, "allowlist": []string{"*", "!denied*"}, "env": Object{"TEXT": hostile}, markup: true,
		"definition_of_done": `printf 'TAP version 13\n1..1\nnot ok - %s\n' "$TEXT"; false`,
	})
	local := Must(service.OpenLocal(r.Config, nil))
	Must(local.Run(t.Context(), service.Job{Text: Must(json.Marshal(Object{"task_id": hostile, "cwd": "/" + hostile, "prompt": hostile}))}, nil))
	runPlan(r, writePlan(r, Object{
		"metadata": Object{"title": hostile, "goal": hostile},
		"tasks":    []Object{{"id": "1", "title": hostile, "origin": "model", "command": "echo " + `"` + strings.ReplaceAll(hostile, `"`, "") + `"`}},
	}))

	v := visit(t, r.Config)
	v.get("/jobs/a").says(markup, "Change", markup, "Transcript", markup)
	pages := append(v.crawl(), v.get("/?"+url.Values{"q": {hostile}, "repo": {hostile}, "status": {hostile}}.Encode()),
		v.send(http.MethodGet, "/jobs/"+url.PathEscape(hostile), nil).is(http.StatusNotFound),
		v.post("/jobs/none/retry", url.Values{"text": {hostile}}).is(http.StatusNotFound).says("You wrote", markup))
	for _, p := range pages {
		kind := p.header.Get("Content-Type")
		switch {
		case p.header.Get("X-Content-Type-Options") != "nosniff" || !strings.HasPrefix(p.header.Get("Content-Security-Policy"), "default-src 'none'"):
			t.Errorf("%s has the headers %v", p.path, p.header)
		case strings.HasPrefix(kind, "text/html"):
			p.lacks("<img src=x", "\x1b", "\u202e")
		case strings.HasPrefix(p.path, "/jobs/") && !strings.HasPrefix(kind, "text/plain"):
			t.Errorf("%s is %s", p.path, kind)
		}
	}
}

func TestNothingOfABlindTestIsShown(t *testing.T) {
	const canary = "CANARY"
	testenv.NeedTool(t, "python3")
	r := RigWithoutServer(t)
	r.Repo.Commit(map[string]string{"hidden.txt": canary + " in a hidden file\n"})
	r.Script("a", nil)
	failed := runHere(r, "a", Object{"apply_to_source": true, "blind_tests": []Object{{
		"command": "cat hidden.txt blind.txt; echo " + canary + "; false", "files": Object{"blind.txt": canary},
	}}, "hidden": "hidden.txt"})
	r.Model.ScriptFor("blind_tests", "", scripted.Round{Text: canary, Calls: []scripted.Call{
		scripted.Write("test_blind.py", "import unittest\nclass T(unittest.TestCase):\n    def test_b(self): self.fail('"+canary+"')\n"),
		scripted.Tool("propose_check", Object{"command": "python3 -m unittest test_blind", "hint": "Look again."}),
	}})
	drafted := runHere(r, "b", Object{"model_role": "blind_tests", "allowlist": nil, "definition_of_done": nil})
	if failed.Reason != proto.ReasonBlindTestsFailed || drafted.Status != proto.StatusPass {
		t.Fatalf("the jobs ended with %q and %q", failed.Error, drafted.Error)
	}
	r.Script("c", nil)
	change := Object{"id": "1", "prompt": "Write <c>", "allowlist": "c", "definition_of_done": "test -s c", "hidden": "hidden.txt"}
	onHost := Object{"id": "2", "command": "cat hidden.txt; false"}
	edited := writePlan(r, Object{"tasks": []Object{change, onHost}})
	runPlan(r, edited)
	Check(t, os.WriteFile(edited, Must(json.Marshal(Object{"tasks": []Object{onHost}})), 0o600)) // so that it hides nothing any more
	runPlan(r, writePlan(r, Object{"tasks": []Object{change}, "final_gate": "cat hidden.txt; false"}))

	v := visit(t, r.Config)
	withheld := 0
	for _, p := range v.crawl() {
		p.lacks(canary)
		if strings.Contains(p.text(), "may quote a blind test") {
			withheld++
		}
	}
	if withheld != 1 {
		t.Errorf("%d pages say that output is withheld, want that of the host command", withheld)
	}
	v.get("/jobs/a").says("0 of 1 blind test passed")
	for _, path := range []string{"a/artifacts/task.blind-1.log", "a/artifacts/task.blind-job.json", "b/artifacts/task.blind-test.json", "b/artifacts/task.blind-transcript.jsonl"} {
		id, name, _ := strings.Cut(path, "/artifacts/")
		if file := Must(Must(service.OpenLocal(r.Config, nil)).Artifact(t.Context(), id, name)); !strings.Contains(string(file), canary) {
			t.Fatalf("%s has no canary", path)
		}
		v.send(http.MethodGet, "/jobs/"+path, nil).is(http.StatusNotFound).lacks(canary)
		v.send(http.MethodGet, "/jobs/"+path+"%2F..%2Ftask.patch", nil).is(http.StatusNotFound).lacks(canary)
	}
}
