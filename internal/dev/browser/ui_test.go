package browser

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/coderunner/code-runner/internal/dev/fleettest"
	"github.com/coderunner/code-runner/internal/dev/testenv"
)

var screenshots = flag.String("screenshots", "", "save a picture of each page of the web view in this `folder`")

// TestTheWebViewInABrowser uses `demo --ui` as a person would. Each step leaves the jobs as the next one needs them.
func TestTheWebViewInABrowser(t *testing.T) {
	t.Parallel()
	first := newBrowser(t)
	link, _ := startServing(t, "demo", "--ui", "--listen", "127.0.0.1:0")
	wire := newWire(t, link.Host)
	link.Host = wire.address
	home := "http://" + link.Host + "/"

	first.open(home)
	first.shows("main", "not logged in")
	first.open(link.String())
	for _, step := range []struct {
		name string
		run  func(*browser)
	}{
		{"every state", seeEveryState}, {"every page", seeEveryPage}, {"keyboard", useTheKeyboard}, {"theme", switchTheTheme},
		{"outage", func(b *browser) { retryThroughAnOutage(b, wire) }}, {"cancel", cancelAJob}, {"dismiss", dismissRows}, {"plan", answerAPlan},
	} {
		passed := t.Run(step.name, func(t *testing.T) {
			b := &browser{t: t, ctx: first.ctx}
			b.do(chromedp.EmulateViewport(1280, 800))
			b.open(home)
			step.run(b)
		})
		if !passed {
			return
		}
	}
}

func seeEveryState(b *browser) {
	const want = "needs-you: Asks you, Error, Failed, Refused, Reverted, Stopped; running: Running; queued: Queued; landed: Landed; " +
		"passed: Passed; dealt-with: Failed; cancelled: Cancelled"
	got := b.value(`[...document.querySelectorAll("section")].map(s =>
		s.id + ": " + [...new Set([...s.querySelectorAll(".badge")].map(badge => badge.textContent))].sort().join(", ")).join("; ")`)
	if got != want {
		b.t.Errorf("the overview has\n%s\nwant\n%s", got, want)
	}
	b.shows("#alerts", "No worker serves the queue gpu")

	b.click("two digits")
	b.shows("#fixed", "price 1205=12.05")
	if colour := `getComputedStyle(document.querySelector(%q)).backgroundColor`; b.value(fmt.Sprintf(colour, ".diff .add")) == b.value(fmt.Sprintf(colour, ".diff .del")) {
		b.t.Error("added and deleted lines have one colour")
	}
	b.click("Fleet")
	b.shows("#lines", "Write the changelog")
}

// seeEveryPage goes wherever the lists lead, on a desk in the light and on a phone in the dark.
func seeEveryPage(b *browser) {
	links := `[...document.querySelectorAll("nav a, a.row-title")].map(a => a.href).join(" ")`
	pages := append(strings.Fields(b.value(links)), b.value("location.href")+"?q=nothing", b.value("location.href")+"jobs/none")
	for scheme, width := range map[string]int64{"light": 1280, "dark": 360} {
		b.do(chromedp.EmulateViewport(width, 800))
		preferScheme(b, scheme)
		for i, address := range pages {
			b.open(address)
			b.value(`document.querySelectorAll("details").forEach(fold => fold.open = true)`)
			faults := b.value(`[
				document.documentElement.scrollWidth > innerWidth && "is wider than the window",
				document.querySelectorAll("h1").length != 1 && "has not one heading",
				performance.getEntriesByType("resource").some(r => !r.name.startsWith(location.origin)) && "loads from another host",
				[...document.querySelectorAll("input:not([type=hidden]), select, textarea")].some(f => !f.ariaLabel && !f.labels.length) && "has a field with no name",
			].filter(Boolean)`)
			isDark := b.value(`getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128`) == "true"
			if faults != "" || isDark != (scheme == "dark") {
				b.t.Errorf("%s, %d wide and %s: %s", address, width, scheme, faults)
			}
			if *screenshots != "" {
				picture := fleettest.Must(chromedp.Run(b.ctx, chromedp.FullScreenshot(100)))
				fleettest.Check(b.t, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%02d-%d.png", i, width)), picture, 0o644))
			}
		}
	}
}

func preferScheme(b *browser, scheme string) {
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	fleettest.Must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}))
}

func useTheKeyboard(b *browser) {
	b.press(kb.Tab)
	b.shows(":focus", "Skip to the content")
	b.press("/" + kb.Backspace + "sold out") // the driver types the slash whatever the page says
	b.until(`document.querySelectorAll(".row").length == 2 && location.search == "?q=sold+out" && document.activeElement.value == "sold out"`)
	b.press(kb.Escape + "jjk" + kb.Enter)
	b.shows("#verdict", "landed on main")
}

func switchTheTheme(b *browser) {
	preferScheme(b, "light")
	background := `getComputedStyle(document.body).backgroundColor`
	light := b.value(background)
	b.clickOn(`//*[@id = "theme"]`)
	b.click("Plans")
	b.until(`location.pathname == "/plans" && %s != %q`, background, light)
}

func retryThroughAnOutage(b *browser, w *wire) {
	const feedback = "Any total can be small"
	b.click("coupon")
	b.click("Round 1")
	b.typeIn("#feedback", feedback)
	w.cut(true)
	b.click("Retry")
	b.shows("#retry", "The server did not answer")
	b.shows("#connection", "The connection is lost")

	b.value(`document.querySelector("h1").textContent = "stale"`)
	b.value(`document.querySelector("#feedback").focus()`)
	w.cut(false)
	b.shows("#live", "Live")
	b.shows("h1", "coupon")
	b.until(`document.activeElement.value == %q && document.querySelector("#rounds details[open]") && !document.querySelector("#connection").textContent`, feedback)

	b.click("Retry")
	b.shows("#verdict", "landed on main")
	b.until(`document.querySelector("#transcript").textContent.includes(%q)`, feedback)
}

func cancelAJob(b *browser) {
	b.click("Add a search")
	b.shows("#now", "Round 1")
	b.value("window.neverReloaded = true")
	b.click("Cancel job")
	b.shows("#verdict", "It was cancelled")
	b.until("window.neverReloaded")
}

// holdAnswers keeps back the answer to each action, so that the page first learns of it by refreshing itself.
const holdAnswers = `(send => {
	const held = new Promise(resolve => window.letAnswersGo = resolve);
	window.fetch = (address, options) => send(address, options).then(answer => options.method == "POST" ? held.then(() => answer) : answer);
})(fetch.bind(window))`

// dismissRows checks where the keys go on from, once a row has gone.
func dismissRows(b *browser) {
	dismiss := func(title string, meanwhile func()) {
		b.shows("#needs-you", title)
		b.value(fmt.Sprintf(`window.rows = [...document.querySelectorAll("a.row-title")], window.at = rows.findIndex((row) => row.text.includes(%q))`, title))
		b.value(`window.form = rows[at].closest(".row").querySelector("form"), form.querySelector("button").focus()`)
		b.press(kb.Enter)
		b.shows("#dealt-with", title)
		meanwhile()
		b.until("!form.ariaBusy")
	}
	dismiss("Number invoices", func() {})
	b.until("document.activeElement == rows[at + 1]")

	b.value(holdAnswers)
	dismiss("Tax books", func() { b.value("rows[at + 1].remove(), letAnswersGo()") })
	b.until("document.activeElement == rows[at + 2]")

	b.open(b.value("location.href")) // to bring back the title that was removed
	b.value(holdAnswers)
	dismiss("Greet a reader", func() { b.value(`document.querySelector("#search").focus(), letAnswersGo()`) })
	b.until(`document.activeElement.id == "search"`)
}

func answerAPlan(b *browser) {
	b.click("Gift cards")
	b.shows("#closure", "partially_achieved")
	b.typeIn("#questions textarea", "Three years, not two")
	b.click("Approve")
	b.shows("#answers", "it may run this on the host")
	b.click("Retry") // the note has outlasted the other answer
	b.shows("#answers", "Three years, not two")

	again := exec.CommandContext(b.t.Context(), "bash", "-c", b.value(`document.querySelector("#answers .command code").textContent`))
	again.Env = testenv.Env(b.t)
	if out, err := again.CombinedOutput(); err != nil {
		b.t.Fatalf("the command that the page gives: %v\n%s", err, out)
	}
	b.shows("#heading", "Achieved")
	b.clickOn(`//*[@id = "node-expiry"]`)
	b.shows("#verdict", "It passed")
}

func TestAnOpenPageOutlastsARestart(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	state := fleettest.StateDir(t)
	link, stop := startServing(t, "ui", "--listen", ":0", "--state-dir", state)
	if link.Hostname() != "127.0.0.1" {
		t.Errorf("with no host named, the link is %s", link)
	}
	b.open(link.String())
	b.shows("main", "No job has run yet")

	const title = `<img src=x onerror=alert(1)><script>alert(2)</script>`
	run := exec.CommandContext(t.Context(), "code-runner", "run", "-", "--state-dir", state)
	run.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
	run.Dir = t.TempDir()
	run.Stdin = strings.NewReader(string(fleettest.Must(json.Marshal(map[string]string{"task_id": "a", "prompt": title}))))
	fleettest.WantError(t, run.Run(), "exit status 1")
	b.shows("#needs-you", title)

	stop()
	b.shows("#connection", "The connection is lost")
	again, _ := startServing(t, "ui", "--listen", link.Host, "--state-dir", state)
	b.shows("#connection", "Open the link that it printed")
	b.value(fmt.Sprintf("fetch(%q)", again)) // as another tab would
	b.shows("#live", "Live")
}
