package doctor

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/internal/statedir"
)

// The oldest git that reads GIT_CONFIG_GLOBAL.
const gitMajor, gitMinor = 2, 32

func checkGit(ctx context.Context) Finding {
	fix := fmt.Sprintf("install git %d.%d or newer", gitMajor, gitMinor)
	line, err := firstLine(ctx, "git", "version")
	if err != nil {
		return failed("git", &problem.Problem{Cause: err.Error(), Fix: fix})
	}
	var major, minor int
	if _, err := fmt.Sscanf(line, "git version %d.%d", &major, &minor); err != nil {
		return warning("git", &problem.Problem{Cause: fmt.Sprintf("%q names no version", line), Fix: fix})
	}
	version := strings.TrimPrefix(line, "git ")
	if major < gitMajor || major == gitMajor && minor < gitMinor {
		return failed("git", &problem.Problem{Cause: version + " is too old", Fix: fix})
	}
	return healthy("git", version)
}

func checkLFS(ctx context.Context) Finding {
	line, err := firstLine(ctx, "git-lfs", "version")
	if err != nil {
		return warning("git-lfs", &problem.Problem{Cause: "not installed; only repositories that use LFS need it", Fix: "install git-lfs"})
	}
	return healthy("git-lfs", line)
}

func checkBash(ctx context.Context) Finding {
	line, err := firstLine(ctx, "bash", "-c", `echo "version $BASH_VERSION"`)
	if err != nil {
		return failed("bash", &problem.Problem{Cause: err.Error(), Fix: "install bash, which runs every command of a job"})
	}
	return healthy("bash", line)
}

func firstLine(ctx context.Context, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	if _, err := exec.LookPath(program); err != nil {
		return "", fmt.Errorf("%s is not on PATH", program)
	}
	out, err := exec.CommandContext(ctx, program, args...).Output()
	if err != nil {
		return "", fmt.Errorf("%s does not run: %w", program, err)
	}
	line, _, _ := strings.Cut(string(out), "\n")
	return line, nil
}

// checkStateAndSandbox tries the sandbox in the state directory, since that
// filesystem is the one that must carry its layers.
func checkStateAndSandbox(ctx context.Context, cfg *config.Config) []Finding {
	const name = "state directory"
	scratch, err := makeScratch(cfg.StateDir)
	if err != nil {
		return []Finding{
			failed(name, &problem.Problem{Cause: err.Error(), Fix: "give --state-dir, or state_dir in the config, a folder that you can write"}),
			warning("sandbox", &problem.Problem{Cause: "not checked, since it works in the state directory", Fix: "mend that, and run doctor again"}),
		}
	}
	defer sandbox.RemoveAll(scratch) //nolint:errcheck // an empty leftover harms nothing

	state := healthy(name, cfg.StateDir)
	var disk unix.Statfs_t
	if unix.Statfs(scratch, &disk) == nil {
		free := float64(disk.Bavail) * float64(disk.Bsize) / (1 << 30)
		state.Detail += fmt.Sprintf(", with %.1f GiB free", free)
		if free < 1 {
			state = warning(name, &problem.Problem{Cause: state.Detail, Fix: "make room, lower the caps under disk in the config, or move --state-dir"})
		}
	}
	return append([]Finding{state}, checkSandbox(ctx, cfg, scratch)...)
}

func makeScratch(stateDir string) (string, error) {
	dir, err := statedir.Open(stateDir)
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(dir, "doctor-")
}

// checkSandbox fails only what keeps a command from starting. The rest, such as
// a limit that this host cannot enforce, is a warning.
func checkSandbox(ctx context.Context, cfg *config.Config, scratch string) []Finding {
	box, err := sandbox.New(cfg.Sandbox, []string{cfg.StateDir})
	if err != nil {
		return []Finding{failed("sandbox", &problem.Problem{Cause: err.Error()})}
	}
	var findings []Finding
	for _, f := range box.Diagnose(ctx, scratch) {
		switch {
		case f.Problem == nil:
			findings = append(findings, healthy(f.Name, f.Detail))
		case f.Name == "sandbox":
			findings = append(findings, failed(f.Name, f.Problem))
		default:
			findings = append(findings, warning(f.Name, f.Problem))
		}
	}
	return findings
}
