package browser

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/coderunner/code-runner/internal/dev/fleettest"
	"github.com/coderunner/code-runner/internal/dev/testenv"
)

func TestMain(m *testing.M) {
	flag.Parse()
	if testing.Short() {
		return
	}
	dir := fleettest.Must(os.MkdirTemp("", "code-runner-browser-"))
	defer os.RemoveAll(dir)
	fleettest.Must(testenv.Build("cmd/code-runner", dir))
	_ = os.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	m.Run()
}

// startServing runs a command that serves the web view, and returns its link. It must end well at Ctrl-C.
func startServing(t *testing.T, args ...string) (link *url.URL, stop func()) {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command("code-runner", args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "TMPDIR=" + t.TempDir()}
	cmd.Stderr = &stderr
	stdout := fleettest.Must(cmd.StdoutPipe())
	fleettest.Check(t, cmd.Start())
	stop = sync.OnceFunc(func() {
		_ = cmd.Process.Signal(os.Interrupt)
		if err := cmd.Wait(); err != nil {
			t.Errorf("%v: %s", err, stderr.String())
		}
	})
	t.Cleanup(stop)
	line, err := bufio.NewReader(stdout).ReadString('\n')
	fleettest.Check(t, err)
	return fleettest.Must(url.Parse(strings.TrimSpace(line))), stop
}

// browser is a real Chromium that can reach nothing but loopback. Any error in its console fails the test, but for a failed request.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) *browser {
	testenv.NeedTool(t, "chromium")
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath("chromium"), chromedp.DisableGPU, chromedp.WSURLReadTimeout(fleettest.Longest),
		chromedp.NoInheritEnv, chromedp.Env("PATH="+os.Getenv("PATH"), "HOME="+t.TempDir()),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stopProcess := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	console, dialogs := chromedp.Console(ctx), chromedp.Events(ctx, page.JavascriptDialogOpening)
	var listening sync.WaitGroup
	listening.Go(func() {
		for message, err := range console {
			if err == nil && message.Source != "network" {
				t.Errorf("the console says: %s", message)
			}
		}
	})
	listening.Go(func() {
		for dialog, err := range dialogs {
			if err != nil {
				return
			}
			if !strings.HasPrefix(dialog.Message, "Cancel this job?") {
				t.Errorf("a dialog says %q", dialog.Message)
			}
			_, _ = chromedp.Call(ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true})
		}
	})
	t.Cleanup(func() {
		_ = chromedp.Cancel(ctx)
		closeTab()
		stopProcess()
		listening.Wait()
	})
	return &browser{t: t, ctx: ctx}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, fleettest.Longest)
	defer cancel()
	fleettest.Check(b.t, chromedp.Do(ctx, steps...))
}

func (b *browser) open(address string) {
	b.t.Helper()
	b.do(chromedp.Navigate(address))
}

// value returns a JavaScript expression's value, as text.
func (b *browser) value(expression string) string {
	b.t.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	fleettest.Check(b.t, err)
	return text
}

// until waits for a JavaScript expression to hold, on this page or on one that it leads to.
func (b *browser) until(format string, args ...any) {
	b.t.Helper()
	expression := fmt.Sprintf("document.readyState == 'complete' && Boolean("+format+")", args...)
	for deadline := time.Now().Add(fleettest.Longest); ; time.Sleep(20 * time.Millisecond) {
		if holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](expression)); holds {
			return
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("%s never held on:\n%s", expression, b.value("document.body.innerText"))
		}
	}
}

// shows waits until an element has a text that can be seen.
func (b *browser) shows(selector, text string) {
	b.t.Helper()
	b.until("document.querySelector(%q)?.innerText.includes(%q)", selector, text)
}

// click presses the first link or button with a text.
func (b *browser) click(text string) {
	b.t.Helper()
	b.clickOn(fmt.Sprintf(`(//a[contains(., %[1]q)] | //button[. = %[1]q] | //summary[contains(., %[1]q)])[1]`, text))
}

// clickOn waits until nothing covers the element of an XPath, and clicks it. The mouse would miss it when a
// live page moves. If that is a link, it waits for the next page.
func (b *browser) clickOn(xpath string) {
	b.t.Helper()
	b.until(`(target => {
		target.scrollIntoView({block: "center"});
		const box = target.getClientRects()[0];
		if (!target.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2))) return false;
		window.isLeaving = target.localName == "a";
		setTimeout(() => target.dispatchEvent(new MouseEvent("click", {bubbles: true, cancelable: true})));
		return true;
	})(document.evaluate(%q, document).iterateNext())`, xpath)
	b.until("!window.isLeaving")
}

// typeIn puts the focus in a field, and types.
func (b *browser) typeIn(selector, text string) {
	b.t.Helper()
	b.until("(field => field.focus() ?? field)(document.querySelector(%q))", selector)
	b.press(text)
}

func (b *browser) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// wire passes connections on to a server, and can be cut.
type wire struct {
	address string

	mu    sync.Mutex
	isCut bool
	open  []net.Conn
}

func newWire(t *testing.T, server string) *wire {
	listener := fleettest.Must(net.Listen("tcp", "127.0.0.1:0"))
	w := &wire{address: listener.Addr().String()}
	t.Cleanup(func() {
		listener.Close()
		w.cut(true)
	})
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			w.join(near, server)
		}
	}()
	return w
}

func (w *wire) join(near net.Conn, server string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	far, err := net.Dial("tcp", server)
	if err != nil {
		near.Close()
		return
	}
	w.open = append(w.open, near, far)
	if w.isCut {
		near.Close()
	}
	for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
		go func() {
			_, _ = io.Copy(ends[0], ends[1])
			ends[0].Close()
		}()
	}
}

func (w *wire) cut(isCut bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.isCut = isCut
	for _, connection := range w.open {
		connection.Close()
	}
}
