package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/hostpath"
)

// format is the newest schema_version of a config file.
const format = 1

var fileLimits = document.Limits{Bytes: 1 << 20, Depth: 16, Nodes: 50_000}

// Load reads a YAML or JSON config file over the defaults. The empty path
// means [DefaultPath], which need not exist.
func Load(path string) (*Config, error) {
	file, err := filepath.Abs(hostpath.Expand(cmp.Or(path, DefaultPath())))
	if err != nil {
		return nil, fmt.Errorf("find the config file: %w", err)
	}
	data, err := document.ReadFile(file, fileLimits.Bytes)
	switch {
	case path == "" && errors.Is(err, fs.ErrNotExist):
		return Default(), nil
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("read the config: %w; check the path, or write a config with `code-runner init`", err)
	case err != nil:
		return nil, fmt.Errorf("read the config: %w", err)
	}
	c, err := parse(data, filepath.Dir(file))
	if err != nil {
		return nil, fmt.Errorf("config %s: %w", file, err)
	}
	return c, nil
}

// parse takes relative paths from dir.
func parse(data []byte, dir string) (*Config, error) {
	root, err := document.Parse(data, fileLimits)
	if err != nil {
		return nil, err
	}
	c := Default()
	d := decoder{dir: dir}
	d.decode(root, reflect.ValueOf(c).Elem(), setting{})
	if c.SchemaVersion > format { // a newer version would explain any other problem
		return nil, fmt.Errorf("schema_version is %d, and this code-runner reads %d: upgrade it", c.SchemaVersion, format)
	}
	if len(d.problems) > 0 {
		return nil, errors.Join(d.problems...)
	}
	c.Repos = anchorRepos(c.Repos, dir)
	return c, c.validate()
}

// UseRepos replaces Repos by patterns from the command line, where a relative
// path starts at the working directory.
func (c *Config) UseRepos(patterns []string) error {
	dir, err := os.Getwd()
	if err != nil {
		return fmt.Errorf("--repo: %w", err)
	}
	if err := validatePatterns("--repo", patterns); err != nil {
		return err
	}
	c.Repos = anchorRepos(patterns, dir)
	return nil
}

func anchorRepos(patterns []string, dir string) []string {
	anchored := slices.Clone(patterns)
	for i, pattern := range anchored {
		if isRelativeRepo(pattern) {
			anchored[i] = hostpath.From(globCharacters.Replace(dir), pattern)
		}
	}
	return anchored
}

var globCharacters = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`)

// isRelativeRepo tells "../repos/*" and "~/src/**" from URLs, from "host:path"
// and from patterns such as "**" that are meant to match anywhere.
func isRelativeRepo(pattern string) bool {
	first, _, _ := strings.Cut(pattern, "/")
	return first != "" && !strings.ContainsAny(first, ":{") && !strings.HasPrefix(first, "*")
}
