package web

import (
	"context"
	"embed"
	"errors"
	"html/template"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/coderunner/code-runner/internal/statedir"
	"github.com/coderunner/code-runner/internal/terminal"
	"github.com/coderunner/code-runner/internal/text"
)

//go:embed templates
var templateFiles embed.FS

// templates are parsed on first use, so that no other command pays for them.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(templateFuncs).ParseFS(templateFiles, "templates/*.html"))
})

// frame is what every page has around its own content.
type frame struct {
	Title   string
	Section string // the link in the header that is lit
	AtRest  bool   // it is unlikely to change, so it asks for itself less often
}

// render sends a page whole, or nothing if the browser has it already. The template escapes all
// text. Controls that could reorder or hide it are marked here, where no template can forget to.
func render(w http.ResponseWriter, r *http.Request, status int, name string, page any) error {
	var out strings.Builder
	if err := templates().ExecuteTemplate(&out, name+".html", page); err != nil {
		return err
	}
	html := terminal.MarkControls(out.String())
	tag := `"` + statedir.Key(html) + `"`
	w.Header().Set("ETag", tag)
	if status == http.StatusOK && r.Header.Get("If-None-Match") == tag {
		w.WriteHeader(http.StatusNotModified)
		return nil
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, html) // the browser may have gone
	return nil
}

// refusal is an error that is shown as a page. Backticks in its advice mark a command.
type refusal struct {
	Status        int
	Title, Advice string
	Cause         error
}

func (e *refusal) Error() string { return e.Title }

// handler answers a request, or returns the error that is shown in place of an answer.
type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	r = r.WithContext(ctx)
	err := h(w, r)
	if err == nil {
		return
	}
	refused, known := errors.AsType[*refusal](err)
	if !known {
		refused = &refusal{Status: http.StatusInternalServerError, Title: "This page cannot be shown now", Advice: "It keeps trying.", Cause: err}
	}
	page := errorPage{frame: frame{Title: refused.Title}, Advice: refused.Advice, Typed: r.PostForm.Get(textField), IsAction: r.Method == http.MethodPost}
	if refused.Cause != nil {
		page.Cause = text.Sentence(refused.Cause.Error())
	}
	if err := render(w, r, refused.Status, "error", page); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

type errorPage struct {
	frame
	Cause, Advice string
	Typed         string // what the person wrote in a form, so that it is not lost
	IsAction      bool
}
