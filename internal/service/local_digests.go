package service

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/proto"
)

// Digest is the little of a result that says what its job was for, and how it ended.
type Digest struct {
	TaskID       string       `json:"task_id"`
	Title        string       `json:"title"`
	Role         proto.Role   `json:"model_role"`
	Status       proto.Status `json:"status"`
	Reason       proto.Reason `json:"reason"`
	Error        string       `json:"error"`
	ChangedPaths []string     `json:"changed_paths"`
	Source       string       `json:"source"`
	Base         string       `json:"source_head_before"`
	Commit       string       `json:"source_commit"`
	Ended        time.Time    `json:"-"`
}

// Digests reads every result of a state directory, and passes over any that is damaged. It changes nothing there.
func Digests(stateDir string) ([]Digest, error) {
	root := filepath.Join(stateDir, resultsFolder)
	folders, err := os.ReadDir(root)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list the jobs: %w", err)
	}
	digests := make([]Digest, len(folders))
	readers := runtime.GOMAXPROCS(0)
	var reading sync.WaitGroup
	for first := range readers {
		reading.Go(func() {
			for i := first; i < len(folders); i += readers {
				digests[i] = readDigest(filepath.Join(root, folders[i].Name()))
			}
		})
	}
	reading.Wait()
	return slices.DeleteFunc(digests, func(d Digest) bool { return d.Status == "" }), nil
}

// readDigest returns the zero Digest if a job's folder has no result that can be read.
func readDigest(folder string) Digest {
	entries, _ := os.ReadDir(folder)
	at := slices.IndexFunc(entries, func(entry fs.DirEntry) bool { return artifact.Result.HasName(entry.Name()) })
	if at < 0 {
		return Digest{}
	}
	var d Digest
	data, _ := os.ReadFile(filepath.Join(folder, entries[at].Name()))
	info, err := entries[at].Info()
	if err != nil || json.Unmarshal(data, &d) != nil {
		return Digest{}
	}
	d.Ended = info.ModTime()
	return d
}
