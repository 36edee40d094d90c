package skill

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func put(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestSkillsAsPeopleSaveThem(t *testing.T) {
	root, more := t.TempDir(), t.TempDir()
	put(t, root+"/.agents/skills/a/SKILL.md", "\ufeff---\r\nname: alpha\r\ndescription: Use when: it rains\r\n---\r\nBody A\r\n")
	put(t, root+"/.claude/skills/b/SKILL.md", "---\nname: \"beta\"\ndescription: >\n  Two\n  lines\nother: x\n---\nBody B")
	put(t, root+"/.claude/skills/c/SKILL.md", "# Title\n\nNo front matter.\n")
	put(t, root+"/.claude/skills/notes.txt", "not a skill")
	put(t, more+"/again/SKILL.md", "---\nname: alpha\n---\nShadowed")
	put(t, more+"/e/SKILL.md", "\n---\nname: epsilon # its name\ndescription: >\n  Two\n\n  paragraphs\n---\nBody E")
	put(t, more+"/f/SKILL.md", "---\nname:\u00a0“phi”\ndescription: Say \"stop\"\n---\nBody F")
	put(t, more+"/d/SKILL.md", "---\ndescription: From the config\n---\nBody D")

	set := Discover(root, []string{more, more + "/gone"})
	var got []string
	for _, s := range set.Skills {
		got = append(got, s.Name+"|"+s.Description)
	}
	if diff := cmp.Diff([]string{"alpha|Use when: it rains", "beta|Two lines", "c|No front matter.", "d|From the config", "epsilon|Two paragraphs", `phi|Say "stop"`}, got); diff != "" {
		t.Error(diff)
	}
	if len(set.Warnings) != 1 || !strings.Contains(set.Warnings[0], "gone, which is not there") {
		t.Errorf("warnings: %q", set.Warnings)
	}
	briefing, unknown := set.Briefing([]string{"/alpha", "omega", "b"})
	if !cmp.Equal(unknown, []string{"omega"}) || !strings.Contains(briefing, "Body A") || !strings.Contains(briefing, "Body B") || strings.Contains(briefing, "Shadowed") {
		t.Errorf("%q: %s", unknown, briefing)
	}
}

func TestARepositorysLinkBringsNoOtherFile(t *testing.T) {
	root := t.TempDir()
	for name, target := range map[string]string{
		"outside": put(t, t.TempDir()+"/private.md", "secret"),
		"ignored": put(t, root+"/.env", "secret"),
		"shared":  put(t, root+"/docs/shared.md", "Shared"),
	} {
		link := put(t, root+"/.agents/skills/"+name+"/other", "")
		if err := os.Symlink(target, filepath.Join(filepath.Dir(link), fileName)); err != nil {
			t.Fatal(err)
		}
	}
	set := Discover(root, nil)
	if len(set.Skills) != 1 || set.Skills[0].Name != "shared" || len(set.Warnings) != 2 {
		t.Errorf("got %+v", set)
	}
}
