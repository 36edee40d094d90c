package service

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/proto"
)

// Digest is the little of a result that says what its job was for, and how it ended.
type Digest struct {
	TaskID, Title string
	Role          proto.Role
	Status        proto.Status
	Reason        proto.Reason
	Error         string
	ChangedPaths  []string
	// Base is the commit that the job started from, and Commit the one that it landed, if any.
	Source, Base, Commit string
	Ended                time.Time
}

// Digests reads every result of a state directory, and passes over any that is damaged. It changes nothing there.
func Digests(stateDir string) ([]Digest, error) {
	root := filepath.Join(stateDir, resultsFolder)
	folders, err := os.ReadDir(root)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list the jobs: %w", err)
	}
	digests := make([]Digest, len(folders))
	inParallel(len(folders), func(i int) { digests[i] = readDigest(filepath.Join(root, folders[i].Name())) })
	return slices.DeleteFunc(digests, func(d Digest) bool { return d.Status == "" }), nil
}

// readDigest returns the zero Digest if a job's folder has no result that can be read.
func readDigest(folder string) Digest {
	entries, _ := os.ReadDir(folder)
	at := slices.IndexFunc(entries, func(entry fs.DirEntry) bool { return artifact.Result.HasName(entry.Name()) })
	if at < 0 {
		return Digest{}
	}
	data, _ := os.ReadFile(filepath.Join(folder, entries[at].Name()))
	info, err := entries[at].Info()
	if err != nil {
		return Digest{}
	}
	d := digestOf(data)
	d.Ended = info.ModTime()
	return d
}

// digestOf skips a result's rounds, which are most of it. Decoding those too takes longer than all else that a recall does.
func digestOf(result []byte) (d Digest) {
	texts := map[string]*string{
		"task_id": &d.TaskID, "title": &d.Title, "model_role": (*string)(&d.Role), "status": (*string)(&d.Status), "reason": (*string)(&d.Reason),
		"error": &d.Error, "source": &d.Source, "source_head_before": &d.Base, "source_commit": &d.Commit,
	}
	for key, value := range gjson.ParseBytes(result).ForEach {
		if field := texts[key.Str]; field != nil {
			*field = strings.Clone(value.Str) // or it would keep the whole result in memory
		} else if key.Str == "changed_paths" {
			for _, path := range value.Array() {
				d.ChangedPaths = append(d.ChangedPaths, strings.Clone(path.Str))
			}
		}
	}
	return d
}
