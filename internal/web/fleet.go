package web

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/coderunner/code-runner/internal/line"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/text"
)

// mostInLine is how many jobs of a branch's line are shown.
const mostInLine = 50

// alert is something wrong with the fleet. Backticks in its advice mark a command.
type alert struct{ Tone, Title, Advice string }

func (s *Server) alerts(snapshot *service.Snapshot) (alerts []alert) {
	switch fault := snapshot.Fault; {
	case errors.Is(fault, service.ErrNoServer) && !service.HasEmbedded(s.options.Config):
		return nil
	case errors.Is(fault, service.ErrNoServer):
		return []alert{{"warn", "No worker is up, so the embedded server is down", "Its queues cannot be read. Any jobs in them wait for `" + s.options.Commands.Command("worker") + "`."}}
	case fault != nil:
		return []alert{{"bad", "The fleet is out of reach", text.Sentence(fault.Error()) + " Its jobs are shown as they were last seen, until it answers again."}}
	}
	for _, q := range snapshot.Queues {
		if q.Waiting > 0 && !service.IsServed(q.Name, snapshot.Workers) {
			alerts = append(alerts, s.unserved(snapshot, q.Name, fmt.Sprintf("It holds %s. ", text.Count(q.Waiting, "job"))))
		}
	}
	for _, w := range snapshot.Workers {
		if w.Fault != "" {
			alerts = append(alerts, alert{"warn", "The worker " + w.Name + " is unwell, and takes no job", text.Sentence(w.Fault)})
		}
	}
	return alerts
}

func (s *Server) unserved(snapshot *service.Snapshot, queue, detail string) alert {
	flags := []string{"--queue", queue}
	if snapshot.IsEmbedded { // without its address, a worker would start a server of its own
		flags = append(flags, "--nats", snapshot.URL)
	}
	return alert{"warn", "No worker serves the queue " + queue, detail + "Start one with `" + s.options.Commands.Command("worker", flags...) + "`."}
}

type fleetPage struct {
	frame
	Alerts      []alert
	URL         string
	IsStale     bool
	StartWorker string
	Workers     []workerCard
	Queues      []queueRow
	Lines       []lineCard
}

type workerCard struct {
	Worker service.WorkerStatus
	Health badge
	Busy   int
	Jobs   []jobLink
}

type queueRow struct {
	Queue    service.QueueStatus
	IsServed bool
}

type lineCard struct {
	Line   service.LineStatus
	Places []linePlace
}

type linePlace struct {
	Job            jobLink
	State          badge
	Commit, Parent string
}

type jobLink struct{ ID, Title, Doing string }

// lineBadges do not say "passed", since a job's blind tests may be yet to come.
var lineBadges = map[line.State]badge{
	line.Waiting: {"idle", "Waiting"}, line.Checking: {"busy", "Checking"}, line.Passed: {"busy", "Ready"}, line.Failing: {"bad", "Failing"},
}

func (s *Server) fleet(w http.ResponseWriter, r *http.Request) error {
	snapshot, err := s.options.Board.Snapshot(r.Context(), fleetWait)
	if err != nil {
		return err
	}
	page := fleetPage{
		frame: frame{Title: "Fleet", Section: "fleet"}, Alerts: s.alerts(snapshot), URL: snapshot.URL, IsStale: snapshot.Fault != nil,
		StartWorker: s.options.Commands.Command("worker", "--repo", "PATTERN"),
	}
	jobs := unendedJobs(snapshot)
	for _, worker := range snapshot.Workers {
		card := workerCard{Worker: worker, Health: healthOf(worker, page.IsStale), Busy: max(len(worker.Jobs)-worker.Waiting, 0)}
		for _, id := range slices.Sorted(slices.Values(worker.Jobs)) {
			card.Jobs = append(card.Jobs, linkTo(id, jobs))
		}
		page.Workers = append(page.Workers, card)
	}
	for _, q := range snapshot.Queues {
		page.Queues = append(page.Queues, queueRow{q, service.IsServed(q.Name, snapshot.Workers)})
	}
	for _, l := range snapshot.Lines {
		card := lineCard{Line: l}
		for _, job := range l.Jobs[:min(len(l.Jobs), mostInLine)] {
			card.Places = append(card.Places, linePlace{linkTo(job.JobID, jobs), lineBadges[job.State], job.Commit, job.Parent})
		}
		page.Lines = append(page.Lines, card)
	}
	return render(w, r, http.StatusOK, "fleet", page)
}

func unendedJobs(snapshot *service.Snapshot) map[string]*service.JobStatus {
	unended := map[string]*service.JobStatus{}
	for _, job := range snapshot.Jobs {
		if job.State != service.StateEnded {
			unended[job.JobID] = job
		}
	}
	return unended
}

func linkTo(jobID string, known map[string]*service.JobStatus) jobLink {
	job := known[jobID]
	if job == nil {
		return jobLink{ID: jobID, Title: jobID}
	}
	return jobLink{ID: jobID, Title: titleOf(job), Doing: doing(job)}
}

func healthOf(w service.WorkerStatus, isStale bool) badge {
	switch {
	case isStale:
		return badge{"idle", "Unknown"}
	case w.Fault != "":
		return badge{"bad", "Unwell"}
	case w.Draining:
		return badge{"warn", "Draining"}
	}
	return badge{"good", "Healthy"}
}
