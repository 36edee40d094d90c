package orchestrate_test

import (
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/orchestrate"
)

const commented = `# The plan.
tasks:
    -   id: "1"   # first
        command: |
            make
            # part of the command

    # The middle.
    -   depends_on: [1]
        id: 2
        command: b

    - depends_on: [2]   # why
      id: 3
      command:   c

    - id: 4
      command: d
      depends_on:
          - "1" # kept
          - 2

    - {id: 5, command: e, dependencies: 2}  # inline

# The end.
notes: [done]
`

func edit(text string, change func(*orchestrate.Editor) error) (string, error) {
	e, err := orchestrate.NewEditor([]byte(text), nil)
	if err == nil {
		err = change(e)
	}
	if err != nil {
		return "", err
	}
	return string(e.Bytes()), nil
}

func add(pairs ...string) func(*orchestrate.Editor) error {
	return func(e *orchestrate.Editor) error { _, err := e.Add(pairs, plan.Host{}); return err }
}

func remove(id string) func(*orchestrate.Editor) error {
	return func(e *orchestrate.Editor) error { return e.Remove(id) }
}

func TestAnEditKeepsTheRestOfTheFile(t *testing.T) {
	const last = "# inline\n"
	for _, c := range []struct {
		text    string
		change  func(*orchestrate.Editor) error
		changes []string // pairs of old and new text
	}{
		{commented, remove("2"), []string{
			"    -   depends_on: [1]\n        id: 2\n        command: b\n", "", "[2]   # why", `["1"] # why`,
			"          - \"1\" # kept\n          - 2\n", "        - \"1\" # kept\n", "dependencies: 2}  #", `dependencies: ["1"]} #`,
		}},
		{commented, add("title=a: b # c", "depends_on=4, 5", "command=x\ny", "env.A=1"), []string{
			last, last + "\n    - id: \"6\"\n      title: 'a: b # c'\n      depends_on: [\"4\", \"5\"]\n      command: |-\n        x\n        y\n      env:\n        A: \"1\"\n",
		}},
		{commented, add("id=x|command=a |B=1 b"), []string{last, last + "\n    - id: x\n      command: a |B=1 b\n"}},
		{"tasks:\n- id: a\n  command: a\n- id: b\n  command: b\nnotes: []\n", remove("b"), []string{"- id: b\n  command: b\n", ""}},
		{"x-a: &a {depends_on: a}\ntasks:\n- {id: a, command: a}\n- <<: *a\n  id: b\n  command: b\n", remove("a"), []string{
			"- {id: a, command: a}\n", "", "command: b\n", "command: b\n  depends_on: []\n",
		}},
	} {
		for name, encode := range encodings {
			got, err := edit(encode(c.text), c.change)
			if err != nil {
				t.Fatal(err)
			}
			equal(t, name, got, encode(strings.NewReplacer(c.changes...).Replace(c.text)))
		}
	}
}

func TestJSONStaysJSON(t *testing.T) {
	got, err := edit(`{"tasks": [{"id": 1, "command": "a"}, {"id": 1.10, "command": "b", "depends_on": [1]}]}`, remove("1"))
	equal(t, "error", err, nil)
	equal(t, "text", strings.Join(strings.Fields(got), ""), `{"tasks":[{"id":1.10,"command":"b","depends_on":[]}]}`)
}

func TestAnEditThatWouldDoHarmIsRefused(t *testing.T) {
	const shared = "tasks:\n- {id: 1, command: &c make}\n- {id: 2, command: *c}\n"
	for want, change := range map[string]func(*orchestrate.Editor) error{
		"share an anchor": remove("1"), `no task "9"`: remove("9"), "duplicate id": add("id=2", "command=a"), "nothing to run": add("title=a"),
		"unknown task": add("command=a", "depends_on=9"), "FIELD=VALUE": add("make"), "both as a value": add("env=a", "env.B=c"),
	} {
		if _, err := edit(shared, change); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
