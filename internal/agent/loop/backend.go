package loop

import (
	"cmp"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/model"
	"github.com/coderunner/code-runner/proto"
)

// Backend is a configured backend under its canonical name.
type Backend struct {
	Name     string
	Settings config.Backend
}

func (b Backend) format() Format {
	switch {
	case b.Settings.API == config.APICommand:
		return External
	case b.Settings.EditFormat == config.EditText:
		return PlainText
	}
	return ToolCalls
}

// client returns the job's one client for a backend's model.
func (l *Loop) client(b Backend) (*model.Client, error) {
	if client := l.clients[b.Name]; client != nil {
		return client, nil
	}
	if b.format() == External {
		program, err := b.Settings.Agent.Resolve()
		if err != nil {
			return nil, model.Unusable(b.Name, err.Error(), "")
		}
		b.Settings.API = program.Speaks
	}
	client, err := model.New(b.Name, b.Settings)
	if err != nil {
		return nil, err
	}
	client.SetRole(cmp.Or(l.Role, proto.RoleChange))
	client.OnRetry = l.Transcript.retry
	client.OnChange = l.Transcript.note
	client.MayRepeat = func(spent proto.Usage) error { return l.Budget.admitRepeat(b.Settings.Price, spent) }
	if l.clients == nil {
		l.clients = map[string]*model.Client{}
	}
	l.clients[b.Name] = client
	return client, nil
}
