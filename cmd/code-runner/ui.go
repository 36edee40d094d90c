package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/web"
	"github.com/coderunner/code-runner/proto"
)

// usualAddress is tried first, so that an open page finds the view again after a restart.
const usualAddress = "127.0.0.1:4280"

type uiFlags struct {
	listen string
	hosts  []string
}

func (f *uiFlags) declare(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.listen, "listen", "", "the web view's `HOST:PORT` (default "+usualAddress+", or a free port)")
	cmd.Flags().StringArrayVar(&f.hosts, "host", nil, "another `NAME` that browsers may reach it by, such as a proxy's; repeatable")
}

func (a *app) uiCommand() *cobra.Command {
	var f uiFlags
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "See the jobs, plans and fleet in a browser",
		Long: `Serve live pages of the jobs and plans of this state directory, and of the fleet
if there is one. It prints a link, and only that link logs a browser in. Whoever
has it can read, cancel and retry jobs, and answer a plan's questions.

A retry of a job that ran here runs in this process, with the model that this
process has. Ctrl-C cancels it.`,
		Example: `  code-runner ui
  code-runner ui --nats nats://queue:4222
  code-runner demo --ui      # see it with sample jobs; needs no key`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			a.modelFromKey = true
			cfg, err := a.config()
			if err != nil {
				return err
			}
			a.noteKey()
			listener, err := f.open(cmd.Context())
			if err != nil {
				return err
			}
			defer listener.Close()
			local, err := a.openLocal(cmd.Context(), cfg)
			if err != nil {
				return err
			}
			ctx, stop := a.interruptible(cmd.Context())
			defer stop()
			return a.serveUI(ctx, cfg, local, listener, f)
		},
	}
	f.declare(cmd)
	return cmd
}

// open listens where the flag says. A host that is left out is loopback, never every address.
func (f *uiFlags) open(ctx context.Context) (net.Listener, error) {
	for _, name := range f.hosts {
		if strings.ContainsAny(name, "/: ") && net.ParseIP(name) == nil {
			return nil, fmt.Errorf("--host %q is not a host's name: leave out any scheme, port and path, as in builds.example.com", name)
		}
	}
	var sockets net.ListenConfig
	if f.listen == "" {
		listener, err := sockets.Listen(ctx, "tcp", usualAddress)
		if errors.Is(err, syscall.EADDRINUSE) {
			return sockets.Listen(ctx, "tcp", "127.0.0.1:0")
		}
		return listener, err
	}
	host, port, err := net.SplitHostPort(f.listen)
	if err != nil {
		return nil, fmt.Errorf("--listen %q is not HOST:PORT: write it as %s", f.listen, usualAddress)
	}
	if host == "" {
		host = "127.0.0.1"
	}
	f.hosts = append(f.hosts, host)
	listener, err := sockets.Listen(ctx, "tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen, where port 0 is any free one", err)
	}
	return listener, nil
}

// serveUI prints the link, and serves until ctx ends.
func (a *app) serveUI(ctx context.Context, cfg *config.Config, local *service.Local, listener net.Listener, f uiFlags) error {
	defer local.Close()
	board := service.NewBoard(local, func(ctx context.Context) (*service.Fleet, error) {
		return service.Connect(ctx, cfg, a.nats, a.logger())
	})
	defer board.Close()
	server, err := web.New(ctx, listener, web.Options{Config: cfg, Board: board, Commands: a.stdout, Hosts: f.hosts})
	if err != nil {
		return err
	}
	if !server.IsLoopback() {
		a.notef("Warning: other hosts can connect to %s, and this is plain HTTP. On a network that you do not trust, use an SSH tunnel instead.", listener.Addr())
	}
	a.notef("Open this link to log a browser in. Ctrl-C stops the view.")
	if a.json {
		err = a.printJSON(proto.UIOutput{SchemaVersion: proto.SchemaVersion, URL: server.Link()})
	} else {
		err = a.print(server.Link() + "\n")
	}
	if err != nil {
		return err
	}
	return server.Serve(ctx)
}
