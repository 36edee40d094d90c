package web

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/plan/execute"
	"github.com/coderunner/code-runner/proto"
)

const (
	// rowsInSection is how many jobs a group shows beside the others, and rowsOnPage how many when one status is chosen.
	rowsInSection = 25
	rowsOnPage    = 100
)

type overviewPage struct {
	frame
	Alerts   []alert
	Filter   filter
	Sections []*section // one for each group

	Cost, RecentCost proto.Usage
	HasAny           bool // there is a job or a plan, whatever the filter
	StateDir         string
	Shown            int

	Repositories       []option
	EndStates, Periods []option
	Newer, Older       string // the addresses of other pages
}

// section is one group's plans and jobs.
type section struct {
	Group *group
	Plans []planRow
	Rows  []row
	// Count is of all that the filter admits, whatever their status, and Recent of those from the last day.
	Count, Recent int
}

// IsCut reports whether the section has more than it shows.
func (s *section) IsCut() bool { return s.Count > len(s.Rows)+len(s.Plans) }

func (s *Server) overview(w http.ResponseWriter, r *http.Request) error {
	snapshot, err := s.options.Board.Snapshot(r.Context(), fleetWait)
	if err != nil {
		return err
	}
	plans := s.listPlans(r.Context())
	dismissed := s.dismissals()
	rows := rowsOf(snapshot, plans, dismissed)
	page := overviewPage{
		frame: frame{Title: "Jobs", Section: "jobs"}, Alerts: s.alerts(snapshot), Filter: filterOf(r.URL.Query()),
		StateDir: s.options.Config.StateDir, HasAny: len(rows)+len(plans) > 0, EndStates: endStates, Periods: periods,
	}
	page.Repositories = repositoryOptions(rows, page.Filter.Repository)
	for _, g := range groups {
		page.Sections = append(page.Sections, &section{Group: g})
	}
	page.addJobs(rows)
	page.addPlans(plans, dismissed)
	page.cut()
	if waiting := page.section(needsYou).Count; waiting > 0 {
		page.Title = fmt.Sprintf("(%d) Jobs", waiting)
	}
	return render(w, r, http.StatusOK, "overview", page)
}

func (p *overviewPage) section(g *group) *section { return p.Sections[slices.Index(groups, g)] }

func (p *overviewPage) addJobs(rows []row) {
	yesterday := time.Now().Add(-day)
	for _, r := range rows {
		if !p.Filter.admits(r) {
			continue
		}
		s := p.section(r.Group)
		s.Count++
		p.Cost = p.Cost.Add(r.Job.Usage)
		if r.Job.Changed.After(yesterday) {
			s.Recent++
			p.RecentCost = p.RecentCost.Add(r.Job.Usage)
		}
		if p.Filter.hasStatus(r) {
			s.Rows = append(s.Rows, r)
		}
	}
	slices.Reverse(p.section(queued).Rows) // the next to run comes first
	slices.SortStableFunc(p.section(needsYou).Rows, func(a, b row) int { return cmp.Compare(urgency(b), urgency(a)) })
}

func urgency(r row) int {
	if r.IsUrgent() {
		return 1
	}
	return 0
}

// addPlans adds those that run or have fallen short, unless they are dismissed or their file has gone. The others have a page of their own.
func (p *overviewPage) addPlans(plans []execute.Recorded, dismissed dismissals) {
	for _, plan := range plans {
		isOver := plan.Outcome == execute.GoalAchieved || dismissed[planMark(&plan)] || !hostpath.Exists(plan.Plan)
		if isOver && !plan.Running || !p.Filter.admitsPlan(plan) {
			continue
		}
		s := p.section(needsYou)
		if plan.Running {
			s = p.section(running)
		}
		s.Count++
		if time.Since(plan.Changed) < day {
			s.Recent++
		}
		isShown := p.Filter.Status == "" && len(s.Plans) < rowsInSection || p.Filter.Status == s.Group.Name && len(s.Plans) < mostPlans
		if p.Filter.Page == 0 && isShown {
			s.Plans = append(s.Plans, planRow{Plan: plan, CanDismiss: !plan.Running})
		}
	}
}

// cut keeps the rows that belong on this page.
func (p *overviewPage) cut() {
	f := p.Filter
	longest := 0
	for _, s := range p.Sections {
		longest = max(longest, len(s.Rows))
	}
	first, size := 0, rowsInSection
	if f.Status != "" {
		page := min(f.Page, max(longest-1, 0)/rowsOnPage)
		first, size = page*rowsOnPage, rowsOnPage
		if page > 0 {
			p.Newer = f.onPage(page - 1)
		}
		if first+size < longest {
			p.Older = f.onPage(page + 1)
		}
	}
	for _, s := range p.Sections {
		s.Rows = s.Rows[min(first, len(s.Rows)):min(first+size, len(s.Rows))]
		p.Shown += len(s.Rows) + len(s.Plans)
	}
}

// repositoryOptions has the chosen repository even if no job is in it.
func repositoryOptions(rows []row, chosen string) (options []option) {
	names := map[string]string{chosen: chosen}
	for _, r := range rows {
		names[r.Repository] = r.RepositoryName
	}
	delete(names, "")
	for _, repository := range slices.Sorted(maps.Keys(names)) {
		options = append(options, option{repository, names[repository]})
	}
	return options
}
