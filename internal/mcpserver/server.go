// Package mcpserver offers a [service.Service] to a planning agent as tools of the Model
// Context Protocol. Every call ends before a client would give up, and every answer is
// short and holds no blind test.
package mcpserver

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/skills"
)

const skillURI = "skill://code-runner/SKILL.md"

const instructions = `Hands a code task to another model, and keeps only a change that passes its checks.
Write a job, check it, submit it, and wait until done is true. If the status is not pass, act on course_correction.recommended_action.
Jobs start from the last commit, and see no uncommitted work. The resource ` + skillURI + ` teaches both writing jobs and acting on corrections.`

// Options configure [Serve]. One of Here and Fleet may be nil.
type Options struct {
	// Here checks jobs, and runs them too unless there is a Fleet.
	Here *service.Bound
	// Recover, if set, settles the jobs of processes that were killed, such as another server.
	Recover func(context.Context)
	// Confined means that a check's commands can reach neither this host's files nor its network.
	Confined bool
	// Checks is how many checks run at once.
	Checks int

	Fleet  *service.Fleet
	Queue  string // of the fleet; "" for the default one
	Folder string // where the missing or relative cwd of a fleet's job starts

	Version string
}

type server struct {
	Options
	jobs      service.Service
	submitted submitted
	checks    *checks
}

// Serve answers one client until it goes away or ctx ends. It stops its checks
// before it returns, and leaves the jobs to whoever opened their service.
func Serve(ctx context.Context, transport mcp.Transport, o Options) error {
	s := &server{Options: o, checks: newChecks(o.Here, o.Checks, checkGrace)}
	defer s.checks.close()
	s.jobs = o.Here
	if o.Fleet != nil {
		s.jobs = o.Fleet
	}
	identity := &mcp.Implementation{Name: "code-runner", Version: cmp.Or(o.Version, "dev")}
	protocol := mcp.NewServer(identity, &mcp.ServerOptions{Instructions: instructions + s.whereJobsWork()})
	tools := s.addTools(protocol)
	protocol.AddReceivingMiddleware(endCallsWith(ctx), tools.refuseUnknownArguments, takeJobAsText)
	protocol.AddResource(&mcp.Resource{
		URI: skillURI, Name: "code-runner", MIMEType: "text/markdown", Description: "How to write a job, and act on each correction.",
	}, readSkill)
	return protocol.Run(ctx, transport)
}

// whereJobsWork is empty on a fleet, whose workers decide that.
func (s *server) whereJobsWork() string {
	if s.Fleet != nil {
		return ""
	}
	return "\nA job's cwd must be in one of these repositories: " + strings.Join(text.Unique(s.Here.Repos()), ", ")
}

func readSkill(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
	return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: skillURI, MIMEType: "text/markdown", Text: skills.CodeRunner}}}, nil
}

// longestCall leaves room below the 60 s at which many clients give up.
const longestCall = 40 * time.Second

// endCallsWith ends each call in time, and when the server stops. The SDK would wait for it.
func endCallsWith(serving context.Context) mcp.Middleware {
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if _, isCall := request.(*mcp.CallToolRequest); !isCall {
				return next(ctx, method, request)
			}
			ctx, cancel := context.WithTimeout(ctx, longestCall)
			defer cancel()
			detach := context.AfterFunc(serving, cancel)
			defer detach()
			return next(ctx, method, request)
		}
	}
}
