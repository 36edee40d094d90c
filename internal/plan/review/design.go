package review

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/internal/testfile"
	"github.com/coderunner/code-runner/proto"
)

var (
	interfaceWords = lazyregexp.New(`\b(UI|TSX|React)\b|(?i:\b(dashboard|mock-?up|user interface)s?\b)`)
	interfaceFile  = lazyregexp.New(`\.([jt]sx|vue|svelte|html|s?css|less|xaml|storyboard)$`)
	deviceWord     = lazyregexp.New(`(?i)\b(desktop|mobile|tablet)\b|--device[ =]\w`)
	// building matches a call that only compiles, checks types or lints.
	building = lazyregexp.New(`^((npx|bunx|(pnpm|yarn)( exec)?) )?(tsc|vue-tsc|svelte-check|webpack|esbuild|rollup|eslint|prettier)\b|` +
		`^(npx )?[\w-]+( run)?( -\S+)* (build|compile|typecheck|type-check|lint|vet)\b|^cargo check\b`)
)

// The skills of the design pipeline that have a meaning here.
const (
	interfaceSkill = "ux-lab"
	approvalSkill  = "interview"
)

// checkDesign holds a plan that makes a user interface to more. If its type is only guessed, nothing here is a Fail.
func (r *reviewer) checkDesign() {
	stated := proto.PlanType(strings.ToLower(r.metadata("plan_type")))
	work := slices.DeleteFunc(slices.Clone(r.open), func(t *plan.Task) bool { return !makesInterface(t) })
	grade, doubt := Fail, ""
	switch {
	case stated == proto.PlanDesign && !slices.ContainsFunc(r.plan.Tasks, makesInterface):
		work = slices.DeleteFunc(slices.Clone(r.open), func(t *plan.Task) bool { return !edits(t) || !plan.MayHoldCode(t.Job.Allowlist) })
	case stated == proto.PlanDesign || stated == proto.PlanHybrid:
	case stated == "" && (len(work) > 0 || interfaceWords.MatchString(r.plan.Title+"\n"+r.plan.Goal)):
		grade, doubt = Warn, "this looks like a design plan, and "
	default:
		return
	}
	r.applies(Device, Approval, VisualCheck)
	if !r.namesDevice() {
		r.add(Device, grade, nil, r.plan.Preamble.Line, "name it in metadata.device: desktop, mobile or tablet", "%sno device is named", doubt)
	}
	approvals := r.graph.Where(asksApproval)
	for _, t := range work {
		if !asksApproval(t) && r.graph.Before(t).And(approvals).IsEmpty() {
			r.add(Approval, grade, t, t.Line, "have it depend on a task with ask_approval: true, at which a person approves the design",
				"%sit makes a user interface with no approval before it", doubt)
		}
		if onlyBuilds(cmp.Or(t.Job.DefinitionOfDone, &proto.Check{}).Command) {
			r.add(VisualCheck, grade, t, t.FieldLine("definition_of_done"), "check what is rendered, as with a browser test or a screenshot's comparison",
				"%sits definition of done only builds", doubt)
		}
	}
}

func asksApproval(t *plan.Task) bool { return t.AskApproval || t.Skill == approvalSkill }

func (r *reviewer) metadata(key string) (value string) {
	_ = json.Unmarshal(r.plan.Preamble.Metadata[key], &value) // what is not text counts as absent
	return strings.TrimSpace(value)
}

func makesInterface(t *plan.Task) bool {
	return t.Skill == interfaceSkill || edits(t) && slices.ContainsFunc(t.Job.Allowlist, func(name string) bool {
		return interfaceFile.MatchString(name) && !testfile.ByPath(name)
	})
}

func (r *reviewer) namesDevice() bool {
	return r.metadata("device") != "" || deviceWord.MatchString(r.plan.Title+"\n"+r.plan.Goal+"\n"+r.metadata("device_type")) ||
		slices.ContainsFunc(r.plan.Tasks, func(t *plan.Task) bool {
			return deviceWord.MatchString(r.ownText(t) + "\n" + t.Command + "\n" + strings.Join(t.SkillArgs, " "))
		})
}

func onlyBuilds(command string) bool {
	script, err := shell.Parse(command)
	if err != nil {
		return false
	}
	builds := false
	for _, call := range script.Calls() {
		switch {
		case building.MatchString(strings.Join(append([]string{call.Program()}, call.Args...), " ")):
			builds = true
		case !call.Wrapper && !slices.Contains([]string{"cd", "echo", "export"}, call.Name):
			return false
		}
	}
	return builds
}
