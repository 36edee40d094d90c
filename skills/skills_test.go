package skills_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/correction"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/preflight"
	"github.com/coderunner/code-runner/internal/skill"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/skills"
)

func TestTheSkillHasTheFormOfOne(t *testing.T) {
	set := skill.Discover("", []string{"."})
	if len(set.Skills) != 1 || set.Skills[0].Name != "code-runner" || set.Warnings != nil {
		t.Errorf("our own reader finds %d skills, with the warnings %q", len(set.Skills), set.Warnings)
	}
	var header struct{ Name, Description string }
	front, _ := text.FrontMatter(skills.CodeRunner)
	if err := yaml.Unmarshal([]byte(front), &header); err != nil {
		t.Fatal(err)
	}
	if header.Name != "code-runner" || header.Description == "" || len(header.Description) > 1024 {
		t.Errorf("the front matter is %+v", header)
	}
	if lines := strings.Count(skills.CodeRunner, "\n"); lines >= 500 {
		t.Errorf("it has %d lines", lines)
	}
}

func TestTheSkillsJobsPassPreflight(t *testing.T) {
	cfg := config.Default()
	if err := cfg.UseModel("ollama/unused", ""); err != nil {
		t.Fatal(err)
	}
	examples := regexp.MustCompile("(?ms)^```yaml\n(.*?)^```$").FindAllStringSubmatch(skills.CodeRunner, -1)
	if len(examples) == 0 {
		t.Fatal("it has no example")
	}
	for _, example := range examples {
		report := preflight.Static(jobfile.Read([]byte(example[1])), cfg)
		if report.Failed() || len(report.Warnings) > 0 {
			t.Errorf("%v %v:\n%s", report.Problems(), report.Warnings, example[1])
		}
	}
}

func TestTheSkillHasEachReasonUnderItsAction(t *testing.T) {
	schema, err := proto.Schema("correction")
	if err != nil {
		t.Fatal(err)
	}
	actions := gjson.GetBytes(schema, "properties.recommended_action.enum").Array()
	reasons := gjson.GetBytes(schema, "properties.reason.enum").Array()
	if len(actions) == 0 || len(reasons) == 0 {
		t.Fatalf("the schema lists no actions or no reasons: %s", schema)
	}
	sections := map[proto.Action]string{}
	for _, action := range actions {
		_, rest, found := strings.Cut(skills.CodeRunner, "\n### `"+action.Str+"`\n")
		if !found {
			t.Errorf("the action %s has no section", action)
		}
		sections[proto.Action(action.Str)], _, _ = strings.Cut(rest, "\n#")
	}
	for _, name := range reasons {
		reason := proto.Reason(name.Str)
		if reason == "" || reason == proto.ReasonCancelled {
			continue
		}
		action := correction.New(proto.StageDone, reason, "").RecommendedAction
		if !regexp.MustCompile("(?m)^\\| [^|]*`" + name.Str + "`").MatchString(sections[action]) {
			t.Errorf("the reason %s has no row under %s", reason, action)
		}
	}
}
