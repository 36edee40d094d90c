package execute

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/coderunner/code-runner/internal/statedir"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// This file lets other processes find the plans of a state directory, and see whether each is running.

const (
	plansFolder = "plans"
	latestFile  = "latest.json"
	// runningLock is held for as long as a run lasts. Unlike the claim, it can be looked at without turning a run away.
	runningLock = "running"
)

// latest is what is known of a plan's last run, beside its progress. The first release wrote none.
type latest struct {
	Version int    `json:"version"`
	Title   string `json:"title,omitempty"`
	// Flags are those that the next run needs in order to go on as this one did.
	Flags []string `json:"flags,omitempty"`
	// Open means that the run has no closure yet, so any in the run directory is an earlier run's.
	Open bool `json:"open,omitempty"`
	// FailedJobs are those of each task that has failed, in this run or an earlier one.
	FailedJobs []string `json:"failed_jobs,omitempty"`
	// Answers are those that have been taken since.
	Answers []TakenAnswer `json:"answers,omitempty"`
}

// TakenAnswer is an answer that waits for the next run. It lapses if its subject is edited.
type TakenAnswer struct {
	Answer
	Subject string `json:"subject,omitempty"`
}

func (p *progress) editLatest(change func(*latest)) error {
	var last latest
	path := filepath.Join(p.dir, latestFile)
	_ = readStored(path, &last) // it only informs, so a damaged one is replaced
	change(&last)
	last.Version = formatVersion
	return writeJSON(path, last)
}

// announce shows the plan as running until stop is called.
func (r *run) announce(ctx context.Context) (stop func(), err error) {
	if r.options.RunDir != "" {
		linkRunDir(r.options.Config.StateDir, r.progress.runDir)
	}
	return statedir.Lock(context.WithoutCancel(ctx), filepath.Join(r.progress.dir, runningLock))
}

// noteLatest makes this run the latest. One that is refused before its first pass never is.
func (r *run) noteLatest(open bool) error {
	const mostJobs = 1000
	return r.progress.editLatest(func(l *latest) {
		failed := l.FailedJobs
		for _, rec := range r.progress.all() {
			if rec.Status == Failed {
				failed = append(failed, rec.Jobs...)
			}
		}
		failed = text.Unique(failed)
		*l = latest{Title: r.plan.Title, Flags: r.flags(), Open: open, FailedJobs: failed[max(0, len(failed)-mostJobs):]}
	})
}

// noteAnswers adds answers that have just been taken to the latest run.
func (r *run) noteAnswers(answers []Answer) error {
	return r.progress.editLatest(func(l *latest) {
		for _, a := range answers {
			l.Answers = append(l.Answers, TakenAnswer{Answer: a, Subject: r.subjectOf(a.ID)})
		}
	})
}

// subjectOf identifies the text of the task or the blocker that has an id.
func (r *run) subjectOf(id string) string {
	for _, blocker := range r.plan.Blockers {
		if blocker.ID == id {
			return statedir.Key(blocker.Text)
		}
	}
	t := r.graph.Task(id)
	if t == nil {
		return ""
	}
	return statedir.Key(r.digest(t), r.approvalKey(t))
}

// linkRunDir lists a run directory that lies elsewhere among those of the state directory. A run can do without.
func linkRunDir(stateDir, runDir string) {
	folder := filepath.Join(stateDir, plansFolder)
	if os.MkdirAll(folder, 0o700) == nil {
		_ = os.Symlink(runDir, filepath.Join(folder, "elsewhere-"+statedir.Key(runDir)[:8]))
	}
}

func (r *run) flags() []string {
	o := r.options
	flags := []string{"--cwd", r.root}
	if o.RunDir != "" {
		flags = append(flags, "--run-dir", r.progress.runDir)
	}
	if o.Reading.Gate != "" {
		flags = append(flags, "--gate", o.Reading.Gate)
	}
	if o.From != "" {
		flags = append(flags, "--from", o.From)
	}
	if o.Apply {
		flags = append(flags, "--apply")
	}
	if o.MaxReplans > 0 {
		flags = append(flags, "--max-replans", strconv.Itoa(o.MaxReplans))
	}
	if o.Fleet != nil {
		flags = append(flags, "--queue", o.Queue)
	}
	return append(flags, o.GlobalFlags...)
}

// Recorded is a plan that has run, as its last run left it.
type Recorded struct {
	Key                string // names it among those of a state directory
	Title              string
	Plan, Root, RunDir string
	Reading            Reading
	Flags              []string // for `plan run`
	Running            bool
	Changed            time.Time

	// These are of the last run's closure. Outcome is empty while it runs, and if it was killed.
	Outcome   Outcome
	Usage     proto.Usage // of each task's latest try
	Questions []Question  // without those that have an answer
	Failed    []string    // the tasks that have failed, and have no answer
	// FailedJobs are the jobs of each task that has ever failed.
	FailedJobs []string
	Answers    []TakenAnswer

	dir string
}

func readRecorded(dir string) (Recorded, error) {
	running := statedir.IsLocked(filepath.Join(dir, runningLock)) // first, so that a run that ends meanwhile is not taken for killed
	var h header
	var last latest
	info, err := os.Stat(dir)
	if err := errors.Join(err, readStored(filepath.Join(dir, "run.json"), &h)); err != nil {
		return Recorded{}, err
	}
	if h.Plan == "" {
		return Recorded{}, errors.New("the plan has answers, but has never run")
	}
	_ = readStored(filepath.Join(dir, latestFile), &last) // it only informs
	rec := Recorded{
		Key: statedir.Key(dir)[:12], Title: cmp.Or(last.Title, filepath.Base(h.Plan)), Plan: h.Plan, Root: h.Root, RunDir: filepath.Dir(dir),
		Reading: Reading{Gate: h.Gate, WriteTests: h.WriteTests}, Flags: last.Flags, FailedJobs: last.FailedJobs, Answers: last.Answers,
		Running: running || last.Open && statedir.IsLocked(filepath.Join(dir, runningLock)), Changed: info.ModTime(), dir: dir,
	}
	if !rec.Running && !last.Open {
		rec.readClosure()
	}
	return rec, nil
}

func (rec *Recorded) readClosure() {
	var c struct {
		Plan      string
		Outcome   Outcome
		Failed    []string                               `json:"failed_tasks"`
		Evidence  map[string]struct{ Usage proto.Usage } `json:"task_evidence"`
		Questions []Question
	}
	data, _ := os.ReadFile(rec.closureFile())
	if json.Unmarshal(data, &c) != nil || c.Plan != rec.Plan { // plans of one name may share a run directory
		return
	}
	rec.Outcome = c.Outcome
	rec.Questions = unanswered(c.Questions, rec.Answers)
	rec.Failed = slices.DeleteFunc(c.Failed, func(id string) bool { return isAnswered(id, rec.Answers) })
	for _, e := range c.Evidence {
		rec.Usage = rec.Usage.Add(e.Usage)
	}
}

func (rec *Recorded) closureFile() string {
	return filepath.Join(rec.RunDir, stemOf(rec.Plan)+".closure.json")
}

// AnswersMayHaveLapsed reports whether it has answers, and its file has been edited since
// the run that asked. Only a [Snapshot] can tell which of them still hold.
func (rec *Recorded) AnswersMayHaveLapsed() bool {
	if len(rec.Answers) == 0 || rec.Outcome == "" {
		return false
	}
	asked, closureErr := os.Stat(rec.closureFile())
	edited, planErr := os.Stat(rec.Plan)
	return closureErr == nil && planErr == nil && !edited.ModTime().Before(asked.ModTime())
}

// KeepAnswers opens each question again that none of these answers.
func (rec *Recorded) KeepAnswers(answers []TakenAnswer) {
	rec.Answers = answers
	rec.Usage = proto.Usage{}
	rec.readClosure()
}

func isAnswered(id string, answers []TakenAnswer) bool {
	return slices.ContainsFunc(answers, func(a TakenAnswer) bool { return a.ID == id })
}

func unanswered(questions []Question, answers []TakenAnswer) []Question {
	return slices.DeleteFunc(questions, func(q Question) bool { return isAnswered(q.ID, answers) })
}

// HasJob reports whether a job belongs to the latest try at one of the plan's tasks.
func (rec *Recorded) HasJob(taskID, jobID string) bool {
	var task record
	return filepath.IsLocal(taskID) && readStored(filepath.Join(rec.dir, "tasks", taskID, "evidence.json"), &task) == nil &&
		slices.Contains(task.jobIDs(), jobID)
}

// jobIDs lists the jobs of a task's try, and last those that have not ended.
func (rec record) jobIDs() []string {
	ids := slices.Clone(rec.Jobs)
	for _, s := range rec.Steps {
		if s.open() {
			ids = append(ids, s.JobID)
		}
	}
	return ids
}
