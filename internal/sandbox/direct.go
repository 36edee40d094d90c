package sandbox

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

// runDirect is mode none: the command runs on the host, in its own process group.
func (s *Session) runDirect(ctx context.Context, cmd Command, scratch string, output *capture) (int, error) {
	shell, err := s.box.host().shell()
	if err != nil {
		return 0, err
	}
	env, err := s.directEnv(cmd, scratch)
	if err != nil {
		return 0, err
	}
	forwards := newForwarder(ctx)
	defer forwards.close()
	if err := forwards.serveOnHost(cmd.Forward); err != nil {
		return 0, err
	}
	if cmd.Dir != "" && !isFolder(cmd.Dir) {
		output.note("cannot start the command in " + cmd.Dir + ": no such folder")
		return exitCannotRun, nil
	}
	process, release, err := guarded(ctx, shell, killGroup, cmd.Script)
	if err != nil {
		return 0, err
	}
	defer release()
	process.Dir = cmd.Dir
	process.Env = env
	process.Cancel = func() error { return syscall.Kill(-process.Process.Pid, syscall.SIGKILL) }
	drain, err := attach(process, cmd.Stdin, output)
	if err != nil {
		return 0, err
	}
	defer drain(escapeeWait)
	if err := process.Start(); err != nil {
		return 0, errors.Join(context.Cause(ctx), err)
	}
	_ = process.Wait()
	_ = process.Cancel() // the guard keeps the group's id from being reused
	return exitCode(process.ProcessState), context.Cause(ctx)
}

// directEnv gives the command a temporary folder and a HOME. Unless its HOME is
// to be kept, that is a fresh folder of links to what the session's holds.
func (s *Session) directEnv(cmd Command, scratch string) ([]string, error) {
	at := places{home: s.homeDir(), caches: s.homeDir(), temp: filepath.Join(scratch, "tmp"), reports: cmd.Reports}
	problems := []error{os.Mkdir(at.temp, 0o700)}
	if !cmd.Keep.home() {
		at.home = filepath.Join(scratch, "home")
		entries, err := os.ReadDir(s.homeDir())
		problems = append(problems, err, os.Mkdir(at.home, 0o700))
		for _, entry := range entries {
			problems = append(problems, os.Symlink(filepath.Join(s.homeDir(), entry.Name()), filepath.Join(at.home, entry.Name())))
		}
	}
	return s.environment(cmd, at), errors.Join(problems...)
}

// linkCaches stands in for the overlays that mode none cannot mount.
func (s *Session) linkCaches() error {
	var problems []error
	link := func(name, source string) {
		path := filepath.Join(s.homeDir(), name)
		problems = append(problems, os.MkdirAll(filepath.Dir(path), 0o755), os.Symlink(source, path))
	}
	for _, cache := range s.box.host().caches {
		link(cache.name, cache.source)
	}
	link(buildCache, s.cache)
	return errors.Join(problems...)
}
