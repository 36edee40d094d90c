package web

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/plan/execute"
	"github.com/coderunner/code-runner/proto"
)

// option is one choice of a select.
type option struct{ Value, Label string }

var (
	periods   = []option{{"12h", "Last 12 hours"}, {"24h", "Last 24 hours"}, {"168h", "Last 7 days"}}
	endStates = []option{
		{string(proto.StatusPass), "Every pass"}, {string(proto.StatusFail), "Every failure"},
		{string(proto.StatusPreflightFail), "Every refusal"}, {string(proto.StatusError), "Every error"},
	}
)

// filter is what the overview's address asks for. Its zero value shows all.
type filter struct {
	Text, Repository string
	Status           string // a group's name, or a result's status
	Since            string // a duration
	Page             int    // from 0

	words []string
	from  time.Time
}

func filterOf(query url.Values) filter {
	f := filter{Text: strings.TrimSpace(query.Get("q")), Repository: query.Get("repo"), Status: query.Get("status")}
	f.words = strings.Fields(strings.ToLower(f.Text))
	if since, err := time.ParseDuration(query.Get("since")); err == nil {
		f.Since = query.Get("since")
		f.from = time.Now().Add(-since)
	}
	if page, err := strconv.Atoi(query.Get("page")); err == nil && page > 0 {
		f.Page = page - 1
	}
	return f
}

// IsSet reports whether it may leave a job out.
func (f filter) IsSet() bool {
	return f.Text != "" || f.Repository != "" || f.Status != "" || f.Since != ""
}

// WithStatus is the address of the first page of the same filter with another status.
func (f filter) WithStatus(status string) string {
	f.Status = status
	return f.onPage(0)
}

func (f filter) onPage(page int) string {
	query := url.Values{}
	for name, value := range map[string]string{"q": f.Text, "repo": f.Repository, "status": f.Status, "since": f.Since} {
		if value != "" {
			query.Set(name, value)
		}
	}
	if page > 0 {
		query.Set("page", strconv.Itoa(page+1))
	}
	return strings.TrimSuffix("/?"+query.Encode(), "?")
}

// admits leaves out the status, since the counts of all statuses are shown whichever is chosen.
// No period leaves out a job that has yet to end.
func (f filter) admits(r row) bool {
	job := r.Job
	switch {
	case f.Repository != "" && r.Repository != f.Repository:
		return false
	case job.Changed.Before(f.from) && r.Group != running && r.Group != queued:
		return false
	case len(f.words) == 0:
		return true
	}
	texts := []string{job.Title, job.TaskID, job.JobID, r.Repository, job.Queue, job.Worker, string(job.Reason), words(job.Reason)}
	if result := job.Result; result != nil {
		texts = append(texts, result.Error, result.Branch, result.SourceCommit)
	}
	return f.isIn(texts...)
}

func (f filter) hasStatus(r row) bool {
	return f.Status == "" || f.Status == r.Group.Name || f.Status == string(r.Job.Status)
}

func (f filter) admitsPlan(p execute.Recorded) bool {
	return hostpath.Within(p.Root, f.Repository) && (p.Running || !p.Changed.Before(f.from)) && f.isIn(p.Title, p.Plan)
}

func (f filter) isIn(texts ...string) bool {
	all := strings.ToLower(strings.Join(texts, "\n"))
	return !slices.ContainsFunc(f.words, func(word string) bool { return !strings.Contains(all, word) })
}
