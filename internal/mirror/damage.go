package mirror

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	gitconfig "github.com/go-git/go-git/v5/plumbing/format/config"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
)

// gitDir is a mirror's git directory. It can be checked, mended and repacked without its source.
type gitDir string

func (f gitDir) path(names ...string) string {
	return filepath.Join(string(f), filepath.Join(names...))
}

func (f gitDir) git() git.Repo { return bareRepo(string(f)) }

func (f gitDir) glob(pattern string) []string { return hostpath.Glob(string(f), pattern) }

func (f gitDir) packs() []string { return f.glob("objects/pack/pack-*.pack") }

func (f gitDir) looseObjects() []string {
	return slices.DeleteFunc(f.glob("objects/[0-9a-f][0-9a-f]/*"), func(file string) bool {
		return !plumbing.IsHash(filepath.Base(filepath.Dir(file)) + filepath.Base(file))
	})
}

// isRepository reports whether the folder has the few files without which git will not work in it.
// A process that is too starved to read them takes them for sound.
func (f gitDir) isRepository() bool {
	head, headErr := os.ReadFile(f.path("HEAD"))
	text, configErr := os.ReadFile(f.path("config"))
	if hostpath.Starved(headErr) || hostpath.Starved(configErr) {
		return true
	}
	if !bytes.HasPrefix(head, []byte("ref: refs/")) && !plumbing.IsHash(strings.TrimSpace(string(head))) {
		return false
	}
	config := gitconfig.New()
	return gitconfig.NewDecoder(bytes.NewReader(text)).Decode(config) == nil && config.Section("core").Option("bare") == "true" &&
		hostpath.Exists(f.path("objects")) && hostpath.Exists(f.path("refs", "fetched"))
}

// damagedLooseObjects lists those, written after since, whose content is not what their name says.
func (f gitDir) damagedLooseObjects(ctx context.Context, since time.Time) []string {
	return slices.DeleteFunc(f.looseObjects(), func(file string) bool {
		return ctx.Err() != nil || !modified(file).After(since) || !isDamaged(git.MatchesName(file))
	})
}

// damagedPacks lists the files of each pack that is cut short or lacks its index.
// It also reads the whole of each that was written after since.
func (f gitDir) damagedPacks(ctx context.Context, since time.Time) []string {
	var files []string
	for _, pack := range f.packs() {
		isNew := modified(pack).After(since) || modified(git.PackIndex(pack)).After(since)
		if isDamagedPack(pack, isNew && ctx.Err() == nil) {
			files = append(files, f.glob("objects/pack/"+strings.TrimSuffix(filepath.Base(pack), "pack")+"*")...)
		}
	}
	return files
}

func isDamagedPack(pack string, thorough bool) bool {
	if isDamaged(git.PackIsWhole(pack)) {
		return true
	}
	return thorough && (isDamaged(git.MatchesTrailer(pack)) || isDamaged(git.MatchesTrailer(git.PackIndex(pack))))
}

// isDamaged takes no file for damaged because this process is short of descriptors or memory.
func isDamaged(matches bool, err error) bool {
	return !matches && (err == nil || errors.Is(err, fs.ErrPermission))
}

// refsAreWhole reports whether every ref can be read, and the mirror has all that they lead to.
func (f gitDir) refsAreWhole(ctx context.Context, partial bool) (bool, error) {
	for _, ref := range f.glob("refs/fetched/*") {
		hash, err := os.ReadFile(ref)
		if err == nil && !strings.HasSuffix(ref, ".lock") && !plumbing.IsHash(strings.TrimSpace(string(hash))) {
			return false, nil
		}
	}
	args := []string{"rev-list", "--quiet", "--all"}
	if !partial {
		args = append(args, "--objects")
	}
	_, err := f.git().Run(ctx, args...)
	if git.ExitCode(err) > 0 {
		return false, nil
	}
	return err == nil, err
}
