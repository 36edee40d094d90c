package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/rivals"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
)

// rivalModel is a name for which aider picks the edit format that it uses with strong models.
const rivalModel = "gpt-4o"

// planted is a repository with a bug in it.
type planted struct {
	bug
	repo   string
	line   int
	mended string // the file as it should end
}

// mender is an agent whose traffic is counted.
type mender struct {
	name  string
	steps func(b bug, line int) []scripted.Round
	// mend does the job with the model at baseURL, and returns the file as the agent left it.
	mend func(p planted, baseURL string) (string, error)
}

// bytesSent counts what each agent sends to the model to mend each bug.
func (l *lab) bytesSent() error {
	menders, err := l.menders()
	if err != nil {
		return err
	}
	const rowFormat = "%-46s  %8v  %13v  %9v  %12v\n"
	fmt.Printf("\n"+rowFormat, "Bytes sent for a job", "Requests", "First request", "Whole job", "Not repeated")
	for _, b := range bugs {
		p, err := l.plant(b)
		if err != nil {
			return err
		}
		for _, m := range menders {
			sent, err := l.sentBy(m, p)
			if err != nil {
				return fmt.Errorf("%s on %s: %w", m.name, b.name, err)
			}
			fmt.Printf(rowFormat, b.name+", "+m.name, sent.requests, sent.first, sent.total, sent.fresh)
		}
	}
	return nil
}

// sentBy fails unless the agent followed the whole script, and so mended the bug.
func (l *lab) sentBy(m mender, p planted) (traffic, error) {
	steps := m.steps(p.bug, p.line)
	model := l.model.Script(p.prompt, steps...)
	var left string
	sent, err := countTraffic(l.model.URL(), func(baseURL string) (err error) {
		left, err = m.mend(p, baseURL)
		return err
	})
	switch {
	case err != nil:
		return sent, err
	case sent.requests != len(steps):
		return sent, fmt.Errorf("it made %d requests for a script of %d", sent.requests, len(steps))
	case !strings.Contains(model.Seen(), "--- FAIL"):
		return sent, fmt.Errorf("it never showed the model a failing test of %s", p.check)
	case left != p.mended:
		return sent, fmt.Errorf("it did not mend %s", p.file)
	}
	return sent, nil
}

func (l *lab) plant(b bug) (planted, error) {
	p := planted{bug: b, repo: filepath.Join(l.scratch, "bug-"+b.name)}
	if err := l.copyModule(b.module, p.repo); err != nil {
		return p, err
	}
	text, err := os.ReadFile(filepath.Join(p.repo, b.file))
	if err != nil {
		return p, err
	}
	p.mended = string(text)
	faulty, line, err := b.plant(p.mended)
	if err != nil {
		return p, err
	}
	p.line = line
	if err := writeFile(filepath.Join(p.repo, b.file), faulty); err != nil {
		return p, err
	}
	return p, l.commitAll(p.repo)
}

// menders are the rivals that were named, and then code-runner: last, since its job lands.
func (l *lab) menders() ([]mender, error) {
	host, err := rivals.NewHost(config.Default().Sandbox, filepath.Join(l.scratch, "host"))
	if err != nil {
		return nil, err
	}
	var menders []mender
	for _, named := range []struct {
		rival         rivals.Rival
		flag, program string
		steps         func(bug, int) []scripted.Round
	}{{rivals.Aider, "-aider", l.options.aider, bug.aiderSteps}, {rivals.Mini, "-mini", l.options.mini, bug.miniSteps}} {
		install := named.rival.HowToInstall(named.flag)
		if named.program == "" {
			fmt.Printf("Bytes sent by %s are not measured. To compare with it: %s\n", named.rival.Name, install)
			continue
		}
		rival, err := named.rival.At(named.program)
		if err != nil {
			return nil, fmt.Errorf("%w; run %s", err, install)
		}
		mend := func(p planted, baseURL string) (string, error) { return l.rivalMends(host, rival, p, baseURL) }
		menders = append(menders, mender{name: rival.Name + " " + rival.Version, steps: named.steps, mend: mend})
	}
	return append(menders, mender{name: "code-runner", steps: bug.ourSteps, mend: l.jobMends}), nil
}

func (l *lab) rivalMends(host *rivals.Host, rival rivals.Rival, p planted, baseURL string) (string, error) {
	if err := host.Warm(l.ctx, p.repo, p.check); err != nil {
		return "", err
	}
	work, err := host.Run(l.ctx, rival, rivals.Turn{Task: p.task(), Repo: p.repo, Model: rivalModel, URL: baseURL, Timeout: 15 * time.Minute})
	if err == nil && work.ExitCode != 0 {
		err = fmt.Errorf("exit status %d\n%s", work.ExitCode, work.Combined)
	}
	return work.Files[p.file], err
}

func (l *lab) jobMends(p planted, baseURL string) (string, error) {
	counted := *l
	counted.env = append(slices.Clone(l.env), "CODE_RUNNER_BASE_URL="+baseURL)
	job, err := counted.runJob(l.options.binary, filepath.Join(l.scratch, "state-bugs"), proto.Job{
		TaskID: "bench", Prompt: p.prompt, Cwd: p.repo, Allowlist: p.task().Allowlist,
		DefinitionOfDone: &proto.Check{Command: p.check}, ApplyToSource: true, AllowNoBlindTests: true,
	})
	if err != nil {
		return "", err
	}
	if err := job(); err != nil {
		return "", err
	}
	text, err := os.ReadFile(filepath.Join(p.repo, p.file))
	return string(text), err
}
