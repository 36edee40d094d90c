package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/model"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/internal/shell"
)

// outsiderTimeout is for one round. The job's own limit is usually shorter.
const outsiderTimeout = 2 * time.Hour

var errTooManyCalls = errors.New("this round has used up its model calls")

// outsider is the editor that runs an outside coding agent in the sandbox, once
// a round. The program reaches its model through a gateway, and never has the key.
type outsider struct {
	*attempt
	backend backend
	program config.Agent
	client  *model.Client
}

func newOutsider(a *attempt, b backend) (editor, error) {
	program, err := b.Agent.Resolve()
	if err != nil {
		return nil, model.Unusable(b.name, err.Error(), "")
	}
	b.API = program.Speaks
	client, err := model.New(b.name, b.Backend)
	if err != nil {
		return nil, err
	}
	client.OnRetry = a.log.retry
	return &outsider{attempt: a, backend: b, program: program, client: client}, nil
}

func (o *outsider) edit(ctx context.Context, r *round) error {
	room := promptRoom(o.backend)
	prompt := o.openingPrompt(room, false, nil, nil) + "\n\n" + render("outsider.txt", nil) + "\n"
	if last := o.last(); last != nil && last.status == statusRegressed {
		prompt += "\n" + render("undone.txt", failureOf(last.verdict, room)) + "\n"
	}
	o.log.write(entry{Kind: "prompt", Text: prompt})

	files, watch := o.likelyFiles(), &meter{outsider: o, round: r}
	unmade := slices.DeleteFunc(slices.Clone(files), func(name string) bool {
		_, err := o.Task.Read(name)
		return !errors.Is(err, fs.ErrNotExist)
	})
	gateway := o.client.Gateway(ctx, watch)
	effect, err := o.Task.Edit(ctx, o.command(prompt, files, gateway))
	refusal := gateway.Close()
	if err != nil {
		return err
	}
	if err := o.dropUnused(ctx, unmade, watch.said.String()); err != nil {
		return err
	}
	o.recordDenied(r, effect.Denied, func(name string) bool { return !isLitter(name) })
	o.log.write(entry{Kind: "result", Tool: o.program.Program, Text: excerpt(effect.Combined, maxResultBytes), Failed: effect.ExitCode != 0})

	// An exit status says little: these programs fail after good edits, and succeed after none.
	switch {
	case errors.Is(refusal, errTooManyCalls):
		r.trouble = "the limit on model calls in a round was reached"
	case errors.Is(refusal, model.ErrOverflow) && r.replies > 0:
		r.trouble = "the conversation overflowed the model's window"
	case refusal != nil:
		return refusal
	case r.replies == 0 && o.Task.Snapshot().Equal(o.best.files) && effect.ExitCode != 0:
		return model.Unusable(o.backend.name,
			fmt.Sprintf("%s exited with status %d before it called its model: %s", o.program.Program, effect.ExitCode, oneLine(excerpt(effect.Combined, 600), 600)),
			"check agent.program, and that agent.read_paths covers all that it is installed in")
	}
	return nil
}

// dropUnused removes the empty files that a program makes of the new names in
// {files}, unless its model spoke of them.
func (o *outsider) dropUnused(ctx context.Context, unmade []string, said string) error {
	if !slices.Contains(o.program.Command, "{files}") {
		return nil
	}
	for _, name := range unmade {
		if content, err := o.Task.Read(name); err == nil && len(content) == 0 && !strings.Contains(said, name) {
			if err := o.Task.Delete(ctx, name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o *outsider) command(prompt string, files []string, gateway *model.Gateway) sandbox.Command {
	// Without namespaces this is a port of the host's, which jobs must not share.
	port := 20000 + rand.N(10000)
	fill := strings.NewReplacer("{base_url}", gateway.BaseURL(port), "{model}", o.backend.Model).Replace
	var words []string
	for _, word := range o.program.Command {
		switch word {
		case "{prompt_file}":
			words = append(words, `"$prompt"`)
		case "{files}":
			for _, name := range files {
				words = append(words, shell.Quote("./"+name))
			}
		default:
			words = append(words, shell.Quote(fill(word)))
		}
	}
	env := maps.Clone(o.program.Env)
	for name, value := range env {
		env[name] = fill(value)
	}
	script := `set -e; prompt=$(mktemp); cat >"$prompt"` + "\n"
	for name, text := range o.program.HomeFiles {
		script += fmt.Sprintf("mkdir -p ~/%s; printf %%s %s >~/%s\n", shell.Quote(path.Dir(name)), shell.Quote(fill(text)), shell.Quote(name))
	}
	return sandbox.Command{
		Script: script + "exec " + strings.Join(words, " ") + ` <"$prompt"`,
		Stdin:  []byte(prompt), Env: env, Timeout: outsiderTimeout, ReadPaths: o.program.ReadPaths,
		Forward: []sandbox.Forward{{Port: port, Dial: gateway.Dial}},
	}
}

// isLitter reports whether a new file looks like a tool's own state or cache.
func isLitter(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		return strings.HasPrefix(part, ".") || part == "__pycache__"
	})
}

// meter holds an outside agent to the job's budgets, and records its replies.
type meter struct {
	*outsider
	round  *round
	calls  int             // with those that failed
	cached int64           // the last call's input, which the server may have in its cache
	said   strings.Builder // the text and calls of every reply
}

func (m *meter) Admit(tokens int64) error {
	if m.calls++; m.calls > cmp.Or(m.backend.CallsPerRound, 2*defaultCallsPerRound) {
		return errTooManyCalls
	}
	return m.ledger.admit(m.backend.Price, tokens, m.cached)
}

func (m *meter) Record(reply model.Reply, err error) {
	m.ledger.charge(reply.Usage)
	if err != nil {
		return
	}
	m.round.replies++
	m.cached = reply.Usage.InputTokens
	m.said.WriteString(reply.Text)
	m.log.reply(reply)
	for _, call := range reply.Calls {
		m.log.call(call)
		m.said.WriteString(call.Arguments)
		m.round.calls = append(m.round.calls, oneLine(call.Name+" "+call.Arguments, 120))
	}
	if len(reply.Calls) == 0 && reply.Text != "" {
		m.answer = head(reply.Text, maxAnswerBytes)
	}
}
