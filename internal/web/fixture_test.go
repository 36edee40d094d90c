package web_test

import (
	"context"
	"html"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/background"
	"github.com/coderunner/code-runner/internal/config"
	. "github.com/coderunner/code-runner/internal/dev/fleettest"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/terminal"
	"github.com/coderunner/code-runner/internal/web"
	"github.com/coderunner/code-runner/proto"
)

func TestMain(m *testing.M) { Main(m) }

// visitor is a client that has followed the link of a server of its own.
type visitor struct {
	t      testing.TB
	link   string
	base   string
	client *http.Client
}

func visit(t testing.TB, cfg *config.Config, hosts ...string) *visitor {
	local := Must(service.OpenLocal(cfg, nil))
	t.Cleanup(local.Close)
	board := service.NewBoard(local, func(ctx context.Context) (*service.Fleet, error) { return service.Connect(ctx, cfg, "", nil) })
	t.Cleanup(board.Close)
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	server := Must(web.New(t.Context(), listener, web.Options{Config: cfg, Board: board, Commands: terminal.New(io.Discard), Hosts: hosts}))
	t.Cleanup(background.Start(t.Context(), func(ctx context.Context) {
		if err := server.Serve(ctx); err != nil {
			t.Error(err)
		}
	}))
	v := &visitor{t: t, link: server.Link(), base: "http://" + listener.Addr().String(), client: &http.Client{Jar: Must(cookiejar.New(nil))}}
	v.get(strings.TrimPrefix(v.link, v.base))
	return v
}

// page is an answer, after any redirect.
type page struct {
	t          testing.TB
	status     int
	path, html string
	header     http.Header
}

// send takes headers as pairs of a name and a value.
func (v *visitor) send(method, path string, form url.Values, headers ...string) page {
	v.t.Helper()
	request := Must(http.NewRequestWithContext(v.t.Context(), method, v.base+path, strings.NewReader(form.Encode())))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response := Must(v.client.Do(request)) //nolint:bodyclose // the linter does not see through Must
	defer response.Body.Close()
	return page{t: v.t, status: response.StatusCode, path: response.Request.URL.Path, html: string(Must(io.ReadAll(response.Body))), header: response.Header}
}

func (v *visitor) get(path string) page {
	v.t.Helper()
	return v.send(http.MethodGet, path, nil).is(http.StatusOK)
}

func (v *visitor) post(path string, form url.Values) page {
	v.t.Helper()
	return v.send(http.MethodPost, path, form, "Origin", v.base)
}

// await returns a page once it says something.
func (v *visitor) await(path, words string) (p page) {
	v.t.Helper()
	Eventually(v.t.(*testing.T), path+" to say "+words, func() bool {
		p = v.send(http.MethodGet, path, nil)
		return strings.Contains(p.text(), words)
	})
	return p
}

var tag = regexp.MustCompile(`<[^>]*>`)

// text is what a person reads, on one line.
func (p page) text() string {
	return strings.Join(strings.Fields(html.UnescapeString(tag.ReplaceAllString(p.html, " "))), " ")
}

func (p page) is(status int) page {
	p.t.Helper()
	if p.status != status {
		p.t.Fatalf("%s answered %d, want %d: %s", p.path, p.status, status, p.text())
	}
	return p
}

// says checks for texts in this order.
func (p page) says(texts ...string) page {
	p.t.Helper()
	rest := p.text()
	for _, text := range texts {
		var found bool
		if _, rest, found = strings.Cut(rest, text); !found {
			p.t.Fatalf("%s does not say %q where it should:\n%s", p.path, text, p.text())
		}
	}
	return p
}

func (p page) lacks(texts ...string) page {
	p.t.Helper()
	for _, text := range texts {
		if strings.Contains(p.html, text) {
			p.t.Errorf("%s has %q:\n%s", p.path, text, p.text())
		}
	}
	return p
}

// all returns the first group of each match in the page's source.
func (p page) all(pattern string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(p.html, -1) {
		found = append(found, html.UnescapeString(match[1]))
	}
	return found
}

// crawl returns every page and file that links lead to.
func (v *visitor) crawl() (pages []page) {
	queue, seen := []string{"/"}, map[string]bool{"/": true}
	for ; len(queue) > 0; queue = queue[1:] {
		p := v.get(queue[0])
		pages = append(pages, p)
		for _, link := range p.all(`href="(/[^"]*)"`) {
			if !seen[link] {
				seen[link] = true
				queue = append(queue, link)
			}
		}
	}
	return pages
}

// runHere runs a job as another process would.
func runHere(r *Rig, id string, fields Object) *proto.Result {
	return Must(Must(service.OpenLocal(r.Config, nil)).Run(r.T.Context(), service.Job{Text: r.JobText(id, fields)}, nil))
}
