package demo

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/model/scripted"
)

//go:embed night.txtar
var nightSample []byte

// longest is how long the jobs that are meant to be seen running go on.
const longest = 24 * time.Hour

// nightSlots has room for those jobs, and for the others beside them.
const nightSlots = 7

// night is a fleet as someone finds it in the morning.
type night struct {
	*demo
	dir string
}

// Night plays jobs and plans into every state, with a scripted model, and calls show while they
// stay so. Other commands reach them through the config file that show is given.
func Night(ctx context.Context, o Options, show func(ctx context.Context, cfg *config.Config, configFile string) error) error {
	return inFolder(o, func(d *demo, dir string) (err error) {
		d.say("The model's replies are scripted, and so are its prices. The queue, worker, git and tests are real.")
		d.model, err = scripted.Start()
		if err != nil {
			return err
		}
		defer d.model.Close()
		n := night{demo: d, dir: hostpath.Real(dir)}
		if err := n.prepare(ctx); err != nil {
			return err
		}
		return d.withFleet(ctx, nightSlots, func(ctx context.Context) error {
			stop, err := n.play(ctx)
			defer stop()
			if err != nil {
				return err
			}
			return show(ctx, d.options.Config, n.path("config.json"))
		})
	})
}

func (n night) path(parts ...string) string { return filepath.Join(n.dir, filepath.Join(parts...)) }

func (n night) prepare(ctx context.Context) error {
	if err := forgetGitSettings(); err != nil {
		return err
	}
	if _, err := n.chooseSandbox(ctx, n.dir); err != nil {
		return err
	}
	if err := txtar.Write(txtar.Parse(nightSample), n.dir); err != nil {
		return fmt.Errorf("unpack the sample: %w", err)
	}
	n.sample = sample(n.dir)
	for _, repo := range []string{"shop", "site"} {
		if err := os.Link(n.path("test.sh"), n.path(repo, "test.sh")); err != nil {
			return err
		}
		if err := commitAll(ctx, n.path(repo), "Start the "+repo); err != nil {
			return err
		}
	}
	return n.writeConfig()
}

// writeConfig replaces the demo's config by one that is in a file, but for the sandbox's settings.
func (n night) writeConfig() error {
	type object = map[string]any
	sandbox := n.options.Config.Sandbox
	text, err := json.MarshalIndent(object{
		"state_dir": n.path("state"),
		"repos":     []string{allowlist.Literal(n.path("shop")), allowlist.Literal(n.path("site"))},
		"git":       object{"author": author},
		"sandbox":   object{"mode": sandbox.Mode},
		"backends": object{"scripted": object{
			"api": "openai-chat", "base_url": n.model.URL(), "model": "scripted", "idle_timeout": longest.String(),
			"price": object{"input": 50, "output": 250},
		}},
	}, "", "  ")
	if err := errors.Join(err, os.WriteFile(n.path("config.json"), text, 0o600)); err != nil {
		return err
	}
	cfg, err := config.Load(n.path("config.json"))
	if err != nil {
		return err
	}
	cfg.Sandbox = sandbox
	n.options.Config = cfg
	return nil
}
