package mirror

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
)

// settingKeys matches what a job needs to know of the user's git config.
const settingKeys = `^(core\.(hookspath|excludesfile|attributesfile|autocrlf)|hook\..+\.event|filter\..+|merge\..*|diff\.(renames|renamelimit|algorithm))$`

// readSettings asks git once for the config that holds in the source, or for the
// host's if the source is remote. Git answers while the job goes on.
func (m *Mirror) readSettings(ctx context.Context) {
	r := m.Git()
	if m.Source.Common != "" {
		r = m.Source.git()
	}
	ctx = context.WithoutCancel(ctx)
	m.config = sync.OnceValues(func() ([]git.Setting, error) { return r.Settings(ctx, settingKeys) })
	m.ownAttributes = sync.OnceValue(m.readOwnAttributes)
	m.hostAuthor = sync.OnceValue(func() string { return m.readHostAuthor(ctx) })
	go m.settings()
}

// settings has none if git cannot read the config. The next command will then say so.
func (m *Mirror) settings() []git.Setting {
	settings, _ := m.config()
	return settings
}

// setting returns the value that counts for a key, and whether there is one.
func (m *Mirror) setting(key string) (string, bool) {
	for _, setting := range slices.Backward(m.settings()) {
		// Our own hooks path, which keeps hooks from running, is not the user's.
		if setting.Key == key && setting != (git.Setting{Key: "core.hookspath", Value: os.DevNull}) {
			return setting.Value, true
		}
	}
	return "", false
}

// pathSetting is setting for a path, which git takes to start at the source's folder.
func (m *Mirror) pathSetting(key string) (string, bool) {
	value, set := m.setting(key)
	if value == "" || strings.HasPrefix(value, "~") || strings.HasPrefix(value, "%(prefix)") { // git expands these
		return hostpath.Expand(value), set
	}
	return hostpath.From(m.folder(), value), true
}

// folder is where the user runs git. The mirror stands in for a remote source.
func (m *Mirror) folder() string {
	if m.Source.Common == "" {
		return m.dir
	}
	return m.Source.url
}

// isOn reports whether git reads a value as anything but false.
func isOn(value string) bool {
	return !slices.Contains([]string{"", "false", "no", "off", "0"}, strings.ToLower(value))
}

// ruleSettings point git at the user's own files of ignore rules and attributes.
func (m *Mirror) ruleSettings() []string {
	var settings []string
	for _, key := range []string{"core.excludesfile", "core.attributesfile"} {
		if file, set := m.pathSetting(key); set {
			settings = append(settings, key+"="+file)
		}
	}
	return settings
}

// linkRules makes the source's info/exclude and info/attributes count in the mirror.
// Git passes over a link that leads nowhere.
func (m *Mirror) linkRules() error {
	if m.Source.Common == "" {
		return nil
	}
	if err := os.MkdirAll(filepath.Join(m.dir, "info"), 0o700); err != nil {
		return err
	}
	for _, name := range []string{"info/exclude", "info/attributes"} {
		if err := os.Symlink(filepath.Join(m.Source.Common, name), filepath.Join(m.dir, name)); err != nil && !os.IsExist(err) {
			return err
		}
	}
	return nil
}

// OwnAttributes returns the text of the attributes that the user keeps outside the
// source's commits. A checkout that was made under another text may be out of date.
func (m *Mirror) OwnAttributes() string { return m.ownAttributes() }

func (m *Mirror) readOwnAttributes() string {
	global, set := m.pathSetting("core.attributesfile")
	if xdg := os.Getenv("XDG_CONFIG_HOME"); !set && xdg != "" {
		global = filepath.Join(xdg, "git", "attributes")
	} else if !set {
		global = hostpath.Expand("~/.config/git/attributes")
	}
	var all []byte
	for _, file := range []string{"/etc/gitattributes", global, filepath.Join(m.dir, "info", "attributes")} {
		text, _ := os.ReadFile(file) // most hosts have none
		all = append(all, text...)
	}
	return string(all)
}

// NormalizesLineEnds reports whether core.autocrlf has git add store CRLF as LF.
func (m *Mirror) NormalizesLineEnds() bool {
	value, _ := m.setting("core.autocrlf")
	return isOn(value)
}
