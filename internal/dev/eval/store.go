package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/coderunner/code-runner/proto"
)

// result is one agent's finished attempt at one task.
type result struct {
	Task  string `json:"task"`
	Agent string `json:"agent"`
	score
	SaidDone bool        `json:"said_done"`
	Ending   string      `json:"ending"`
	Limit    string      `json:"limit,omitempty"`   // the one that stopped a call
	Refused  bool        `json:"refused,omitempty"` // the server refused the last call, or could not read the model's reply
	Usage    proto.Usage `json:"usage"`
	Seconds  int         `json:"seconds"` // from the first call
}

// falsePass reports whether the agent called its work done when it was not.
func (r result) falsePass() bool { return r.SaidDone && r.Outcome != solved }

// store is a run's folder. TASK/AGENT in it holds an attempt's transcripts, and
// its result.json once it has finished.
type store struct{ dir string }

// openStore makes a temporary folder if dir is empty. It refuses one that was used under other conditions.
func openStore(dir string, conditions map[string]any) (s *store, err error) {
	if dir == "" {
		dir, err = os.MkdirTemp("", "code-runner-eval-")
	} else {
		dir, err = filepath.Abs(dir)
	}
	if err != nil {
		return nil, err
	}
	wanted, err := json.Marshal(conditions)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, "conditions.json")
	earlier, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = writeWhole(path, wanted)
	case err == nil && !bytes.Equal(earlier, wanted):
		err = fmt.Errorf("--dir %s holds a run with other settings; name a new folder, or use these: %s", dir, earlier)
	}
	return &store{dir: dir}, err
}

// emptyFolder readies an attempt's folder, and drops what an unfinished one left there.
func (s *store) emptyFolder(task, agent string) (string, error) {
	dir := filepath.Join(s.dir, task, agent)
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	return dir, os.MkdirAll(dir, 0o755)
}

func (s *store) resultPath(task, agent string) string {
	return filepath.Join(s.dir, task, agent, "result.json")
}

func (s *store) find(task, agent string) (r result, found bool) {
	data, err := os.ReadFile(s.resultPath(task, agent))
	if err != nil {
		return r, false
	}
	err = json.Unmarshal(data, &r)
	return r, err == nil
}

func (s *store) save(r result) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return writeWhole(s.resultPath(r.Task, r.Agent), data)
}

// writeWhole leaves no half of a file when the run is killed.
func writeWhole(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", data, 0o644); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
