package preflight

import "github.com/coderunner/code-runner/proto"

// supporting lists the job's regression check and format command, not yet read.
func (r *Report) supporting() []*command {
	var commands []*command
	if check := r.job.RegressionCheck; check != nil && !check.Off {
		commands = append(commands, &command{field: "regression_check", spec: check.Check})
	}
	if format := r.job.Format; format != "" && format != proto.NoCommand {
		commands = append(commands, &command{field: "format", spec: proto.Check{Command: format}})
	}
	return commands
}

// readSupporting makes those checks of a regression check or a format command that need no repository.
func (r *Report) readSupporting(c *command) {
	r.readScript(c)
	r.readAssertions(c)
	if c.script == nil {
		return
	}
	r.others = append(r.others, c)
	if r.isolated && c.callsAny(containerTools) {
		r.warn(c.field, dockerFix, "%s uses Docker, which the sandbox does not offer", c.field)
	}
	if c.field == "format" {
		return
	}
	if c.cannotFail() {
		r.warn(c.field, "drop any `|| true` or closing `echo`", "%s cannot fail: it exits 0 whatever the code does", c.field)
	}
	if len(c.descriptions) > 0 {
		r.warn(c.field, "write contains:TEXT if it was meant literally", "%s has an assertion that reads as a description, which is not checked", c.field)
	}
	r.warnEndpoint(c)
}
