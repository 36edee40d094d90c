package sandbox

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/sandbox/pid1"
)

const (
	reportsInside = "/sandbox/reports"
	spareHome     = "/sandbox/home"
)

// layout is one command's file system, and where its writes go on the host.
type layout struct {
	session *Session
	scratch string
	base    pid1.Base
	plan    pid1.Plan
	written []string
	keeps   []keptLayer
}

// layOut plans the command's sandbox.
func (s *Session) layOut(cmd Command, scratch string, forwards []Forward) (*layout, error) {
	shell, err := s.box.host().shell()
	if err != nil {
		return nil, err
	}
	visible := s.view(cmd)
	home := s.homeInside(visible, cmd)
	l := &layout{session: s, scratch: scratch, written: []string{scratch}, plan: pid1.Plan{
		Tripwire: cmd.Tripwire,
		Args:     []string{shell, "-c", cmd.Script, "bash"},
		Env:      s.environment(cmd, places{home: home, caches: home, temp: "/tmp", reports: reportsInside}),
		Dir:      cmp.Or(cmd.Dir, home),
	}}
	l.base = pid1.Base{Stage: s.stageDir(), Loopback: !cmd.Network}
	setKernelLimits(&l.base, &l.plan, s.box.cfg.Limits)
	for _, forward := range forwards {
		l.plan.Ports = append(l.plan.Ports, forward.Port)
	}

	l.addHost(visible)
	l.addDevices()
	l.addIdentity(home, cmd.Network)
	l.addHome(home, visible, cmd.Keep)
	if cmd.Reports != "" {
		l.add(pid1.Step{Kind: pid1.Writable, Target: reportsInside, Source: hostpath.Real(cmd.Reports)})
		l.written = append(l.written, cmd.Reports)
	}
	// A folder sorts before what is in it, and so is mounted first.
	slices.SortStableFunc(l.plan.Steps, func(a, b pid1.Step) int { return cmp.Compare(a.Target, b.Target) })
	for _, mount := range cmd.Mounts {
		l.addOverlay(mount, scratch)
		if mount.Upper != "" {
			l.written = append(l.written, mount.Upper)
		}
	}
	l.setBaseApart(len(l.plan.Steps)-len(cmd.Mounts), filepath.Join(home, buildCache))
	return l, nil
}

// setBaseApart moves to the base those of the first n steps that can be taken long before the command.
// A mask cannot, since its path may not exist until then, and nor can a view of a folder that
// other commands write. What lies in any of those must follow it.
func (l *layout) setBaseApart(n int, buildCache string) {
	var late []pid1.Step
	targets := []string{reportsInside, buildCache}
	for _, step := range l.plan.Steps[:n] {
		if step.Kind == pid1.Mask || hostpath.Within(step.Work, l.scratch) || hostpath.WithinAny(step.Target, targets) {
			late = append(late, step)
			targets = append(targets, step.Target)
		} else {
			l.base.Steps = append(l.base.Steps, step)
		}
	}
	l.plan.Steps = append(late, l.plan.Steps[n:]...)
}

// view is the part of the host that cmd sees.
func (s *Session) view(cmd Command) *view {
	v := s.box.view(cmd.Blind)
	v.merge(&s.tools)
	v.private = append(v.private, s.private...)
	if cmd.Network {
		v.show(networkFiles...)
		v.show(s.box.host().certificates()...)
	}
	for _, path := range cmd.ReadPaths {
		v.grant(s.box.host().expand(path))
	}
	return v
}

// homeInside puts HOME at the worker's own path, so that ~/.pyenv and the like
// mean what they do on the host, unless something else needs that place.
func (s *Session) homeInside(visible *view, cmd Command) string {
	home := s.box.host().home
	covered := slices.ContainsFunc(cmd.Mounts, func(m Mount) bool { return hostpath.Within(home, m.Target) })
	if home == "" || covered || isShared(home) || hostpath.WithinAny(home, visible.shown) {
		return spareHome
	}
	return home
}

func (l *layout) add(step pid1.Step) { l.plan.Steps = append(l.plan.Steps, step) }

func (l *layout) addHost(visible *view) {
	roots := visible.roots()
	for _, root := range roots {
		l.add(pid1.Step{Kind: pid1.ReadOnly, Target: root, Source: root, Optional: true})
		for _, path := range visible.masks(root) {
			l.add(pid1.Step{Kind: pid1.Mask, Target: path})
		}
	}
	for _, path := range slices.Sorted(maps.Keys(visible.links)) {
		if !hostpath.WithinAny(path, roots) && !hostpath.WithinAny(path, visible.private) {
			l.add(pid1.Step{Kind: pid1.Link, Target: path, Source: visible.links[path]})
		}
	}
	for path, text := range l.session.box.host().standIns {
		if visible.shows(path) {
			l.add(pid1.Step{Kind: pid1.File, Target: path, Source: text})
		}
	}
}

func (l *layout) addDevices() {
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		l.add(pid1.Step{Kind: pid1.Device, Target: "/dev/" + name, Source: "/dev/" + name, Optional: true})
	}
	l.add(pid1.Step{Kind: pid1.Terminals, Target: "/dev/pts"})
	for path, text := range map[string]string{
		"/dev/fd": "/proc/self/fd", "/dev/stdin": "fd/0", "/dev/stdout": "fd/1", "/dev/stderr": "fd/2", "/dev/ptmx": "pts/ptmx",
		"/var/run": "/run",
	} {
		l.add(pid1.Step{Kind: pid1.Link, Target: path, Source: text})
	}
	// PostgreSQL as distributions build it puts its socket in /run/postgresql.
	for _, path := range []string{"/tmp", "/var/tmp", "/dev/shm", "/run/postgresql"} {
		l.add(pid1.Step{Kind: pid1.Writable, Target: path, Source: filepath.Join(l.base.Stage, "writable", path)})
	}
}

func (l *layout) addIdentity(home string, network bool) {
	hosts := "127.0.0.1 localhost localhost. localhost.localdomain sandbox\n::1 localhost localhost. ip6-localhost ip6-loopback\n"
	if network {
		hosts += readText("/etc/hosts")
	} else if names := l.session.box.serviceNames(); len(names) > 0 {
		hosts += "127.0.0.1 " + strings.Join(names, " ") + "\n"
	}
	for path, text := range map[string]string{
		"/etc/passwd": fmt.Sprintf("root:x:0:0::/root:/bin/sh\nsandbox:x:%d:%[1]d::%s:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n",
			insideID, home),
		"/etc/group":         fmt.Sprintf("root:x:0:\nsandbox:x:%d:\nnogroup:x:65534:\n", insideID),
		"/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
		"/etc/hosts":         hosts,
	} {
		l.add(pid1.Step{Kind: pid1.File, Target: path, Source: text})
	}
}

// addHome mounts HOME and the caches in it, each over what earlier commands kept.
func (l *layout) addHome(home string, visible *view, keep Keep) {
	s := l.session
	layer := func(name, base string, kept, shared bool) {
		mount := Mount{Target: filepath.Join(home, name), Lower: s.layers(name)}
		if base != "" {
			mount.Lower = append(mount.Lower, base)
		}
		throwaway := l.scratch
		if kept {
			mount.Upper = filepath.Join(l.scratch, "keep"+strconv.Itoa(len(l.keeps)))
			l.keeps = append(l.keeps, keptLayer{name: name, upper: mount.Upper, shared: shared})
		} else if kernelAtLeast(6, 6) { // tmpfs has the attributes that overlay needs
			throwaway = l.base.Stage
		}
		l.addOverlay(mount, throwaway)
	}
	layer(".", s.homeDir(), keep.home(), false)
	for _, cache := range s.box.host().caches {
		if hostpath.WithinAny(cache.source, visible.private) || !isFolder(cache.source) {
			continue
		}
		layer(cache.name, cache.source, keep.home(), false)
		l.plan.Steps[len(l.plan.Steps)-1].Source = cache.source // overlay refuses a folder with a mount in it
		for _, path := range visible.masks(cache.source) {
			l.add(pid1.Step{Kind: pid1.Mask, Target: filepath.Join(home, cache.name, strings.TrimPrefix(path, cache.source))})
		}
	}
	shared := s.cache
	if !isFolder(shared) {
		shared = ""
	}
	layer(buildCache, shared, keep != KeepNothing, keep.shares())
}

// addOverlay sends the writes of a mount with no Upper to the folder throwaway.
func (l *layout) addOverlay(mount Mount, throwaway string) {
	id := strconv.Itoa(len(l.plan.Steps))
	step := pid1.Step{Kind: pid1.Overlay, Target: mount.Target, Work: filepath.Join(throwaway, "work"+id)}
	step.Upper, _ = filepath.Abs(cmp.Or(mount.Upper, filepath.Join(throwaway, "upper"+id)))
	for _, lower := range mount.Lower {
		lower, _ = filepath.Abs(lower)
		step.Lower = append(step.Lower, lower)
	}
	if len(step.Lower) == 0 {
		step.Lower = []string{l.session.emptyDir()}
	}
	l.add(step)
}
