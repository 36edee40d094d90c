package repofile

import (
	"fmt"
	"maps"
	"strings"

	"github.com/coderunner/code-runner/proto"
)

// Apply gives a job the defaults that it does not override, and names the commands
// that it took. dir is the job's folder, from the root. A command that the job turns
// off is left empty.
func (f *File) Apply(job *proto.Job, dir string) (taken, warnings []string) {
	for _, command := range []struct {
		field, usual string
		own          *string
	}{{"setup", f.settings.Setup, &job.Setup}, {"format", f.settings.Format, &job.Format}} {
		switch {
		case *command.own == proto.NoCommand:
			*command.own = ""
		case *command.own == "" && strings.TrimSpace(command.usual) != "":
			*command.own = atRoot(dir, command.usual)
			taken = append(taken, command.field)
		}
	}
	if usual := f.settings.RegressionCheck; job.RegressionCheck == nil && usual != nil && !usual.Off {
		check, warning := checkAtRoot(dir, usual.Check)
		job.RegressionCheck = &proto.RegressionCheck{Check: check}
		taken = append(taken, "regression_check")
		warnings = append(warnings, warning...)
	}
	if len(f.settings.Env) > 0 {
		env := maps.Clone(f.settings.Env)
		maps.Copy(env, job.Env)
		job.Env = env
	}
	return taken, warnings
}

// DecidesRegressionCheck reports whether the file names a regression check, or turns it off.
func (f *File) DecidesRegressionCheck() bool { return f.settings.RegressionCheck != nil }

// atRoot makes a command that starts in dir run at the repository's root, where its author wrote it.
func atRoot(dir, command string) string {
	if dir == "" {
		return command
	}
	return "cd " + strings.Repeat("../", strings.Count(dir, "/")) + ".. || exit\n" + command
}

// checkAtRoot is atRoot for a check. Reports are read only from the job's folder.
func checkAtRoot(dir string, check proto.Check) (_ proto.Check, warnings []string) {
	check.Command = atRoot(dir, check.Command)
	if dir == "" || check.JUnitXML == "" {
		return check, nil
	}
	reports, inside := strings.CutPrefix(strings.TrimPrefix(check.JUnitXML, "./"), dir+"/")
	if !inside {
		reports = ""
		warnings = []string{fmt.Sprintf("the junit_xml of the regression_check in %s lies outside the job's cwd, so its tests are read from its output alone; "+
			"set cwd to the repository's root", Name)}
	}
	check.JUnitXML = reports
	return check, warnings
}
