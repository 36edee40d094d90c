package mcpserver

import "github.com/modelcontextprotocol/go-sdk/mcp"

// This file has what a client is told of the tools.

type submitInput struct {
	Job string `json:"job" jsonschema:"The job's text, as YAML or JSON."`
}

type checkInput struct {
	submitInput
	timeLimit
}

type cancelInput struct {
	JobID string `json:"job_id" jsonschema:"As submit returned it."`
}

type waitInput struct {
	cancelInput
	timeLimit
}

type timeLimit struct {
	Seconds *float64 `json:"timeout_seconds,omitempty" jsonschema:"How long to wait for an end: 1 to 40, by default 40."`
}

const aboutSubmit = `Start a job, and return its job_id at once. Then call wait. A job needs:
task_id: a short name
prompt: what to do, for a model that has seen nothing of this conversation
allowlist: [the files or globs that it may write]
definition_of_done: a shell command that fails now, and passes once the task is done
The product is a patch. To land a commit, add apply_to_source: true and blind_tests: [{name, command, files: {path: text}}], which that model never sees.
Without cwd, the job works on the folder in which this server was started.`

const aboutCheck = `See whether a job could start, without calling a model or changing the repository: read it, run its setup, and see its definition_of_done fail.
The job is as for submit. Returns {done, result}, where the status pass means ready to submit. While done is false, call again with the same text.`

const aboutWait = `Wait for a job to end. Returns {done: true, result}, or {done: false, stage} after 40 seconds: then call again.
Unless result.status is pass or cancelled, result.course_correction says what to do next.`

// addTools gives no output schema for a result, since three copies of it would outweigh all the rest.
func (s *server) addTools(protocol *mcp.Server) toolArguments {
	tools := toolArguments{}
	no := new(false)
	addTool(protocol, tools, &mcp.Tool{
		Name: "check", Title: "Check a job", Description: aboutCheck,
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: s.Confined, DestructiveHint: new(!s.Confined), IdempotentHint: true, OpenWorldHint: new(!s.Confined)},
	}, s.check)
	addTool(protocol, tools, &mcp.Tool{
		Name: "submit", Title: "Submit a job", Description: aboutSubmit,
		Annotations: &mcp.ToolAnnotations{DestructiveHint: new(true), OpenWorldHint: new(true)},
	}, s.submit)
	addTool(protocol, tools, &mcp.Tool{
		Name: "wait", Title: "Wait for a job", Description: aboutWait,
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true, DestructiveHint: no, IdempotentHint: true, OpenWorldHint: no},
	}, s.wait)
	addTool(protocol, tools, &mcp.Tool{
		Name: "cancel", Title: "Cancel a job",
		Description: "Stop a job, and revert its commit unless that has passed. Answers as wait does. A job that had ended keeps its result.",
		Annotations: &mcp.ToolAnnotations{DestructiveHint: new(true), IdempotentHint: true, OpenWorldHint: no},
	}, s.cancel)
	addTool(protocol, tools, &mcp.Tool{
		Name: "list_jobs", Title: "List jobs", Description: "List the unfinished jobs and then the recent ones, newest first.",
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true, DestructiveHint: no, IdempotentHint: true, OpenWorldHint: no},
	}, s.list)
	return tools
}
