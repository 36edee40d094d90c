package sandbox

import (
	"context"
	"net"
	"time"
)

// Command is one run of a shell script.
type Command struct {
	Script string // for bash -c
	Dir    string
	Env    map[string]string // wins over every other variable
	Stdin  []byte
	// Timeout ends the command with Output.TimedOut. Zero means none.
	Timeout time.Duration
	// Network shares the host's network. Blind also shows blind_paths.
	Network, Blind bool

	// Mounts are made in order, so a later one may lie inside an earlier one.
	// Mode none ignores them: there, Dir is a real folder.
	Mounts []Mount
	Keep   Keep
	// Reports is a host folder that the command may write, as $CODE_RUNNER_REPORTS.
	Reports   string
	Forward   []Forward
	ReadPaths []string

	// PathFirst lists folders that go before the host's on PATH.
	PathFirst []string
	// Tripwire is a file in one of Mounts. A command that tries to open it is killed
	// first, and Run returns ErrTripped. It needs [Sandbox.Contains].
	Tripwire string
	// Observe asks for Output.Exports, Output.Stranded and Output.Temporary. It needs Reports.
	Observe bool
}

// Mount shows a stack of host folders at Target, copy-on-write.
type Mount struct {
	Target string
	// Lower is top first. It may hold whiteouts, and earlier commands' Uppers.
	Lower []string
	// Upper is an empty folder that gets the writes, on the same file system as
	// SessionSpec.Dir. Without one they are thrown away.
	Upper string
}

// Forward serves a port on the command's loopback. A command that shares the
// host's network shares its loopback too, so then the port must be free there.
type Forward struct {
	Port int
	Dial func(ctx context.Context) (net.Conn, error)
}

// Keep says which of a command's writes outside its Mounts outlast it. Only
// commands that run no model-written code should keep anything.
type Keep int

const (
	// KeepNothing drops them all.
	KeepNothing Keep = iota
	// KeepCaches adds new build cache entries to SessionSpec.Cache.
	KeepCaches
	// KeepHome does that, and keeps HOME and the module caches for the session.
	KeepHome
	// KeepHomePrivate keeps all of those for the session, and shares none.
	KeepHomePrivate
)

func (k Keep) home() bool   { return k == KeepHome || k == KeepHomePrivate }
func (k Keep) shares() bool { return k == KeepCaches || k == KeepHome }

// Output is how a command ended.
type Output struct {
	// ExitCode is 128 plus the signal for a command that was killed. It is never
	// zero with TimedOut or Limit.
	ExitCode int
	TimedOut bool
	// Truncated says that the middle of a long output was left out.
	Truncated bool
	// Limit is "memory", "processes" or "disk" if the command went past one.
	Limit string
	// Combined holds both streams in the order that they were read.
	Stdout, Stderr, Combined string

	// Exports holds the variables that the script's own shell set or changed.
	Exports map[string]string
	// Stranded lists the processes that were still running when the script ended.
	Stranded []string
	// Temporary lists, to three levels, what the script left in /tmp and its like, which no later command sees.
	Temporary []string
}
